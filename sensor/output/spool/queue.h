/*
 * Encoded records that wait for one destination, in order, within a cap. A record counts towards
 * the cap until it is acknowledged. The caller locks.
 */
#ifndef STRAYFLOW_OUTPUT_SPOOL_QUEUE_H
#define STRAYFLOW_OUTPUT_SPOOL_QUEUE_H

#include "event/alert.h"

/*
 * A record's rank decides what is dropped first: events, then alerts by level, then loss reports.
 */
#define RANK_EVENT 0u
#define RANK_OF_LEVEL(level) (1u + (level))
#define RANK_LOSSES RANK_OF_LEVEL(LEVEL_COUNT)
#define RANK_COUNT (RANK_LOSSES + 1)

/* A batch, which is written or sent at once, ends at either limit. */
#define QUEUE_MAX_BATCH 512
#define QUEUE_BATCH_BYTES ((size_t)256 << 10)

struct record_counts {
	uint64_t alerts, events;
};

static inline uint64_t *record_counts_of(struct record_counts *t, unsigned rank)
{
	return rank == RANK_EVENT || rank == RANK_LOSSES ? &t->events : &t->alerts;
}

static inline void record_counts_add(struct record_counts *t, unsigned rank)
{
	++*record_counts_of(t, rank);
}

static inline void record_counts_merge(struct record_counts *t, struct record_counts more)
{
	t->alerts += more.alerts;
	t->events += more.events;
}

struct queue_record {
	struct bytes text;
	uint64_t sequence;
	unsigned rank;
};

/* Start with all zeroes but for max_bytes. */
struct queue {
	size_t max_bytes, bytes;
	struct record_counts held;
	uint64_t next_sequence;
	/* One list a rank, so that the least valuable record is found at once. */
	struct queue_lane {
		struct queue_entry *first, *last;
		size_t bytes;
	} lanes[RANK_COUNT];
	/* The oldest records, which are being sent and so cannot be given up. */
	struct queue_entry *batch[QUEUE_MAX_BATCH];
	size_t batch_count;
};

/* An empty queue has room for a record of any size. */
bool queue_has_room(const struct queue *q, size_t len);
/*
 * Gives up records of a lower rank, the lowest and oldest first, and adds them to `lost`. If
 * that cannot make room, it gives up none and is false.
 */
bool queue_make_room(struct queue *q, size_t len, unsigned rank, struct record_counts *lost);
/* Copies the record. False when memory runs out. */
bool queue_add(struct queue *q, struct bytes record, unsigned rank);
/* The oldest records. They stay valid, without the lock, until they are acknowledged. */
size_t queue_peek(struct queue *q, struct queue_record records[QUEUE_MAX_BATCH]);
/* Says that those not acknowledged are no longer in use, so that they can be given up again. */
void queue_unpeek(struct queue *q);
/* Removes the first `count` of what queue_peek() gave, and says what they were. */
struct record_counts queue_acknowledge(struct queue *q, size_t count);
/* The oldest record's number, or the next one's if there is none. */
uint64_t queue_oldest(struct queue *q);
/* Of the records that are not peeked at: the highest alert's rank, or RANK_EVENT. */
unsigned queue_highest_alert(const struct queue *q);
/* Drops all records below a rank that are not peeked at. */
void queue_shed_below(struct queue *q, unsigned rank, struct record_counts *lost);
void queue_clear(struct queue *q);

#endif
