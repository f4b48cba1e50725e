/*
 * Puts IP fragments together as Linux does: one that lies wholly inside what is held is a repeat
 * and is dropped, and any other overlap discards the whole datagram.
 */
#ifndef STRAYFLOW_FLOW_FRAGMENTS_H
#define STRAYFLOW_FLOW_FRAGMENTS_H

#include "base/buffer.h"
#include "base/counters.h"
#include "base/table.h"
#include "flow/decode.h"

/* At this cap, the oldest datagram goes. */
#define FRAGMENTS_MAX_BYTES ((size_t)4 << 20)

struct fragments {
	struct table datagrams; /* in order of their first fragment */
	struct counter *counters;
	size_t bytes;
	struct buffer whole;
};

int fragments_init(struct fragments *all, struct counter *counters);
void fragments_free(struct fragments *all);

/* True if this completes its datagram; then d's payload and protocol are the whole's, until the
 * next call. */
bool fragments_add(struct fragments *all, struct decoded *d, uint64_t netns, int64_t clock);
/* Gives up the datagrams that have waited too long; with INT64_MAX, all. */
void fragments_expire(struct fragments *all, int64_t clock);

#endif
