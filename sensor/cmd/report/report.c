#include "cmd/report/report.h"

#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "cmd/feed/feed.h"
#include "cmd/feed/tail_filter.h"
#include "cmd/report/report_page.h"
#include "source/logs/line_stream.h"

/* What a browser still opens in a few seconds. */
#define MAX_ALERTS 500000
#define MAX_BYTES ((size_t)160 << 20)
#define MAX_NAMED 10 /* unreadable lines of all inputs */

struct reporter {
	const char *output;
	struct feed_options filter;
	int64_t started;
	struct report_alerts *alerts;
	struct stored document;
	bool saw_ocsf;
	bool cut_short; /* an input is damaged, so the page lacks its rest */
};

/* `place` is what stands between the input's name and the number. */
static void unreadable(struct reporter *r, const char *name, const char *place, uint64_t number,
                       const char *why)
{
	struct error note;

	if (++r->alerts->counts[REPORT_UNREADABLE] > MAX_NAMED)
		return;
	error_format(&note, "%s%s%ju: %s", name, place, (uintmax_t)number, why);
	log_warning("%s", note.text);
	report_alerts_note(r->alerts, REPORT_PROBLEMS, note.text);
}

static const char *why_foreign(struct reporter *r, const struct stored *d)
{
	if (!stored_node(d->root, BYTES("class_uid")))
		return "not an ECS document of Strayflow's";
	r->saw_ocsf = true;
	return "OCSF, but a report needs alerts written with -f ecs";
}

/* Sets *why if the text is unreadable. */
static int take(struct reporter *r, struct bytes text, const char **why, struct error *error)
{
	struct stored *d = &r->document;

	stored_read(d, text);
	*why = NULL;
	if (!d->root)
		*why = "not a JSON object";
	else if (!stored_unpack(d))
		*why = why_foreign(r, d);
	else if (!d->record.alert)
		r->alerts->counts[REPORT_EVENTS]++;
	else if (!tail_filter_passes(&r->filter, d, r->started))
		r->alerts->counts[REPORT_FILTERED]++;
	else if (report_alerts_add(r->alerts, &d->record))
		return error_no_memory(error);
	return d->failed ? error_no_memory(error) : 0;
}

static int read_lines(struct reporter *r, struct text_input *text, struct error *error)
{
	struct line_stream lines = { .text = text };
	struct bytes line;
	int got;

	while ((got = line_stream_next(&lines, &line, error)) > 0) {
		const char *why = "longer than 1 MiB";
		int err = line.p ? take(r, line, &why, error) : 0;

		if (err)
			return err;
		if (why)
			unreadable(r, input_name(text->input), ":", lines.number, why);
	}
	return got;
}

static int read_file(void *context, const char *path, struct error *error)
{
	struct reporter *r = context;
	struct text_input text = { 0 };
	struct input *in;

	if (file_is_same(strcmp(path, "-") == 0 ? "/dev/stdin" : path,
	                 strcmp(r->output, "-") == 0 ? "/dev/stdout" : r->output))
		return error_set(error, -EINVAL, "%s is both an input and the output", path);
	if (input_open(&in, path, error))
		return -EIO;
	report_alerts_note(r->alerts, REPORT_INPUTS, input_name(in));
	int err = text_input_init(&text, in, NULL, error);

	if (!err)
		err = read_lines(r, &text, error);
	if (err == INPUT_CUT_SHORT || err == INPUT_CORRUPT) {
		log_error("%s", error->text);
		report_alerts_note(r->alerts, REPORT_PROBLEMS, error->text);
		r->cut_short = true;
		err = 0;
	}
	text_input_free(&text);
	input_close(in);
	return err;
}

/* A folder of alerts may also hold the page of an earlier report, which is skipped. */
static bool is_no_page(const char *name)
{
	return !bytes_ends(bytes_of(name), BYTES(".html"));
}

static int read_entries(struct reporter *r, struct feed *feed, struct error *error)
{
	struct redis_batch batch = { 0 };
	uint64_t number = 0;
	int err = 0;

	report_alerts_note(r->alerts, REPORT_INPUTS, feed->url.name);
	while (!err && !batch.at_end) {
		err = feed_stopping(feed) ? -ECANCELED : feed_read(feed, false, &batch, error);
		for (size_t i = 0; !err && i < batch.count; i++) {
			const char *why;

			number++;
			if (!(err = take(r, batch.documents[i], &why, error)) && why)
				unreadable(r, feed->url.name, ", entry ", number, why);
		}
	}
	return err == -ECANCELED ? error_set(error, -EINTR, "interrupted; no page is written")
	                         : err;
}

static int read_feed(struct reporter *r, const char *url, struct error *error)
{
	const struct redis_consumer_options peek = { .last = REDIS_CONSUMER_ALL };
	struct feed feed = { 0 };
	sigset_t signals;

	sigprocmask(SIG_BLOCK, NULL, &signals);
	int err = feed_open(&feed, url, error);

	if (!err && feed.url.structure == REDIS_CHANNEL)
		err = error_set(error, -EINVAL, "a channel keeps nothing; name a list or a stream");
	if (!err && !(err = feed_start(&feed, peek, error)))
		err = read_entries(r, &feed, error);
	feed_close(&feed);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	return err;
}

static int read_inputs(struct reporter *r, struct ytree_texts inputs, struct error *error)
{
	const uint64_t *counts = r->alerts->counts;
	int err = 0;

	for (size_t i = 0; !err && i < inputs.count; i++) {
		const char *name = inputs.items[i];

		err = strstr(name, "://")      ? read_feed(r, name, error)
		      : strcmp(name, "-") == 0 ? read_file(r, name, error)
		                               : file_walk(name, is_no_page, read_file, r, error);
	}
	if (!err && r->saw_ocsf && !counts[REPORT_ALERTS] && !counts[REPORT_FILTERED])
		return error_set(error, -EBADMSG,
		                 "the input is OCSF; a report needs an output written with -f ecs");
	/* A page without incidents would be a false all-clear. */
	if (!err && (counts[REPORT_UNREADABLE] || r->cut_short) &&
	    !(counts[REPORT_ALERTS] + counts[REPORT_EVENTS] + counts[REPORT_FILTERED]))
		return error_set(error, -EBADMSG,
		                 "the input holds no alerts in ECS; for a capture or a log, run "
		                 "'strayflow replay -f ecs FILE | strayflow report - -o PAGE'");
	return err;
}

static void summarize(const struct reporter *r)
{
	const uint64_t *counts = r->alerts->counts;
	uint64_t incidents = r->alerts->incidents.count, n;

	if ((n = counts[REPORT_UNREADABLE]))
		log_warning("%ju unreadable line%s left out", (uintmax_t)n, plural(n));
	if ((n = counts[REPORT_OVERFLOW]))
		log_warning("the page is full: %ju alert%s left out; choose with --min-level, "
		            "--since, --host or --rule",
		            (uintmax_t)n, plural(n));
	if ((n = counts[REPORT_DUPLICATES]))
		log_info("%ju duplicate%s left out", (uintmax_t)n, plural(n));
	log_info("%ju incident%s from %ju alert%s: %s", (uintmax_t)incidents, plural(incidents),
	         (uintmax_t)counts[REPORT_ALERTS], plural(counts[REPORT_ALERTS]),
	         strcmp(r->output, "-") == 0 ? "standard output" : r->output);
}

enum exit_status report_run(const struct report_settings *settings, struct ytree_texts inputs)
{
	const struct report_options options = { .max_alerts = MAX_ALERTS,
		                                .max_bytes = MAX_BYTES,
		                                .no_redact = settings->no_redact };
	struct reporter r = {
		.output = settings->output ? settings->output : "-",
		.filter = settings->filter,
		.started = timestamp_now(),
	};
	struct error error;
	int err = 0;

	if (!settings->output && isatty(STDOUT_FILENO))
		err = error_set(&error, -EINVAL, "name the page to write, as in -o incident.html");
	if (!err && !(err = report_alerts_open(&r.alerts, options, &error)) &&
	    !(err = read_inputs(&r, inputs, &error)) &&
	    !(err = report_page_check(r.output, &error)) &&
	    !(err = report_page_write(r.alerts, r.output, &error)))
		summarize(&r);
	report_alerts_close(r.alerts);
	stored_free(&r.document);
	return !err && r.cut_short ? EXIT_FAILED : feed_exit_status(err, &error);
}
