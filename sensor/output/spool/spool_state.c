#include "output/spool/spool_state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The unit in which a disk fails. */
#define BLOCK_BYTES 4096
/* Neither a frame's start nor a zero, so it reads as damage and not as a torn tail. */
#define UNREADABLE_BYTE '?'

static const struct counter_def counter_defs[] = {
	[SPOOL_WRITTEN] = { "spool_written", COUNTER_TOTAL, "records written to a spool" },
	[SPOOL_RECOVERED] = { "spool_recovered", COUNTER_TOTAL,
	                      "undelivered records found in a spool at the start" },
	[SPOOL_RECORDS] = { "spool_records", COUNTER_GAUGE, "records that wait in a spool" },
	[SPOOL_BYTES] = { "spool_bytes", COUNTER_GAUGE, "bytes of disk that the spools take" },
	[SPOOL_TORN_TAILS] = { "spool_torn", COUNTER_LOSS,
	                       "spool files that a kill or a power cut left unfinished" },
	[SPOOL_DAMAGED_PLACES] = { "spool_damaged", COUNTER_LOSS,
	                           "damaged places in a spool, each of one record or more" },
};

struct counter *spool_register(struct counters *counters)
{
	return counters_register(counters, counter_defs, COUNT_OF(counter_defs));
}

const char *segment_name(char name[SEGMENT_NAME_SIZE], unsigned rank, uint64_t first)
{
	snprintf(name, SEGMENT_NAME_SIZE, "%u-%020ju.spool", rank % 10, (uintmax_t)first);
	return name;
}

/* Root opens these in a folder that the daemon's user can write to. */
int spool_open_file(int folder, const char *name, int flags)
{
	int fd = openat(folder, name, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY, 0600);
	struct stat info;

	if (fd < 0)
		return -errno;
	if (fstat(fd, &info) == 0 && S_ISREG(info.st_mode) && info.st_nlink <= 1)
		return fd;
	close(fd);
	return -EMLINK;
}

void spool_count_waiting(struct spool *s, int64_t records, int64_t bytes)
{
	s->records += (uint64_t)records;
	s->waiting_bytes += (uint64_t)bytes;
	counter_add(&s->counters[SPOOL_RECORDS], (uint64_t)records);
}

static void count_disk(struct spool *s, int64_t bytes)
{
	s->disk_bytes += (uint64_t)bytes;
	counter_add(&s->counters[SPOOL_BYTES], (uint64_t)bytes);
}

struct segment *segment_add(struct spool *s, unsigned rank, uint64_t first)
{
	struct spool_lane *lane = &s->lanes[rank];
	struct segment *segment = calloc(1, sizeof(*segment));

	if (!segment)
		return NULL;
	segment->first = first;
	*(lane->first ? &lane->last->next : &lane->first) = segment;
	lane->last = segment;
	count_disk(s, FILE_OVERHEAD);
	return segment;
}

void segment_grow(struct spool *s, struct segment *segment, uint64_t bytes)
{
	segment->size += bytes;
	count_disk(s, (int64_t)bytes);
}

void segment_seal(struct spool_lane *lane)
{
	if (lane->fd >= 0)
		close(lane->fd);
	lane->fd = -1;
}

void segment_remove_oldest(struct spool *s, unsigned rank)
{
	struct spool_lane *lane = &s->lanes[rank];
	struct segment *segment = lane->first;
	char name[SEGMENT_NAME_SIZE];

	if (!segment->next)
		segment_seal(lane);
	if (lane->reading == segment) {
		lane->reading = NULL;
		lane->rest = (struct cursor){ 0 };
		lane->has_head = false;
	}
	unlinkat(s->folder, segment_name(name, rank, segment->first), 0);
	spool_count_waiting(s, -(int64_t)segment->unread, -(int64_t)segment->unread_bytes);
	count_disk(s, -(int64_t)(segment->size + FILE_OVERHEAD));
	lane->first = segment->next;
	free(segment);
}

void spool_reap(struct spool *s, bool all)
{
	bool in_flight = s->batch_start < s->batch_end;

	for (unsigned rank = 0; rank < RANK_COUNT; rank++) {
		const struct spool_lane *lane = &s->lanes[rank];

		while (lane->first && !lane->first->unread &&
		       (!in_flight || lane->first->last < s->cursor) &&
		       (all || lane->first->next || lane->fd < 0))
			segment_remove_oldest(s, rank);
	}
}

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

/* In place and never synced: a cursor that is old or damaged only repeats records. */
int spool_store_cursor(struct spool *s)
{
	buffer_clear(&s->frames);
	spool_frame_write(&s->frames, (struct spool_frame){ .sequence = s->cursor });
	if (s->frames.failed)
		return -ENOMEM;
	return pwrite(s->cursor_fd, s->frames.p, s->frames.len, 0) < 0 ? -errno : 0;
}
