/*
 * What a destination's two threads share. Records go from the queue in memory through the spool
 * to the sink: spooler.c does the first step and sender.c the second. With no spool, or with an
 * empty one that cannot be written, they go from the queue to the sink.
 */
#ifndef STRAYFLOW_OUTPUT_SINK_DELIVERY_STATE_H
#define STRAYFLOW_OUTPUT_SINK_DELIVERY_STATE_H

#include <pthread.h>

#include "base/timestamp.h"
#include "output/sink/sink.h"
#include "output/spool/spool.h"

/* A record waits this long, at most, for others to share its write. */
#define LINGER (20 * MILLISECOND)
#define WAKE_BYTES QUEUE_BATCH_BYTES
/* How long a destination that is down is retried in a replay, or when the daemon exits. */
#define GRACE_PERIOD (3 * SECOND)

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

/*
 * The spooler thread. Each uint64_t is the sequence number of the first record not yet in that
 * state.
 */
struct spooler {
	pthread_t thread;
	bool has_thread, ending;
	bool lingering; /* it will check the queue soon, and need not be woken */
	pthread_cond_t work;
	int failure;       /* of the last write */
	bool disk_failing; /* a disk failure was logged, and recovery not yet */
	uint64_t first, written, synced, delivered;
	uint64_t failed_sync_below; /* a sync failed: records below are safe only once sent */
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
	uint64_t queued_shown; /* what this queue has added to output_queued */
	struct spool *spool;   /* or NULL */
	struct spooler spooler;
	uint64_t flush_below; /* records of lower numbers do not wait for others */
	bool reopen, draining, cancelled;
	bool overflowing;              /* a drop was logged since it was last empty */
	struct record_counts too_late; /* added after delivery had ended */
	int failure;                   /* of the last attempt */
	struct error why;
	int64_t down_since, backoff, drain_by;
	int64_t waiting_since; /* when the sink stopped accepting records, or 0 */
};

/* These are called with the lock. */

/* False once the deadline has passed. */
bool delivery_wait(struct delivery *d, pthread_cond_t *condition, int64_t deadline);
bool delivery_is_empty(const struct delivery *d);
/* Whether the queue holds a record that a flush has asked for. */
bool delivery_is_flushing(struct delivery *d);
/* Whether the records in the queue should wait a moment for others to share their write. */
bool delivery_may_linger(struct delivery *d);
/*
 * Updates the queue gauge and counts dropped records. Drops the lock for a moment to warn of them.
 */
void delivery_account(struct delivery *d, struct record_counts lost);
#endif
