/* Takes records from the spool in the order of their numbers, and keeps the cursor. */
#include "output/spool/spool_state.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/log.h"

/* The unit in which a disk fails. */
#define BLOCK_BYTES 4096
/* Neither a frame's start nor a zero, so it reads as damage and not as a torn tail. */
#define UNREADABLE_BYTE '?'

/* A bad block costs only the records in it. */
static int read_range(int fd, uint64_t from, size_t want, struct buffer *out)
{
	bool by_block = false;

	while (out->len < want) {
		size_t left = want - out->len,
		       block = BLOCK_BYTES - (from + out->len) % BLOCK_BYTES;
		size_t len = by_block && block < left ? block : left;
		ssize_t n = pread(fd, out->p + out->len, len, (off_t)(from + out->len));

		if (n > 0) {
			out->len += (size_t)n;
		} else if (!n || errno != EIO) {
			return n ? -errno : 0;
		} else if (by_block) {
			memset(out->p + out->len, UNREADABLE_BYTE, len);
			out->len += len;
		} else {
			by_block = true;
		}
	}
	return 0;
}

int segment_load(struct spool *s, unsigned rank, const struct segment *segment, struct buffer *out)
{
	size_t want = segment->size - segment->loaded;
	char name[SEGMENT_NAME_SIZE];

	buffer_clear(out);
	if (!buffer_reserve(out, want))
		return -ENOMEM;
	int fd = spool_open_file(s->folder, segment_name(name, rank, segment->first), O_RDONLY);
	if (fd < 0)
		return fd;
	int err = read_range(fd, segment->loaded, want, out);
	close(fd);
	return err;
}

/* Every byte of it was read, so the records that it still owes are damaged or gone. */
static void write_off(struct spool *s, unsigned rank, struct segment *segment,
                      struct record_tally *lost)
{
	char name[SEGMENT_NAME_SIZE];

	*tally_of(lost, rank) += segment->unread;
	counter_add(&s->counters[SPOOL_DAMAGED_PLACES], 1);
	log_warning("%s/%s is damaged or gone; records lost: %ju", spool_path(s),
	            segment_name(name, rank, segment->first), (uintmax_t)segment->unread);
	spool_count_waiting(s, -(int64_t)segment->unread, -(int64_t)segment->unread_bytes);
	segment->unread = segment->unread_bytes = 0;
	/* The file may be gone, so what comes next needs another. */
	if (!segment->next && s->lanes[rank].fd >= 0) {
		close(s->lanes[rank].fd);
		s->lanes[rank].fd = -1;
	}
}

static bool may_pass(int err)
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

/* Gives the lane a head, if it has any record left. */
static int find_head(struct spool *s, unsigned rank, struct record_tally *lost)
{
	struct spool_lane *lane = &s->lanes[rank];
	struct segment *segment = lane->first;

	while (segment && !lane->has_head) {
		if (!segment->unread) {
			segment = segment->next;
		} else if (segment == lane->reading && next_in_buffer(s, lane)) {
			lane->has_head = true;
		} else if (segment->loaded == segment->size) {
			write_off(s, rank, segment, lost);
		} else {
			int err = segment_load(s, rank, segment, &lane->buffer);

			lane->reading = NULL;
			if (may_pass(err))
				return err;
			lane->reading = segment;
			lane->rest = cursor_over(buffer_bytes(&lane->buffer));
			segment->loaded = segment->size;
		}
	}
	return 0;
}

/* `oldest` gets the rank whose head comes first, or RANK_COUNT. */
static int find_oldest(struct spool *s, unsigned *oldest, struct record_tally *lost)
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

static int fill_batch(struct spool *s, struct record_tally *lost)
{
	unsigned rank;
	int err = 0;

	s->batch_start = s->batch_end = 0;
	buffer_clear(&s->batch_text);
	while (!err && s->batch_end < SINK_MAX_BATCH && s->batch_text.len < QUEUE_BATCH_BYTES &&
	       !(err = find_oldest(s, &rank, lost)) && rank < RANK_COUNT)
		err = take_head(s, rank);
	/* Only now has the buffer stopped moving. */
	for (size_t i = 0, at = 0; i < s->batch_end; at += s->batch[i++].text.len)
		s->batch[i].text.p = s->batch_text.p + at;
	return s->batch_end ? 0 : err;
}

int spool_peek(struct spool *s, struct queue_record records[SINK_MAX_BATCH], size_t *count,
               struct record_tally *lost)
{
	pthread_mutex_lock(&s->lock);
	int err = s->batch_start == s->batch_end ? fill_batch(s, lost) : 0;
	*count = s->batch_end - s->batch_start;
	memcpy(records, s->batch + s->batch_start, *count * sizeof(*records));
	pthread_mutex_unlock(&s->lock);
	return err;
}

/* In place and never synced: a cursor that is old or damaged only repeats records. */
int spool_store_cursor(struct spool *s)
{
	buffer_clear(&s->frames);
	spool_frame_write(&s->frames, (struct spool_frame){ .sequence = s->cursor });
	if (s->frames.failed)
		return -ENOMEM;
	return pwrite(s->cursor_fd, s->frames.p, s->frames.len, 0) < 0 ? -errno : 0;
}

struct record_tally spool_acknowledge(struct spool *s, size_t count)
{
	struct record_tally done = { 0 };
	size_t bytes = 0;

	if (!count)
		return done;
	pthread_mutex_lock(&s->lock);
	for (size_t i = 0; i < count; i++) {
		const struct queue_record *record = &s->batch[s->batch_start++];

		tally_add(&done, record->rank);
		bytes += SPOOL_HEAD_BYTES + record->text.len;
		s->cursor = record->sequence + 1;
	}
	spool_store_cursor(s);
	spool_count_waiting(s, -(int64_t)count, -(int64_t)bytes);
	spool_reap(s, false);
	pthread_mutex_unlock(&s->lock);
	return done;
}

void spool_forget_shed(struct spool *s, struct record_tally *lost)
{
	pthread_mutex_lock(&s->lock);
	size_t end = s->batch_end;
	s->batch_end = s->batch_start;
	for (size_t i = s->batch_start; i < end; i++) {
		const struct queue_record record = s->batch[i];

		if (record.sequence >= s->lanes[record.rank].shed_below) {
			s->batch[s->batch_end++] = record;
		} else {
			tally_add(lost, record.rank);
			spool_count_waiting(s, -1, -(int64_t)(SPOOL_HEAD_BYTES + record.text.len));
		}
	}
	pthread_mutex_unlock(&s->lock);
}
