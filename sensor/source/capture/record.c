/*
 * The caller's thread makes the blocks and decides where each file ends, since the first packet
 * of a flow in a file differs from the others. The writer's thread only follows the queue.
 */
#include "source/capture/record.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "base/log.h"
#include "base/thread.h"
#include "base/timestamp.h"
#include "source/capture/pcapng.h"
#include "source/capture/record_blocks.h"
#include "source/capture/record_files.h"

#define DEFAULT_QUEUE_BYTES ((size_t)8 << 20)
/* The writer lets packets gather this long, or until they are this many bytes. */
#define GATHER_TIME (100 * MILLISECOND)
#define GATHER_BYTES ((size_t)256 << 10)
#define RETRY_TIME SECOND
#define MAX_LINKS 16
#define NEXT_FILE 0 /* in the queue, the type of a block that is only its head */

enum {
	PACKETS,
	DROPPED,
	UNWRITTEN,
	ROTATIONS
};

static const struct counter_def counter_defs[] = {
	[PACKETS] = { "recording_packets", COUNTER_TOTAL, "packets written to the recording" },
	[DROPPED] = { "recording_dropped", COUNTER_LOSS,
	              "packets not recorded for want of room in the queue or in one file" },
	[UNWRITTEN] = { "recording_unwritten", COUNTER_LOSS,
	                "packets not recorded because writing failed" },
	[ROTATIONS] = { "recording_rotations", COUNTER_TOTAL, "files of the recording filled" },
};

struct block_head {
	uint32_t type, length;
};

/* The file and section that the last queued block will be written to. */
struct position {
	uint64_t file_bytes;
	uint32_t section; /* from 1 */
	bool needs_header;
	uint16_t links[MAX_LINKS]; /* of the section's interfaces */
	uint32_t link_count;
};

struct record {
	struct record_options options;
	struct counter *counters;

	/* Used only by the caller's thread. */
	struct position position;
	struct buffer blocks;

	/* Used only by the writer's thread. */
	pthread_t thread;
	bool started, warned;
	struct record_files files;
	struct buffer batch;

	pthread_mutex_t lock; /* guards all below */
	pthread_cond_t work;
	struct buffer queue;
	bool stopping;
	/* If not 0, writing has failed: nothing is queued until then, and the writer rests. */
	_Atomic int64_t retry_at;
};

static struct block_head head_of(struct bytes blocks)
{
	struct block_head head;

	memcpy(&head, blocks.p, sizeof(head));
	return head;
}

/* The length of the blocks before the next file's, or of the first `most` bytes' blocks. */
static size_t measure(struct bytes blocks, size_t most, uint64_t *packets)
{
	size_t length = 0;

	while (length < blocks.len && length < most) {
		struct block_head head = head_of(bytes_after(blocks, length));

		if (head.type == NEXT_FILE)
			break;
		*packets += head.type == PCAPNG_ENHANCED_PACKET;
		length += head.length;
	}
	return length;
}

/* After a failure, `err` is passed on and the packets are only counted. */
static int write_blocks(struct record *r, struct bytes blocks, int err)
{
	while (blocks.len) {
		uint64_t packets = 0;
		size_t length = measure(blocks, GATHER_BYTES, &packets);

		if (!err && length)
			err = record_files_add(&r->files, bytes_first(blocks, length));
		else if (!err && !(err = record_files_rotate(&r->files)))
			counter_add(&r->counters[ROTATIONS], 1);
		counter_add(&r->counters[err ? UNWRITTEN : PACKETS], packets);
		blocks = bytes_after(blocks, length ? length : sizeof(struct block_head));
	}
	return err;
}

/* With the lock held. False once all is written and no more will come. */
static bool take_batch(struct record *r)
{
	while (!r->queue.len && !r->stopping)
		pthread_cond_wait(&r->work, &r->lock);
	int64_t deadline = timestamp_monotonic() + GATHER_TIME;
	const struct timespec at = { deadline / SECOND, deadline % SECOND };
	while (r->queue.len < GATHER_BYTES && !r->stopping &&
	       pthread_cond_clockwait(&r->work, &r->lock, CLOCK_MONOTONIC, &at) == 0)
		continue;

	struct buffer spare = r->batch;
	r->batch = r->queue;
	r->queue = spare;
	buffer_clear(&r->queue);
	return r->batch.len;
}

static void *write_queue(void *context)
{
	struct record *r = context;

	pthread_mutex_lock(&r->lock);
	while (take_batch(r)) {
		pthread_mutex_unlock(&r->lock);
		int err = write_blocks(r, buffer_bytes(&r->batch), 0);
		if (err && !r->warned)
			log_warning(
				"%s: cannot write or rotate the recording: %s; detection goes on, "
				"and recording resumes when it can",
				r->options.path, strerror(-err));
		r->warned |= err != 0;
		pthread_mutex_lock(&r->lock);
		if (err) {
			/* What waits may refer to interfaces that never reached the file. */
			write_blocks(r, buffer_bytes(&r->queue), err);
			buffer_clear(&r->queue);
			r->retry_at = timestamp_monotonic() + RETRY_TIME;
		}
	}
	pthread_mutex_unlock(&r->lock);
	return NULL;
}

static bool enqueue(struct record *r, struct bytes blocks)
{
	pthread_mutex_lock(&r->lock);
	size_t before = r->queue.len;
	bool failed = r->retry_at;
	bool fits = !failed && before + blocks.len <= r->options.queue_bytes &&
	            buffer_reserve(&r->queue, blocks.len);

	r->queue.failed = false;
	if (fits)
		buffer_add(&r->queue, blocks);
	else
		counter_add(&r->counters[failed ? UNWRITTEN : DROPPED], 1);
	if (fits && (!before || (before < GATHER_BYTES && r->queue.len >= GATHER_BYTES)))
		pthread_cond_signal(&r->work);
	pthread_mutex_unlock(&r->lock);
	return fits;
}

static void begin_section(struct position *p, uint64_t file_bytes)
{
	*p = (struct position){ file_bytes, p->section % UINT32_MAX + 1, .needs_header = true };
}

/* Whether packets are taken. After a failure, a new section follows what is in the file. */
static bool is_writing(struct record *r)
{
	int64_t retry_at = r->retry_at;

	if (!retry_at)
		return true;
	if (timestamp_monotonic() < retry_at)
		return false;
	begin_section(&r->position, r->files.size);
	r->retry_at = 0;
	return true;
}

static uint32_t interface_for(struct position *p, uint16_t link, struct buffer *out)
{
	for (uint32_t i = 0; i < p->link_count; i++)
		if (p->links[i] == link)
			return i;
	if (p->link_count == MAX_LINKS) {
		begin_section(p, p->file_bytes);
		record_add_section(out);
	}
	record_add_interface(out, link);
	p->links[p->link_count] = link;
	return p->link_count++;
}

/* Adds the packet's block, after those that it needs, and moves the position past them. */
static void add_blocks(struct record *r, struct position *p, const struct packet *packet,
                       const uint32_t *named_in)
{
	size_t start = r->blocks.len;

	if (p->needs_header)
		record_add_section(&r->blocks);
	uint32_t interface = interface_for(p, packet->link, &r->blocks);
	if (packet->process && *named_in != p->section) {
		struct process_facts owner = packet->process->facts;

		r->options.identify(r->options.context, packet->process, &owner);
		record_add_packet(&r->blocks, interface, packet, &owner);
	} else {
		record_add_packet(&r->blocks, interface, packet, NULL);
	}
	p->needs_header = false;
	p->file_bytes += r->blocks.len - start;
}

void record_packet(struct record *r, const struct packet *packet, uint32_t *named_in)
{
	static const struct block_head next_file = { NEXT_FILE, sizeof(next_file) };
	const uint64_t file_room = r->options.max_bytes / RECORD_FILE_COUNT;

	if (!is_writing(r)) {
		counter_add(&r->counters[UNWRITTEN], 1);
		return;
	}
	struct position after = r->position;
	buffer_clear(&r->blocks);
	add_blocks(r, &after, packet, named_in);
	if (after.file_bytes > file_room) {
		begin_section(&after, 0);
		buffer_clear(&r->blocks);
		buffer_add(&r->blocks, bytes_make(&next_file, sizeof(next_file)));
		add_blocks(r, &after, packet, named_in);
	}
	if (r->blocks.failed || after.file_bytes > file_room) {
		counter_add(&r->counters[DROPPED], 1);
	} else if (enqueue(r, buffer_bytes(&r->blocks))) {
		r->position = after;
		if (packet->process)
			*named_in = after.section;
	}
}

/* The header is written at once, so that a recording of nothing is a capture too. */
static int start(struct record *r, struct error *error)
{
	const struct record_options *o = &r->options;

	record_add_section(&r->blocks);
	r->counters = counters_register(o->counters, counter_defs, COUNT_OF(counter_defs));
	if (!r->counters || r->blocks.failed)
		return error_no_memory(error);
	int err = record_files_open(&r->files, o->path, o->max_bytes, buffer_bytes(&r->blocks),
	                            error);
	if (err)
		return err;
	r->position = (struct position){ .file_bytes = r->blocks.len, .section = 1 };
	/* A full disk must not stop the sensor from starting. The first packet will report it. */
	if (record_files_add(&r->files, buffer_bytes(&r->blocks)))
		begin_section(&r->position, r->files.size);

	err = thread_start(&r->thread, write_queue, r);
	r->started = !err;
	return err ? error_set(error, err, "cannot start the recording: %s", strerror(-err)) : 0;
}

int record_open(struct record **out, const struct record_options *options, struct error *error)
{
	struct record *r = malloc(sizeof(*r));

	if (!r)
		return error_no_memory(error);
	*r = (struct record){ .options = *options,
		              .files = { .fd = -1 },
		              .lock = PTHREAD_MUTEX_INITIALIZER,
		              .work = PTHREAD_COND_INITIALIZER };
	if (!options->queue_bytes)
		r->options.queue_bytes = DEFAULT_QUEUE_BYTES;
	int err = start(r, error);
	if (err) {
		record_close(r);
		return err;
	}
	*out = r;
	return 0;
}

void record_close(struct record *r)
{
	if (!r)
		return;
	pthread_mutex_lock(&r->lock);
	r->stopping = true;
	pthread_cond_signal(&r->work);
	pthread_mutex_unlock(&r->lock);
	if (r->started)
		pthread_join(r->thread, NULL);
	record_files_close(&r->files);
	buffer_free(&r->blocks);
	buffer_free(&r->batch);
	buffer_free(&r->queue);
	free(r);
}
