/*
 * TCP connect() calls that have not sent a SYN yet. No hook says that one found no route, so an
 * attempt that stays here for PENDING_CONNECT_TIMEOUT is taken to have failed.
 */
#ifndef STRAYFLOW_SOURCE_PROCESS_PENDING_CONNECTS_H
#define STRAYFLOW_SOURCE_PROCESS_PENDING_CONNECTS_H

#include "base/table.h"
#include "base/timestamp.h"
#include "event/packet.h"
#include "source/process/stats.h"

/* Microseconds would do, but for a thread that is preempted or throttled within the call. */
#define PENDING_CONNECT_TIMEOUT (250 * MILLISECOND)
#define PENDING_CONNECTS_MAX 16384

struct pending_connects {
	struct table table;
	struct counter *stats;
	void (*on_socket_event)(void *context, const struct socket_event *event);
	void *context;
	/* When records were last lost. An attempt from before may have sent its SYN unseen. */
	int64_t lost_at;
};

/* Set the other members first. */
int pending_connects_init(struct pending_connects *t, size_t max);
void pending_connects_free(struct pending_connects *t); /* accepts a zeroed one */

/*
 * Keeps the event to report if this connect() sends no SYN. An earlier call on the same socket is
 * reported as failed now, and so is the oldest call when the table is full.
 */
void pending_connects_begin(struct pending_connects *t, uint64_t cookie,
                            const struct socket_event *failure);
void pending_connects_sent(struct pending_connects *t, uint64_t cookie);
/* Reports those that have failed, given that all records up to `now` have been applied. */
void pending_connects_expire(struct pending_connects *t, int64_t now);

#endif
