/* Reads a log, in whichever format it is, event by event. */
#ifndef STRAYFLOW_SOURCE_LOGS_READER_H
#define STRAYFLOW_SOURCE_LOGS_READER_H

#include "base/buffer.h"
#include "base/counters.h"
#include "base/input.h"
#include "event/event.h"
#include "source/logs/history.h"
#include "source/logs/rotation.h"

/* Records are counted, not bytes: headers and open records make sense only from the start. */
struct log_position {
	uint64_t records;
	uint64_t line; /* the highest that one of them began on */
};

/* From log_reader_next(), for a record before `resume`: an earlier reader gave its event. */
#define LOG_READER_PASSED 2
/* From log_reader_next(), with no event: the next block is not ready. */
#define LOG_READER_WAITS 3

struct log_reader_options {
	const char *format;          /* NULL: by content */
	const char *time_field;      /* NULL: the format's own */
	const char *encoding;        /* of a log with no byte-order mark; NULL: UTF-8 */
	bool local_time;             /* a time with no zone is in the process's zone */
	int year;                    /* of times that have none; 0: by the file's date */
	unsigned date_order;         /* enum date_order */
	unsigned decimal_mark;       /* enum decimal_mark */
	struct log_position resume;  /* what an earlier reader gave is not given again */
	struct log_history *history; /* shared with the log's other files; may be NULL */
	struct process *assumed;     /* made the traffic that names no process; may be NULL */
	struct counters *counters;
	bool quiet; /* count problems, and log none */
};

static inline bool log_event_is_traffic(const struct event *e)
{
	return e->action == ACTION_CONNECTION || e->action == ACTION_HTTP ||
	       e->action == ACTION_DNS || e->action == ACTION_TLS;
}

static inline bool log_event_names_process(const struct event *e)
{
	return event_has(e, FIELD_PROCESS_PID) || event_has(e, FIELD_PROCESS_EXECUTABLE) ||
	       event_has(e, FIELD_PROCESS_COMMAND_LINE);
}

struct log_reader;

/* Makes the counters known, so that they are reported although no log is read. */
bool log_reader_register(struct counters *counters);
/* -EINVAL if this is neither a format's name nor a good format string. */
int log_reader_check_format(const char *name, struct error *error);

/* The input is borrowed. -EINVAL if it is empty, or in no known format. */
int log_reader_open(struct log_reader **out, struct input *input,
                    const struct log_reader_options *options, struct error *error);
void log_reader_close(struct log_reader *r);

/*
 * 1 with an event, which is borrowed until the next call; 0 at the end; or a negative errno.
 * Unreadable records are counted, and the first few logged. If all are, the end is a failure.
 */
int log_reader_next(struct log_reader *r, struct event **event, struct error *error);
struct log_position log_reader_position(const struct log_reader *r);

/* What the readers of a replay share, when threads parse blocks for them (source/logs/block.h). */
struct log_blocks {
	unsigned depth; /* the most that one reader has under way */
	unsigned left;  /* that all readers together may still have under way */
	struct log_block
		*spent; /* read to their end; to be freed once their events are done with */
};

/*
 * The log's next block, or NULL. Call it in place of log_reader_next(): it ends the last event. It
 * cuts a further one only if the reader is `waiting` for the first. The reader keeps the block, and
 * must not be closed while another thread parses it. The input must be no pipe.
 */
struct log_block *log_reader_cut(struct log_reader *r, struct log_blocks *blocks, bool waiting);

#endif
