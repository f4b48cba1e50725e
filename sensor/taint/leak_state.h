/* What the parts of the leak stage share. */
#ifndef STRAYFLOW_TAINT_LEAK_STATE_H
#define STRAYFLOW_TAINT_LEAK_STATE_H

#include <sys/queue.h>

#include "base/buffer.h"
#include "base/lru.h"
#include "enrich/knowledge.h"
#include "event/stage.h"
#include "taint/links.h"
#include "taint/tracker.h"

#define LEAK_MAX_WATCHED_BYTES ((size_t)32 << 20)

enum leak_counter {
	LEAKS_FOUND,
	LEAKS_UNWATCHED,
	LEAKS_UNREADABLE,
	LEAKS_CUT,
	LEAKS_UNSEARCHED,
	LEAKS_PLACES_EVICTED,
};

struct leak_state {
	struct taint *taint;
	const struct knowledge *knowledge;
	struct counter *counters;
	struct event_sink next;
	int64_t now;
	size_t watched_bytes;
	size_t open_relays;            /* answers under way from services on this host */
	struct lru notes;              /* see leak_state_note() */
	TAILQ_HEAD(, watch) reporting; /* see watch.h */
	struct links links;
	struct event event;
};

/* Remembers that a fact, named by one letter, holds of two things. False if it was known. */
static inline bool leak_state_note(struct leak_state *l, char fact, struct bytes who,
                                   struct bytes what)
{
	const uint64_t key[] = { (uint64_t)fact, table_hash(&l->notes.table, who),
		                 table_hash(&l->notes.table, what) };

	if (lru_get(&l->notes, bytes_make(key, sizeof(key))))
		return false;
	lru_put(&l->notes, bytes_make(key, sizeof(key)), 0);
	return true;
}

#endif
