#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "cmd/command.h"
#include "cmd/learn/learn.h"
#include "detect/detector.h"
#include "detect/rules.h"
#include "engine/inputs.h"
#include "engine/stages.h"

struct lesson {
	struct rulebase *rules;
	struct knowledge *knowledge;
	struct counters *counters;
	struct stages *stages;
	struct detector *detector;
	struct learner *learner;
};

static void take_input(void *context, struct event *e)
{
	struct lesson *x = context;
	struct event_sink next = stages_sink(x->stages);

	if (!learn_recorded_alert(x->learner, e))
		next.emit(next.context, e);
}

static void take_enriched(void *context, struct event *e)
{
	struct lesson *x = context;

	learn_event(x->learner, e);
	detector_event(x->detector, e);
}

static void take_alert(void *context, const struct alert *alert)
{
	learn_alert(context, alert);
}

static int open_lesson(struct lesson *x, const struct config *config, struct error *error)
{
	const struct enforce_settings *asked = &config->detection.enforce;
	const struct enforce_settings audit = { ENFORCE_AUDIT, asked->egress };
	bool enforces = asked->mode != ENFORCE_OFF || asked->egress == EGRESS_DECLARED;
	int err = rules_load(&x->rules, &config->detection.rules, error);

	if (err ||
	    (err = rules_load_knowledge(&x->knowledge, x->rules, &config->detection.rules, error)))
		return err;
	if (!sigma_ruleset_counts(x->rules->sigma)->detections)
		return error_set(error, -ENOENT, "no rule is left, so there is nothing to silence");
	if (counters_open(&x->counters) ||
	    learn_open(&x->learner, x->rules, x->knowledge, asked->egress == EGRESS_DECLARED) ||
	    stages_open(&x->stages,
	                &(struct stage_settings){ .knowledge = x->knowledge,
	                                          .enforce = enforces ? &audit : NULL },
	                x->counters, (struct event_sink){ take_enriched, x }) ||
	    detector_open(&x->detector, x->rules, &config->detection.rules.routing, x->counters,
	                  (struct alert_sink){ take_alert, x->learner }))
		return error_no_memory(error);
	return 0;
}

static void close_lesson(struct lesson *x)
{
	stages_close(x->stages);
	detector_close(x->detector);
	learn_close(x->learner);
	counters_close(x->counters);
	knowledge_close(x->knowledge);
	rulebase_close(x->rules);
}

static enum exit_status read_files(struct lesson *x, const struct config *config,
                                   struct ytree_texts files)
{
	const struct inputs_options options = { .settings = &config->input,
		                                .paths = files,
		                                .counters = x->counters,
		                                .events = { take_input, x },
		                                .want_responses = true };
	struct inputs inputs = { 0 };
	enum exit_status status = inputs_open(&inputs, &options);
	int64_t time;

	if (status == EXIT_DONE) {
		while (inputs_step(&inputs, &time) == MERGE_STEPPED) {
			stages_advance(x->stages, time);
			detector_advance(x->detector, time);
		}
		stages_flush(x->stages);
		detector_finish(x->detector);
		if (inputs_report_failures(&inputs)) {
			log_error("nothing is learned, since what is missing may show an attack");
			status = EXIT_FAILED;
		}
	}
	inputs_close(&inputs);
	return status;
}

/* NULL for standard output. A configuration file's `output` is for alerts, and comes later. */
static const char *output_path(const struct config *config)
{
	const struct option_def *o;

	for (size_t row = 0; (o = option_at(row)); row++)
		if (o->letter == 'o' && config->given[row])
			return strcmp(config->output.destinations.items[0], "-") != 0
			               ? config->output.destinations.items[0]
			               : NULL;
	return NULL;
}

static bool is_among(const char *path, struct ytree_texts files)
{
	for (size_t i = 0; i < files.count; i++)
		if (file_is_same(path, files.items[i]))
			return true;
	return false;
}

static int write_file(const char *path, struct bytes text, struct error *error)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	int err = fd < 0 ? -errno : file_write_all(fd, text);

	if (fd >= 0 && close(fd) && !err)
		err = -errno;
	return err ? error_set(error, err, "%s: cannot write: %s", path, strerror(-err)) : 0;
}

static enum exit_status propose(struct learner *learner, const char *path)
{
	struct buffer text = { 0 };
	struct error error;
	int err = learn_finish(learner, &text, &error);

	if (!err && path)
		err = write_file(path, buffer_bytes(&text), &error);
	else if (!err)
		fputs(buffer_text(&text), stdout);
	if (err)
		log_error("%s", error.text);
	buffer_free(&text);
	return err ? EXIT_FAILED : EXIT_DONE;
}

/* Whether the file exists and is, or lies under, one of the paths. */
static bool is_within(const char *path, struct ytree_texts paths)
{
	char file[PATH_MAX], top[PATH_MAX];

	if (!realpath(path, file))
		return false;
	for (size_t i = 0; i < paths.count; i++) {
		size_t len = realpath(paths.items[i], top) ? strlen(top) : 0;

		if (len && strncmp(file, top, len) == 0 && (!file[len] || file[len] == '/'))
			return true;
	}
	return false;
}

static bool is_input(const char *path, struct config *config, struct ytree_texts files)
{
	const struct ytree_texts inputs[] = { files,
		                              config->detection.rules.paths,
		                              config->detection.rules.added,
		                              { .items = &config->file,
		                                .count = config->file != NULL } };

	for (size_t i = 0; i < COUNT_OF(inputs); i++)
		if (is_among(path, inputs[i]) || is_within(path, inputs[i]))
			return true;
	return false;
}

static enum exit_status run(struct config *config, struct ytree_texts files)
{
	const char *path = output_path(config);
	enum exit_status status = EXIT_FAILED;
	struct lesson x = { 0 };
	struct error error;

	if (path && is_input(path, config, files)) {
		log_error("%s: is also an input, which would be lost; write to another file", path);
		return EXIT_USAGE;
	}
	if (open_lesson(&x, config, &error))
		log_error("%s", error.text);
	else if ((status = read_files(&x, config, files)) == EXIT_DONE)
		status = propose(x.learner, path);
	close_lesson(&x);
	return status;
}

const struct command command_learn = {
	.name = "learn",
	.operands = "FILE...",
	.min_operands = 1,
	.max_operands = SIZE_MAX,
	.summary = "propose exceptions from known-good traffic",
	.details = "Reads known-good captures, or Strayflow's own alerts or events, and writes "
		   "the service\n"
		   "declarations and Sigma filters that silence them: review the file, then load "
		   "it with\n"
		   "--add-rules. It never learns from a raw metadata fetch, a leak, a chain or a "
		   "scan.\n\n"
		   "Examples:\n"
		   "  strayflow learn -o learned.yml good-day.pcapng\n"
		   "  strayflow learn --add-rules my-rules/ alerts.ndjson > learned.yml\n",
	.options = FOR_RULES | FOR_LEARN,
	.run = run,
};
