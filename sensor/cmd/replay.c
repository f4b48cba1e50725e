#include "cmd/replay.h"

#include "base/file.h"
#include "base/log.h"
#include "engine/workers.h"
#include "output/sink/output.h"

#define ITEMS_BETWEEN_LOOKS 256

/* False if the outputs gave up first. */
static bool read_all(struct inputs *inputs, struct pipeline *pipeline, unsigned jobs)
{
	struct output *output = pipeline_output(pipeline);
	int64_t time;

	/* Only a file has a size. A pipe's records must not wait for a block to fill. */
	if (jobs > 1 && inputs->set.progress.size) {
		int err = workers_run(inputs, pipeline, jobs);
		if (err != -ENOMEM)
			return !err;
	}
	for (uint64_t items = 1; inputs_step(inputs, &time) == MERGE_STEPPED; items++) {
		if (time)
			pipeline_advance(pipeline, time);
		if (items % ITEMS_BETWEEN_LOOKS)
			continue;
		if (output_stopped(output)) {
			inputs_abandon(inputs);
			return false;
		}
		output_progress(output, inputs->set.progress.done, inputs->set.progress.size);
	}
	return true;
}

/* Otherwise "no alerts" would read as "nothing found". */
static bool warn_if_no_rule_looked(const struct counters *counters)
{
	uint64_t records = counters_get(counters, "records");
	bool none = records && counters_get(counters, "records_without_rules") >= records;

	if (none)
		log_warning(
			"no rule is for the log source of these records, so none looked at them; "
			"name it with --logsource, or load rules for it with -r. For Strayflow's "
			"own alerts, use 'strayflow report'");
	return none;
}

/* Likewise: most shipped rules are about agents, and a plain capture or a proxy's log shows none.
 */
static void warn_if_no_process(const struct config *config, const struct file_set *set,
                               const struct counters *counters)
{
	bool captured = counters_get(counters, "packets") && counters_get(counters, "connections");

	if (config->detection.rules.paths.count ||
	    counters_get(counters, "connections_attributed") || set->logged_process)
		return;
	if (!captured && !set->logged_traffic) {
		if (counters_get(counters, "records"))
			log_warning(
				"no record shows traffic or a process, so the rules about agents "
				"could not fire; add a capture or a proxy's log, or name this "
				"log's format with --log-format");
	} else if (!config->input.assume_process) {
		log_warning("no %s names its process, so the rules about agents "
		            "could not fire; add the host's Sysmon or auditd log, or "
		            "--assume-process '/usr/bin/python3 -m smolagents.cli'",
		            captured ? "flow of this capture" : "record of these logs");
	}
}

static enum exit_status run(struct inputs *inputs, struct pipeline *pipeline,
                            const struct config *config, const struct counters *counters)
{
	if (inputs->count > 1)
		alerting_expect_duplicates(pipeline_alerting(pipeline));
	bool whole = read_all(inputs, pipeline, config->input.jobs);
	enum exit_status status = pipeline_finish(pipeline);

	if (!whole && status == EXIT_FAILED)
		log_error("the replay stopped there, and the rest of the input was not read");
	if (!warn_if_no_rule_looked(counters) || counters_get(counters, "packets"))
		warn_if_no_process(config, &inputs->set, counters);
	return inputs_report_failures(inputs) ? EXIT_FAILED : status;
}

static bool would_write_to_input(const struct config *config, struct ytree_texts paths)
{
	for (size_t i = 0; i < paths.count; i++) {
		bool same =
			config->output.stats && file_is_same(config->output.stats, paths.items[i]);

		for (size_t k = 0; k < config->output.destinations.count; k++)
			same |= file_is_same(config->output.destinations.items[k], paths.items[i]);
		if (same) {
			log_error("%s: is both an input and an output; write to another file",
			          paths.items[i]);
			return true;
		}
	}
	return false;
}

enum exit_status replay_run(const struct config *config, struct ytree_texts paths)
{
	struct pipeline_options options = { .detection = &config->detection,
		                            .output = &config->output };
	struct pipeline *pipeline = NULL;

	if (config->detection.enforce.mode == ENFORCE_BLOCK) {
		log_error("a replay cannot block; --enforce audit shows what block would refuse");
		return EXIT_USAGE;
	}
	if (would_write_to_input(config, paths))
		return EXIT_USAGE;
	if (counters_open(&options.counters)) {
		log_error("out of memory");
		return EXIT_FAILED;
	}
	struct inputs inputs = { 0 };
	enum exit_status status = pipeline_open(&pipeline, &options);
	if (status == EXIT_DONE)
		status = inputs_open(
			&inputs,
			&(struct inputs_options){
				&config->input, paths, options.counters, pipeline_sink(pipeline),
				pipeline_wants(pipeline, ACTION_HTTP, STAGE_RESPONSE) });
	if (status == EXIT_DONE)
		status = run(&inputs, pipeline, config, options.counters);
	inputs_close(&inputs);
	pipeline_close(pipeline);
	counters_close(options.counters);
	return status;
}
