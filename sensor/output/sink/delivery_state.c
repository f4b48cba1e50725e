#include "output/sink/delivery_state.h"

#include "base/log.h"

bool delivery_wait(struct delivery *d, pthread_cond_t *condition, int64_t deadline)
{
	const struct timespec at = { deadline / SECOND, deadline % SECOND };

	return pthread_cond_clockwait(condition, &d->lock, CLOCK_MONOTONIC, &at) == 0;
}

bool delivery_is_empty(const struct delivery *d)
{
	return !d->queue.bytes && !(d->spool && spool_records(d->spool));
}

bool delivery_is_flushing(struct delivery *d)
{
	return queue_oldest(&d->queue) < d->flush_below;
}

bool delivery_may_linger(struct delivery *d)
{
	return d->queue.bytes < WAKE_BYTES && !d->draining && !delivery_is_flushing(d);
}

void delivery_account(struct delivery *d, struct record_counts lost)
{
	uint64_t queued = d->queue.held.alerts + d->queue.held.events;

	counter_add(&d->counters[RECORDS_QUEUED], queued - d->queued_shown);
	d->queued_shown = queued;
	if (!lost.alerts && !lost.events)
		return;
	counter_add(&d->counters[ALERTS_DROPPED], lost.alerts);
	counter_add(&d->counters[EVENTS_DROPPED], lost.events);
	if (d->overflowing)
		return;
	d->overflowing = true;
	pthread_mutex_unlock(&d->lock);
	log_warning("%s: the %s is full; giving up events, then the lowest alerts", d->sink->name,
	            d->spool ? "spool" : "queue");
	pthread_mutex_lock(&d->lock);
}
