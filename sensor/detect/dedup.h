/*
 * A connection that is in a host's log and in a capture makes events in both. Rules see all, since
 * each has fields that the others lack, but a rule that matches both sides alerts once. The host's
 * alert waits for the other, which tells more.
 */
#ifndef STRAYFLOW_DETECT_DEDUP_H
#define STRAYFLOW_DETECT_DEDUP_H

#include "base/lru.h"
#include "event/pack.h"

/* Start with all zeroes. */
struct dedup {
	struct alert_sink sink;
	struct lru alerted;
	struct held_alert *ring;
	size_t released, admitted; /* of all that were ever in the ring */
	struct unpacked_alert unpacked;
	struct counter *counters;
};

int dedup_init(struct dedup *d, struct counters *counters, struct alert_sink sink);
void dedup_free(struct dedup *d);
/* The alert's rule must live until dedup_flush(). */
void dedup_alert(struct dedup *d, const struct alert *alert);
void dedup_advance(struct dedup *d, int64_t now);
void dedup_flush(struct dedup *d);
/* For a reload: flushes, and forgets which rules have alerted. */
void dedup_restart(struct dedup *d);
/* Once a mark is passed, all alerts that were held at the mark have gone on. */
uint64_t dedup_mark(const struct dedup *d);
bool dedup_passed(const struct dedup *d, uint64_t mark);

#endif
