/* Takes records from the spool in the order of their numbers, and keeps the cursor. */
#include "output/spool/spool.h"

#include "base/log.h"
#include "output/spool/spool_state.h"

/* The whole segment was read, so count the records that were not found in it as lost. */
static void count_as_lost(struct spool *s, unsigned rank, struct segment *segment,
                          struct record_counts *lost)
{
	char name[SEGMENT_NAME_SIZE];

	*record_counts_of(lost, rank) += segment->unread;
	counter_add(&s->counters[SPOOL_DAMAGED_PLACES], 1);
	log_warning("%s/%s is damaged or gone; records lost: %ju", spool_path(s),
	            segment_name(name, rank, segment->first), (uintmax_t)segment->unread);
	spool_count_waiting(s, -(int64_t)segment->unread, -(int64_t)segment->unread_bytes);
	segment->unread = segment->unread_bytes = 0;
	/* The file may be gone, so what comes next needs another. */
	if (!segment->next)
		segment_seal(&s->lanes[rank]);
}

static bool is_temporary(int err)
{
	return err == -ENOMEM || err == -EMFILE || err == -ENFILE || err == -EACCES;
}

static bool next_in_buffer(const struct spool *s, struct spool_lane *lane)
{
	enum spool_reading reading;

	while ((reading = spool_frame_read(&lane->rest, &lane->head)) != SPOOL_END)
		if (reading == SPOOL_FRAME && lane->head.sequence >= s->first_cursor)
			return true;
	return false;
}

/* Loads the next record of this rank into `head`, if there is one. */
static int find_head(struct spool *s, unsigned rank, struct record_counts *lost)
{
	struct spool_lane *lane = &s->lanes[rank];
	struct segment *segment = lane->first;

	while (segment && !lane->has_head) {
		if (!segment->unread) {
			segment = segment->next;
		} else if (segment == lane->reading && next_in_buffer(s, lane)) {
			lane->has_head = true;
		} else if (segment->loaded == segment->size) {
			count_as_lost(s, rank, segment, lost);
		} else {
			int err = segment_load(s, rank, segment, &lane->buffer);

			lane->reading = NULL;
			if (is_temporary(err))
				return err;
			lane->reading = segment;
			lane->rest = cursor_over(buffer_bytes(&lane->buffer));
			segment->loaded = segment->size;
		}
	}
	return 0;
}

/* `oldest` gets the rank whose head comes first, or RANK_COUNT. */
static int find_oldest(struct spool *s, unsigned *oldest, struct record_counts *lost)
{
	*oldest = RANK_COUNT;
	for (unsigned rank = 0; rank < RANK_COUNT; rank++) {
		const struct spool_lane *lane = &s->lanes[rank];
		int err = find_head(s, rank, lost);

		if (err)
			return err;
		if (lane->has_head && (*oldest == RANK_COUNT ||
		                       lane->head.sequence < s->lanes[*oldest].head.sequence))
			*oldest = rank;
	}
	return 0;
}

static int take_head(struct spool *s, unsigned rank)
{
	struct spool_lane *lane = &s->lanes[rank];
	struct bytes text = lane->head.text;

	if (!buffer_reserve(&s->batch_text, text.len + 1))
		return -ENOMEM;
	buffer_add(&s->batch_text, text);
	s->batch[s->batch_end++] = (struct queue_record){ text, lane->head.sequence, rank };
	lane->has_head = false;
	lane->reading->unread--;
	lane->reading->unread_bytes -= SPOOL_HEAD_BYTES + text.len;
	return 0;
}

static int fill_batch(struct spool *s, struct record_counts *lost)
{
	unsigned rank;
	int err = 0;

	s->batch_start = s->batch_end = 0;
	buffer_clear(&s->batch_text);
	while (!err && s->batch_end < QUEUE_MAX_BATCH && s->batch_text.len < QUEUE_BATCH_BYTES &&
	       !(err = find_oldest(s, &rank, lost)) && rank < RANK_COUNT)
		err = take_head(s, rank);
	/* Only now has the buffer stopped moving. */
	for (size_t i = 0, at = 0; i < s->batch_end; at += s->batch[i++].text.len)
		s->batch[i].text.p = s->batch_text.p + at;
	return s->batch_end ? 0 : err;
}

int spool_peek(struct spool *s, struct queue_record records[QUEUE_MAX_BATCH], size_t *count,
               struct record_counts *lost)
{
	pthread_mutex_lock(&s->lock);
	int err = s->batch_start == s->batch_end ? fill_batch(s, lost) : 0;
	*count = s->batch_end - s->batch_start;
	memcpy(records, s->batch + s->batch_start, *count * sizeof(*records));
	pthread_mutex_unlock(&s->lock);
	return err;
}

struct record_counts spool_acknowledge(struct spool *s, size_t count)
{
	struct record_counts done = { 0 };
	size_t bytes = 0;

	if (!count)
		return done;
	pthread_mutex_lock(&s->lock);
	for (size_t i = 0; i < count; i++) {
		const struct queue_record *record = &s->batch[s->batch_start++];

		record_counts_add(&done, record->rank);
		bytes += SPOOL_HEAD_BYTES + record->text.len;
		s->cursor = record->sequence + 1;
	}
	spool_store_cursor(s);
	spool_count_waiting(s, -(int64_t)count, -(int64_t)bytes);
	spool_reap(s, false);
	pthread_mutex_unlock(&s->lock);
	return done;
}

void spool_forget_shed(struct spool *s, struct record_counts *lost)
{
	pthread_mutex_lock(&s->lock);
	size_t end = s->batch_end;
	s->batch_end = s->batch_start;
	for (size_t i = s->batch_start; i < end; i++) {
		const struct queue_record record = s->batch[i];

		if (record.sequence >= s->lanes[record.rank].shed_below) {
			s->batch[s->batch_end++] = record;
		} else {
			record_counts_add(lost, record.rank);
			spool_count_waiting(s, -1, -(int64_t)(SPOOL_HEAD_BYTES + record.text.len));
		}
	}
	pthread_mutex_unlock(&s->lock);
}
