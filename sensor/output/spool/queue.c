#include "output/spool/queue.h"

#include <stdlib.h>

struct queue_entry {
	struct queue_entry *next;
	uint64_t sequence;
	size_t len;
	unsigned rank;
	uint8_t text[];
};

static size_t cost(size_t len)
{
	return sizeof(struct queue_entry) + len;
}

static struct queue_entry *pop(struct queue_lane *lane)
{
	struct queue_entry *entry = lane->first;

	lane->first = entry->next;
	lane->bytes -= cost(entry->len);
	return entry;
}

static void release(struct queue *q, struct queue_entry *entry, struct record_counts *tally)
{
	record_counts_add(tally, entry->rank);
	--*record_counts_of(&q->held, entry->rank);
	q->bytes -= cost(entry->len);
	free(entry);
}

static bool fits(const struct queue *q, size_t held_bytes, size_t len)
{
	return !held_bytes || held_bytes + cost(len) <= q->max_bytes;
}

bool queue_has_room(const struct queue *q, size_t len)
{
	return fits(q, q->bytes, len);
}

bool queue_make_room(struct queue *q, size_t len, unsigned rank, struct record_counts *lost)
{
	size_t kept = q->bytes;

	for (unsigned lower = 0; lower < rank; lower++)
		kept -= q->lanes[lower].bytes;
	if (!fits(q, kept, len))
		return false;
	for (unsigned lower = 0; lower < rank; lower++)
		while (q->lanes[lower].first && !queue_has_room(q, len))
			release(q, pop(&q->lanes[lower]), lost);
	return true;
}

bool queue_add(struct queue *q, struct bytes record, unsigned rank)
{
	struct queue_entry *entry = malloc(cost(record.len));
	struct queue_lane *lane = &q->lanes[rank];

	if (!entry)
		return false;
	*entry = (struct queue_entry){ NULL, q->next_sequence++, record.len, rank };
	memcpy(entry->text, record.p, record.len);
	*(lane->first ? &lane->last->next : &lane->first) = entry;
	lane->last = entry;
	lane->bytes += cost(record.len);
	q->bytes += cost(record.len);
	record_counts_add(&q->held, rank);
	return true;
}

static struct queue_lane *oldest_lane(struct queue *q)
{
	struct queue_lane *oldest = NULL;

	for (struct queue_lane *lane = q->lanes; lane < q->lanes + RANK_COUNT; lane++)
		if (lane->first && (!oldest || lane->first->sequence < oldest->first->sequence))
			oldest = lane;
	return oldest;
}

size_t queue_peek(struct queue *q, struct queue_record records[QUEUE_MAX_BATCH])
{
	/* A batch cannot be dropped for an alert, so it takes at most a quarter of the queue. */
	size_t limit = q->max_bytes / 4 < QUEUE_BATCH_BYTES ? q->max_bytes / 4 : QUEUE_BATCH_BYTES;
	size_t count = 0;

	for (size_t bytes = 0; count < QUEUE_MAX_BATCH && bytes <= limit; count++) {
		if (count == q->batch_count) {
			struct queue_lane *lane = oldest_lane(q);

			if (!lane)
				break;
			q->batch[q->batch_count++] = pop(lane);
		}
		const struct queue_entry *entry = q->batch[count];

		records[count] = (struct queue_record){ bytes_make(entry->text, entry->len),
			                                entry->sequence, entry->rank };
		bytes += cost(entry->len);
	}
	return count;
}

void queue_unpeek(struct queue *q)
{
	while (q->batch_count) {
		struct queue_entry *entry = q->batch[--q->batch_count];
		struct queue_lane *lane = &q->lanes[entry->rank];

		if (!lane->first)
			lane->last = entry;
		entry->next = lane->first;
		lane->first = entry;
		lane->bytes += cost(entry->len);
	}
}

uint64_t queue_oldest(struct queue *q)
{
	const struct queue_lane *lane = oldest_lane(q);

	if (q->batch_count)
		return q->batch[0]->sequence;
	return lane ? lane->first->sequence : q->next_sequence;
}

unsigned queue_highest_alert(const struct queue *q)
{
	unsigned rank = RANK_OF_LEVEL(LEVEL_CRITICAL);

	while (rank > RANK_EVENT && !q->lanes[rank].first)
		rank--;
	return rank;
}

void queue_shed_below(struct queue *q, unsigned rank, struct record_counts *lost)
{
	for (struct queue_lane *lane = q->lanes; lane < q->lanes + rank; lane++)
		while (lane->first)
			release(q, pop(lane), lost);
}

struct record_counts queue_acknowledge(struct queue *q, size_t count)
{
	struct record_counts done = { 0 };

	for (size_t i = 0; i < count; i++)
		release(q, q->batch[i], &done);
	q->batch_count -= count;
	memmove(q->batch, q->batch + count, q->batch_count * sizeof(q->batch[0]));
	return done;
}

void queue_clear(struct queue *q)
{
	struct record_counts ignored = queue_acknowledge(q, q->batch_count);

	queue_shed_below(q, RANK_COUNT, &ignored);
}
