/* A spool's state and its segment files, which writing, reading and recovery all work on. */
#ifndef STRAYFLOW_OUTPUT_SPOOL_SPOOL_STATE_H
#define STRAYFLOW_OUTPUT_SPOOL_SPOOL_STATE_H

#include <pthread.h>

#include "base/counters.h"
#include "output/spool/queue.h"
#include "output/spool/spool_format.h"

#define SPOOL_CURSOR_FILE "cursor"
#define SEGMENT_NAME_SIZE sizeof("0-00000000000000000000.spool")
#define SEGMENT_MAX_BYTES ((uint64_t)1 << 20)
/* What a file costs beyond its size, so that the cap also bounds their number. */
#define FILE_OVERHEAD 4096

enum spool_counter {
	SPOOL_WRITTEN,
	SPOOL_RECOVERED,
	SPOOL_RECORDS,
	SPOOL_BYTES,
	SPOOL_TORN_TAILS,
	SPOOL_DAMAGED_PLACES,
};

/* One file. A run appends only to files that it made. */
struct segment {
	struct segment *next;
	uint64_t first, last; /* sequence numbers; the first is in its name */
	uint64_t size, loaded;
	uint64_t unread, unread_bytes;
	bool dirty;
};

struct spool_lane {
	struct segment *first, *last;
	int fd;              /* the last segment's while it takes more, or -1 */
	uint64_t shed_below; /* the files of lower numbers were given up */

	struct segment *reading; /* whose bytes are in the buffer */
	struct buffer buffer;
	struct cursor rest;
	struct spool_frame head; /* the next record */
	bool has_head;
};

struct spool {
	int folder, cursor_fd;
	struct buffer path;
	uint64_t max_bytes, segment_bytes;
	uint64_t first_cursor, first_free; /* as they were at opening */
	struct counter *counters;
	_Atomic uint64_t records, waiting_bytes;

	pthread_mutex_t lock; /* guards all below */
	struct spool_lane lanes[RANK_COUNT];
	uint64_t disk_bytes, cursor;
	bool folder_dirty;
	struct buffer frames;
	/* Read and not acknowledged. Its texts are copies, so their files may be shed. */
	struct queue_record batch[QUEUE_MAX_BATCH];
	size_t batch_start, batch_end;
	struct buffer batch_text;
};

/* NULL when memory runs out. */
struct counter *spool_register(struct counters *counters);
const char *segment_name(char name[SEGMENT_NAME_SIZE], unsigned rank, uint64_t first);
/* A descriptor, or a negative errno. Links and special files are refused. */
int spool_open_file(int folder, const char *name, int flags);
/* Replaces the buffer's content with the segment from `loaded` on. */
int segment_load(struct spool *s, unsigned rank, const struct segment *segment, struct buffer *out);
/* An empty one at the lane's end. NULL when memory runs out. */
struct segment *segment_add(struct spool *s, unsigned rank, uint64_t first);
void segment_grow(struct spool *s, struct segment *segment, uint64_t bytes);
/* Closes the last segment of a rank, so that the next record starts a new one. */
void segment_seal(struct spool_lane *lane);
/* Unlinks the oldest segment of a rank, with any records that still wait in it. */
void segment_remove_oldest(struct spool *s, unsigned rank);
/* Adds to the counts of waiting records and bytes. Negative numbers subtract. */
void spool_count_waiting(struct spool *s, int64_t records, int64_t bytes);
/* Removes the files that are wholly delivered; those that still take records only if `all`. */
void spool_reap(struct spool *s, bool all);
int spool_store_cursor(struct spool *s);

#endif
