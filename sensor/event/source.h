/*
 * Anything that yields events: a file, a capture socket, a kernel ring, a followed log. One merger
 * (engine/merge.h) drains all sources in order of time, live and in a replay. A source is told
 * where its events go when it is opened.
 */
#ifndef STRAYFLOW_EVENT_SOURCE_H
#define STRAYFLOW_EVENT_SOURCE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* What next_time() returns in place of a time. */
#define SOURCE_UNTIMED 0      /* an item waits, and has no place in the order: it goes first */
#define SOURCE_IDLE INT64_MAX /* nothing waits; an item may arrive at any moment */
#define SOURCE_ENDED (INT64_MAX - 1) /* nothing will come any more */
#define SOURCE_BUSY (INT64_MAX - 2)  /* the next item is not parsed yet, so all others must wait */

/* What drain_until() returns, unless it fails with a negative errno. */
enum source_drained {
	SOURCE_GO_ON,
	/*
	 * The time was a watermark: no item waits, and none that is older will come. Later items of
	 * the other sources must wait, since this source's may belong before them.
	 */
	SOURCE_CAUGHT_UP,
};

struct source_ops {
	/* The time of the oldest item that waits. It is asked often, so it must be cheap. */
	int64_t (*next_time)(void *source);
	/* Hands on the oldest item, and may hand on others whose time is at most `time`. */
	int (*drain_until)(void *source, int64_t time, struct error *error);

	/* The rest is for live sources, and each may be left out. */
	int (*fd)(void *source);      /* to wait on, or -1 */
	int (*timeout)(void *source); /* the most milliseconds that the next wait may last */
	void (*wake)(void *source);   /* called after each wait, for periodic work */
	void (*finish)(void *source); /* the run ends: hands on all that is left */
	/* A readable fd means that its buffer is filling, so it cannot wait for a watermark. */
	bool overflows;
	bool lags; /* its items come some time after they happened, so it tells watermarks */
};

struct source {
	const struct source_ops *ops;
	void *self;
};

#endif
