/*
 * Drains many sources (event/source.h) as one, in order of time, for the daemon and for a replay.
 * Of two items with one time, that of the source which was added first goes first.
 */
#ifndef STRAYFLOW_ENGINE_MERGE_H
#define STRAYFLOW_ENGINE_MERGE_H

#include <stddef.h>

#include "event/source.h"

enum merge_result {
	MERGE_STEPPED,
	MERGE_WAITS, /* a source is busy or has caught up, or all are idle */
	MERGE_ENDED, /* all sources have */
};

/* Start with all zeroes. */
struct merge {
	struct merge_lane *lanes; /* a lane for each source, in the order of their adding */
	size_t count;
	struct merge_lane **heap; /* those whose source has an item, earliest first */
	size_t heap_count;
	struct merge_lane **idle; /* those whose source may get one */
	size_t idle_count;
	bool stale; /* the heap's first was drained, and has not been asked for its next time */
};

/* The sources are borrowed, and there are at most `max`. */
int merge_init(struct merge *m, size_t max);
void merge_free(struct merge *m);
void merge_add(struct merge *m, struct source source);

enum merge_scope {
	MERGE_ALL,
	MERGE_OVERFLOWING, /* only the sources that cannot wait */
	MERGE_PROMPT,      /* all but those that lag */
};

/*
 * Asks each source for its next time afresh. Call it before the first step, and after each wait
 * for live sources. The scope says which of them take part from now on.
 */
void merge_start(struct merge *m, enum merge_scope scope);

/*
 * Drains the source that has the oldest item, unless that is later than `limit`, and tells the
 * item's time. Returns an enum merge_result, or the negative errno of a source that failed.
 */
int merge_step(struct merge *m, int64_t limit, int64_t *time, struct error *error);
/* The source that was drained last, until it has told its next time; otherwise NULL. */
void *merge_current(const struct merge *m);

#endif
