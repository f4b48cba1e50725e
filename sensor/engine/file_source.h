/* One input of a replay, a capture or a log, as a source. It is read one item ahead. */
#ifndef STRAYFLOW_ENGINE_FILE_SOURCE_H
#define STRAYFLOW_ENGINE_FILE_SOURCE_H

#include "base/input.h"
#include "engine/lateness.h"
#include "event/source.h"
#include "flow/flow_table.h"
#include "source/capture/filter.h"
#include "source/logs/reader.h"

/* What all files of a replay share. */
struct file_set {
	struct log_reader_options logs; /* its counters are those of captures too */
	struct flow_table *flows;
	struct capture_filter *filter; /* may be NULL */
	struct event_sink events;
	struct log_blocks *blocks; /* while several threads read; otherwise NULL */
	struct input_progress progress;
	struct lateness lateness;
	bool logged_traffic, logged_process; /* some record of a log has shown one */
};

/* The files that rotation has made of one log. */
struct file_family {
	struct log_history history;
	size_t unfinished;
};

/* Set the first three members, and leave the rest zero. */
struct file_source {
	struct file_set *set;
	const char *path;
	struct file_family *family; /* or NULL */

	struct input *input;          /* NULL while it waits closed, and once it has ended */
	struct capture_file *capture; /* one of these two */
	struct log_reader *log;
	struct packet packet;
	struct event *event;
	int64_t time; /* of the item that is ahead */
	bool has_item, ended;
	bool leads; /* it holds Sysmon's events, which go a little ahead of their time */
	struct input_progress progress;
	bool failed; /* it broke off; the others go on */
	char *failure;
};

extern const struct source_ops file_source_ops;

/*
 * Recognises the content, and finds the time of the first item. With `lazily`, a regular file is
 * then closed until that item is due.
 */
int file_source_open(struct file_source *s, bool lazily, struct error *error);
void file_source_close(struct file_source *s);

/* As log_reader_cut(). Call it between a drain and the question for the next time. */
struct log_block *file_source_cut(struct file_source *s, bool waiting);

#endif
