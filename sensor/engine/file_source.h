/* One input of a replay, whatever its content, read one item ahead so that inputs can merge. */
#ifndef STRAYFLOW_ENGINE_FILE_SOURCE_H
#define STRAYFLOW_ENGINE_FILE_SOURCE_H

#include "base/input.h"
#include "config/config.h"
#include "flow/flow_table.h"
#include "source/capture/filter.h"
#include "source/logs/reader.h"

/* Where the items of all sources go. */
struct source_target {
	const struct config *config;
	struct counters *counters;
	struct flow_table *net;
	struct capture_filter *filter; /* may be NULL */
	struct event_sink events;
	struct log_blocks *blocks; /* while several threads read */
	bool quiet;                /* log no warning */
};

struct source;

/* Recognises the content. The arguments must outlive it and its events; `history` may be NULL. */
int source_open(struct source **out, const char *path, const struct source_target *target,
                struct log_history *history, struct error *error);
void source_close(struct source *s);

/* 1 with the next item's time (0 if it has none), 0 at the end, LOG_READER_WAITS, or an errno. */
int source_next(struct source *s, int64_t *time, struct error *error);
/* Hands on the item that source_next() read. */
void source_deliver(struct source *s);
/* As log_reader_cut(). Call it between a delivery and the next item. */
struct log_block *source_cut(struct source *s, bool waiting);
struct input_progress source_progress(const struct source *s);

#endif
