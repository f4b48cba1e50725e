/* Enriched events and steps of time, held in order so that one thread can prefilter them apart. */
#ifndef STRAYFLOW_ENGINE_BATCH_H
#define STRAYFLOW_ENGINE_BATCH_H

#include "base/buffer.h"
#include "detect/prefilter.h"

/* Start with all zeroes. */
struct batch {
	struct buffer items, packed;
	struct event unpacked;
	uint64_t unrouted; /* events that were prefiltered as such */
	uint64_t lost;     /* events, for lack of memory */
};

struct batch_sink {
	void (*event)(void *context, struct event *e, bool may_match);
	void (*time)(void *context, int64_t now);
	void *context;
};

/* An event with a `backing` is borrowed until the batch is emptied. Any other is copied. */
void batch_add_event(struct batch *b, struct event *e);
void batch_add_time(struct batch *b, int64_t now);
bool batch_is_full(const struct batch *b);
void batch_prefilter(struct batch *b, struct prefilter *prefilter);
/* Hands on the times, and the events that may match or else all. The counts are left. */
void batch_empty(struct batch *b, bool all_events, struct batch_sink sink);
void batch_free(struct batch *b);

#endif
