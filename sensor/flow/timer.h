/* Timers of one duration expire in the order of their start, so a list is all they need. */
#ifndef STRAYFLOW_FLOW_TIMER_H
#define STRAYFLOW_FLOW_TIMER_H

#include "base/bytes.h"

struct timer {
	struct timer_queue *queue; /* NULL unless it runs */
	struct timer *previous, *next;
	int64_t started;
};

struct timer_queue {
	struct timer *first, *last;
	size_t count;
};

static inline void timer_stop(struct timer *t)
{
	struct timer_queue *q = t->queue;

	if (!q)
		return;
	*(t->previous ? &t->previous->next : &q->first) = t->next;
	*(t->next ? &t->next->previous : &q->last) = t->previous;
	q->count--;
	t->queue = NULL;
}

/* Starts it afresh. `now` never goes back. */
static inline void timer_start(struct timer *t, struct timer_queue *q, int64_t now)
{
	timer_stop(t);
	*t = (struct timer){ q, q->last, NULL, now };
	*(q->last ? &q->last->next : &q->first) = t;
	q->last = t;
	q->count++;
}

#endif
