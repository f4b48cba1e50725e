/*
 * TCP connect() calls that have not sent a SYN yet. No hook says that one found no route, so an
 * attempt that stays here for ATTEMPT_WAIT is taken to have failed.
 */
#ifndef STRAYFLOW_SOURCE_PROCESS_ATTEMPTS_H
#define STRAYFLOW_SOURCE_PROCESS_ATTEMPTS_H

#include "base/table.h"
#include "base/timestamp.h"
#include "event/packet.h"
#include "source/process/stats.h"

/* Microseconds would do, but for a thread that is preempted or throttled within the call. */
#define ATTEMPT_WAIT (250 * MILLISECOND)
#define ATTEMPTS_MAX 16384

struct attempts {
	struct table table;
	struct counter *stats;
	void (*notice)(void *context, const struct socket_event *notice);
	void *context;
	/* When records were last lost. An attempt from before may have sent its SYN unseen. */
	int64_t lost_at;
};

/* Set the other members first. */
int attempts_init(struct attempts *a, size_t max);
void attempts_free(struct attempts *a); /* accepts a zeroed one */

/*
 * Keeps the notice to give if the socket's attempt fails. Its earlier attempt has then failed;
 * and so, when the table is full, has the oldest one.
 */
void attempts_begin(struct attempts *a, uint64_t cookie, const struct socket_event *failure);
void attempts_sent(struct attempts *a, uint64_t cookie);
/* Reports those that have failed, given that all records up to `now` have been applied. */
void attempts_expire(struct attempts *a, int64_t now);

#endif
