/*
 * What a destination's two threads share. Records go from the queue in memory through the spool
 * to the sink: spooler.c does the first step and sender.c the second. With no spool, or with an
 * empty one that cannot be written, they go from the queue to the sink.
 */
#ifndef STRAYFLOW_OUTPUT_SINK_DELIVERY_STATE_H
#define STRAYFLOW_OUTPUT_SINK_DELIVERY_STATE_H

#include <pthread.h>

#include "base/timestamp.h"
#include "output/sink/delivery.h"

/* A record waits this long, at most, for others to share its write. */
#define LINGER (20 * MILLISECOND)
#define WAKE_BYTES QUEUE_BATCH_BYTES
/* How long a replay bears with a destination that is down, and the daemon with one at exit. */
#define PATIENCE (3 * SECOND)

enum delivery_counter {
	RECORDS_IN,
	RECORDS_QUEUED,
	ALERTS_DELIVERED,
	EVENTS_DELIVERED,
	ALERTS_DROPPED,
	EVENTS_DROPPED,
	ALERTS_UNDELIVERED,
	EVENTS_UNDELIVERED,
	RETRIES,
	OUTPUTS_DOWN,
	SPOOL_FAILURES,
};

enum delivery_state {
	RUNNING,
	DRAINED,
	READER_LEFT,
	FAILED
};

/* Its numbers are sequence numbers: the first that is not yet written, synced and so on. */
struct spooler {
	pthread_t thread;
	bool has_thread, ending;
	bool lingering; /* so it looks at the queue soon, without being woken */
	pthread_cond_t work;
	int failure;   /* of the last write */
	bool troubled; /* said that the disk fails, and it has not caught up since */
	uint64_t first, written, synced, delivered;
	uint64_t doubtful; /* a sync failed: what is below this is safe only once delivered */
	size_t unsynced_bytes;
	int64_t sync_due; /* or 0; the time by which all below `sync_goal` must be safe */
	uint64_t sync_goal;
};

struct delivery {
	struct sink *sink;
	bool live;
	struct counter *counters;
	int cancel_fd;
	pthread_t thread;
	bool has_thread;
	_Atomic enum delivery_state state; /* changed under the lock */

	pthread_mutex_t lock; /* guards all below; never held while waiting for a disk or a sink */
	pthread_cond_t work, progress;
	struct queue queue;
	bool queue_taken;      /* one thread is writing or sending its oldest records */
	uint64_t queued_shown; /* this queue's share of the gauge */
	struct spool *spool;   /* or NULL */
	struct spooler spooler;
	uint64_t flush_below; /* records of lower numbers do not wait for others */
	bool reopen, draining, cancelled;
	bool overflowing;             /* said so, and has not been empty since */
	struct record_tally too_late; /* came after the end */
	int failure;                  /* of the last attempt */
	struct error why;
	int64_t down_since, backoff, drain_by;
	int64_t waiting_since; /* or 0; since then the sink was asked, and has accepted nothing */
};

/* These are called with the lock. */

/* False once the deadline has passed. */
bool delivery_wait(struct delivery *d, pthread_cond_t *condition, int64_t deadline);
bool delivery_is_empty(const struct delivery *d);
/* Whether the records in the queue should wait a moment for others to share their write. */
bool delivery_may_linger(struct delivery *d);
/* Brings the counters up to date. To warn of a loss, it lets go of the lock for a moment. */
void delivery_account(struct delivery *d, struct record_tally lost);
/* Whether the spool holds a record that a power cut could take. */
bool spooler_has_unsafe(const struct delivery *d);
/* Below this number, no record in the spool is unsafe. */
uint64_t spooler_safe_below(const struct delivery *d);

/* The threads; their context is the delivery. */
void *sender_run(void *context);
/* Once `ending`, it stores and syncs what it can. */
void *spooler_run(void *context);

#endif
