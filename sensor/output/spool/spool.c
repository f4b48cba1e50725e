/* The writing side of a spool: appends records, syncs them, and drops files when it is full. */
#include "output/spool/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "output/spool/spool_state.h"

static int start_segment(struct spool *s, unsigned rank, uint64_t first)
{
	struct spool_lane *lane = &s->lanes[rank];
	char name[SEGMENT_NAME_SIZE];

	/* The same record again, after a failure that left its file empty. */
	bool again = lane->first && lane->last->first == first;
	int fd = spool_open_file(s->folder, segment_name(name, rank, first),
	                         O_WRONLY | O_APPEND | O_CREAT | (again ? O_TRUNC : O_EXCL));
	if (fd < 0)
		return fd;
	lane->fd = fd;
	s->folder_dirty = true;
	if (again || segment_add(s, rank, first))
		return 0;
	segment_seal(lane);
	unlinkat(s->folder, name, 0);
	return -ENOMEM;
}

static uint64_t room_left(const struct spool *s)
{
	uint64_t used = s->disk_bytes + FILE_OVERHEAD;

	return used < s->max_bytes ? s->max_bytes - used : 0;
}

/* Frames the first records that share a rank and fit in one file, and says how many. */
static size_t frame_run(struct spool *s, const struct queue_record *records, size_t count)
{
	const struct spool_lane *lane = &s->lanes[records->rank];
	uint64_t in_file = lane->fd >= 0 ? lane->last->size : 0;
	size_t n = 0;

	buffer_clear(&s->frames);
	for (; n < count && records[n].rank == records->rank; n++) {
		if (in_file + s->frames.len >= s->segment_bytes ||
		    records[n].text.len > SPOOL_MAX_TEXT ||
		    s->frames.len + SPOOL_HEAD_BYTES + records[n].text.len > room_left(s))
			break;
		spool_frame_write(&s->frames,
		                  (struct spool_frame){ records[n].sequence, records[n].text });
	}
	return n;
}

/* Runs are written one after another, so whatever a kill leaves has no gap. */
static int append_run(struct spool *s, const struct queue_record *records, size_t count,
                      size_t *stored)
{
	struct spool_lane *lane = &s->lanes[records->rank];

	if (records->text.len > SPOOL_MAX_TEXT || records->text.len > s->max_bytes / 2)
		return -EMSGSIZE;
	size_t n = frame_run(s, records, count);
	int err = s->frames.failed ? -ENOMEM : n ? 0 : -ENOBUFS;
	if (err || (lane->fd < 0 && (err = start_segment(s, records->rank, records->sequence))))
		return err;

	struct segment *segment = lane->last;
	if ((err = file_write_all(lane->fd, buffer_bytes(&s->frames)))) {
		/* A file at a limit of its own, or with part of a frame, takes no more. */
		if (ftruncate(lane->fd, (off_t)segment->size) || err != -ENOSPC)
			segment_seal(lane);
		return err;
	}
	segment_grow(s, segment, s->frames.len);
	segment->last = records[n - 1].sequence;
	segment->unread += n;
	segment->unread_bytes += s->frames.len;
	segment->dirty = true;
	spool_count_waiting(s, (int64_t)n, (int64_t)s->frames.len);
	counter_add(&s->counters[SPOOL_WRITTEN], n);
	*stored += n;
	if (segment->size >= s->segment_bytes)
		segment_seal(lane);
	return 0;
}

int spool_append(struct spool *s, const struct queue_record *records, size_t count, size_t *stored)
{
	int err = 0;

	pthread_mutex_lock(&s->lock);
	for (*stored = 0; !err && *stored < count;) {
		if (!append_run(s, records + *stored, count - *stored, stored))
			continue;
		spool_reap(s, true);
		err = append_run(s, records + *stored, count - *stored, stored);
	}
	if (err)
		spool_reap(s, true);
	pthread_mutex_unlock(&s->lock);
	return err;
}

unsigned spool_shed(struct spool *s, unsigned below, struct record_counts *lost)
{
	unsigned rank = 0;

	pthread_mutex_lock(&s->lock);
	while (rank < RANK_COUNT && !s->lanes[rank].first)
		rank++;
	if (rank < below) {
		*record_counts_of(lost, rank) += s->lanes[rank].first->unread;
		if (s->lanes[rank].first->size)
			s->lanes[rank].shed_below = s->lanes[rank].first->last + 1;
		segment_remove_oldest(s, rank);
	}
	pthread_mutex_unlock(&s->lock);
	return rank;
}

unsigned spool_lowest_rank(struct spool *s)
{
	return spool_shed(s, 0, &(struct record_counts){ 0 });
}

/* The name of the lane's oldest file that is not synced, which from now on counts as synced. */
static bool take_dirty(struct spool *s, unsigned rank, char name[SEGMENT_NAME_SIZE])
{
	pthread_mutex_lock(&s->lock);
	struct segment *segment = s->lanes[rank].first;
	while (segment && !segment->dirty)
		segment = segment->next;
	if (segment) {
		segment->dirty = false;
		segment_name(name, rank, segment->first);
	}
	pthread_mutex_unlock(&s->lock);
	return segment != NULL;
}

/* A file that is gone was delivered meanwhile. */
static int sync_file(const struct spool *s, const char *name)
{
	int fd = spool_open_file(s->folder, name, O_RDONLY);

	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;
	int err = fdatasync(fd) ? -errno : 0;
	close(fd);
	return err;
}

/* Waits for the disk without the lock, so that delivery goes on. */
int spool_sync(struct spool *s)
{
	char name[SEGMENT_NAME_SIZE];
	int err = 0;

	for (unsigned rank = 0; rank < RANK_COUNT; rank++)
		while (!err && take_dirty(s, rank, name))
			err = sync_file(s, name);
	if (!err && s->folder_dirty && fsync(s->folder))
		err = -errno;
	s->folder_dirty &= err != 0;
	return err;
}

const char *spool_path(const struct spool *s)
{
	return (const char *)s->path.p;
}

uint64_t spool_capacity(const struct spool *s)
{
	return s->max_bytes;
}

uint64_t spool_first_free_sequence(const struct spool *s)
{
	return s->first_free;
}

uint64_t spool_records(const struct spool *s)
{
	return s->records;
}

uint64_t spool_waiting_bytes(const struct spool *s)
{
	return s->waiting_bytes;
}
