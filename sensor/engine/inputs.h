/* The captures and logs of a replay, in any mix, as one series of events. */
#ifndef STRAYFLOW_ENGINE_INPUTS_H
#define STRAYFLOW_ENGINE_INPUTS_H

#include "base/exit_status.h"
#include "base/ytree.h"
#include "engine/file_source.h"
#include "engine/merge.h"

/* How inputs are read. NULL and 0 stand for the default. */
struct input_settings {
	struct log_reader_options logs;
	const char *filter;         /* of packets, in the syntax of pcap-filter(7) */
	const char *assume_process; /* "EXE ARGS": it made all traffic with no known owner */
	unsigned jobs;
};

struct inputs_options {
	const struct input_settings *settings;
	struct ytree_texts paths; /* a folder stands for the files below it */
	struct counters *counters;
	struct event_sink events;
	bool want_responses; /* as in struct flow_table_options */
};

/* Start with all zeroes. It must not move once open. */
struct inputs {
	struct file_set set;
	struct file_source *files;
	size_t count;
	struct merge merge;
	struct buffer paths;
	struct arena arena;
};

/* Logs why it fails, and then returns the exit status. Close the inputs even then. */
enum exit_status inputs_open(struct inputs *in, const struct inputs_options *options);
void inputs_close(struct inputs *in);

/*
 * Hands on one packet or record, and tells its time, or 0. MERGE_WAITS comes only while several
 * threads read. At MERGE_ENDED, all open flows have been reported.
 */
enum merge_result inputs_step(struct inputs *in, int64_t *time);
/* Reports the open flows, when reading stops before the end. */
void inputs_abandon(struct inputs *in);
/* Has the input of the last item cut a block, as log_reader_cut() does. */
struct log_block *inputs_cut(struct inputs *in, bool waiting);
/* Logs why each input that broke off did so, and returns whether one did. */
bool inputs_report_failures(const struct inputs *in);

#endif
