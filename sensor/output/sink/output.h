/*
 * The last stage: redacts alerts and events, encodes them, and hands them to each destination's
 * own thread. One thread makes all of these calls.
 */
#ifndef STRAYFLOW_OUTPUT_SINK_OUTPUT_H
#define STRAYFLOW_OUTPUT_SINK_OUTPUT_H

#include "base/counters.h"
#include "base/error.h"
#include "event/alert.h"

struct output_options {
	const char *const *destinations; /* as typed; none means standard output */
	size_t destination_count;
	const char *format; /* NULL: text on a terminal, otherwise ecs */
	bool no_redact;
	/* Keeps the key of redaction's hashes, and is made if absent. NULL: a new key each run. */
	const char *key_file;
	/*
	 * Live, records name this host, a full queue gives records up, and a destination is tried
	 * for ever. In a replay a full queue blocks, and a dead destination fails the run.
	 */
	bool live;
	size_t queue_bytes; /* each destination's cap; 0 for the default */
	/* Holds the spools; standard output and terminals get none. NULL: no spools. */
	const char *state_dir;
	uint64_t spool_bytes;  /* their cap together */
	uint64_t rotate_bytes; /* a file's cap, or 0 for none */
	unsigned rotate_count;
	struct counters *counters;
	/* No spool is read and no server spoken to until output_start(). The texts must last. */
	bool start_later;
};

struct output;

/*
 * Opens files and starts threads, which block all signals. Wrong usage, such as a bad URL or an
 * unknown format, is -EINVAL, and nothing else is.
 */
int output_open(struct output **out, const struct output_options *options, struct error *error);
/* After `start_later`, and before the first record. It needs no privileges. Fails as output_open().
 */
int output_start(struct output *o, struct error *error);
/* Gives up whatever output_finish() has not delivered. Accepts NULL. */
void output_close(struct output *o);

/* Both may add network.community_id to the event, and use its arena. */
void output_alert(struct output *o, const struct alert *alert);
void output_event(struct output *o, struct event *event);

/* Starts the delivery of records that wait for a batch to fill. Cheap, and does not block. */
void output_flush(struct output *o);

/*
 * The most bytes that are not yet safe for one destination. A record is safe once it is delivered,
 * synced to the spool, or given up and counted.
 */
size_t output_backlog(struct output *o);
/* Under steady load the backlog is never 0: take a mark, and later ask if all before it is safe. */
uint64_t output_mark(const struct output *o);
bool output_is_safe(struct output *o, uint64_t mark);
/*
 * True if inputs that can pause should do so, or records may be dropped. A destination that has
 * stalled is ignored while another one works.
 */
bool output_crowded(struct output *o);

/* After log rotation: each file is opened again by its name. If that fails, the old one stays. */
void output_reopen(struct output *o);

/*
 * True once no destination is left: each has lost its reader (`| head`) or failed a replay.
 * Cheap. Stop reading and call output_finish(), which tells which it was.
 */
bool output_stopped(const struct output *o);

/*
 * Waits for delivery: live for a few seconds, in a replay while it advances. Fails saying how
 * many alerts are neither delivered nor spooled. A reader that closed its pipe is no failure.
 */
int output_finish(struct output *o, struct error *error);

/*
 * After output_finish(), if a person is reading (text on standard output, or stderr is a
 * terminal): alerts by level and rule, what was read, and each loss counter that is not zero.
 * Otherwise it only warns of losses. What was read comes from the counters `packets`, `records`
 * and `events`.
 */
void output_summary(struct output *o);

/*
 * Shows on stderr how much of the input is read, if that is a terminal and the run has lasted
 * a moment. A total of 0 is unknown. It reads the clock: call it every few hundred records.
 */
void output_progress(struct output *o, uint64_t done_bytes, uint64_t total_bytes);

#endif
