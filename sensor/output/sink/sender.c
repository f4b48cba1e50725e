#include "output/sink/sender.h"

#include "base/log.h"

#define FIRST_BACKOFF (50 * MILLISECOND)
#define MAX_BACKOFF (2 * SECOND)

/* Logs an outage or its end. It drops the lock, so a blocked stderr cannot stall delivery_add(). */
static void log_outage(struct delivery *d)
{
	pthread_mutex_unlock(&d->lock);
	if (!d->failure)
		log_info("%s: delivering again", d->sink->name);
	else
		log_warning("%s: %s; retrying", d->sink->name, d->why.text);
	pthread_mutex_lock(&d->lock);
}

static void back_off(struct delivery *d)
{
	int64_t until = timestamp_monotonic() + d->backoff;
	bool was_draining = d->draining;

	while (!d->cancelled && d->draining == was_draining && delivery_wait(d, &d->work, until))
		continue;
	d->backoff = d->backoff * 2 < MAX_BACKOFF ? d->backoff * 2 : MAX_BACKOFF;
	/* In a replay or at exit only GRACE_PERIOD is left, so fit several attempts into it. */
	if ((d->draining || !d->live) && d->backoff > GRACE_PERIOD / 8)
		d->backoff = GRACE_PERIOD / 8;
}

static void handle_failure(struct delivery *d, int err, int64_t started)
{
	bool is_new_failure = !d->failure || (d->failure == -EAGAIN && err != -EAGAIN);

	if (!d->failure) {
		d->down_since = started;
		d->backoff = FIRST_BACKOFF;
		counter_add(&d->counters[OUTPUTS_DOWN], 1);
	}
	d->failure = err;
	if (err == -EPIPE) {
		d->state = READER_LEFT;
		return;
	}
	counter_add(&d->counters[RETRIES], 1);
	if (!d->live && (err != -EAGAIN || timestamp_monotonic() - d->down_since >= GRACE_PERIOD)) {
		d->state = FAILED;
		return;
	}
	if (is_new_failure)
		log_outage(d);
	/* What is in the spool can wait for the next start. */
	if (d->spool && d->draining && started >= d->drain_by - GRACE_PERIOD && !d->queue.bytes) {
		d->state = DRAINED;
		return;
	}
	back_off(d);
}

static bool spool_has_records(const struct delivery *d)
{
	return d->spool && spool_records(d->spool);
}

/*
 * The sender reads the queue directly if there is no spool, or if the spool cannot be written. In
 * the second case the spool must be empty, to keep the records in order.
 */
static bool may_take_queue(const struct delivery *d)
{
	return !d->spool || (d->spooler.failure && !d->queue_taken && !spool_has_records(d));
}

struct batch {
	struct queue_record records[QUEUE_MAX_BATCH];
	size_t count, sent;
	struct spool *spool; /* where the records are from, or NULL for the queue */
	struct record_counts done, lost;
};

/* Called without the lock. */
static int send_batch(struct sink *sink, struct batch *b, struct error *why)
{
	struct bytes texts[QUEUE_MAX_BATCH];
	int err = b->spool ? spool_peek(b->spool, b->records, &b->count, &b->lost) : 0;

	if (err)
		return error_set(why, -EIO, "cannot read its spool %s: %s", spool_path(b->spool),
		                 strerror(-err));
	for (size_t i = 0; i < b->count; i++)
		texts[i] = b->records[i].text;
	err = sink->ops->send(sink, texts, b->count, &b->sent, why);
	if (b->spool)
		b->done = spool_acknowledge(b->spool, b->sent);
	return err;
}

static void account_batch(struct delivery *d, struct batch *b, int err)
{
	if (!b->spool && b->count) {
		b->done = queue_acknowledge(&d->queue, b->sent);
		d->queue_taken = false;
	} else if (b->sent) {
		d->spooler.delivered = b->records[b->sent - 1].sequence + 1;
	}
	if (b->sent || !err)
		d->waiting_since = 0;
	/* Sending has freed space, so the spooler may be able to write again. */
	if (d->spooler.failure && b->spool && b->sent)
		pthread_cond_signal(&d->spooler.work);
	counter_add(&d->counters[ALERTS_DELIVERED], b->done.alerts);
	counter_add(&d->counters[EVENTS_DELIVERED], b->done.events);
	/*
	 * These were damaged on disk. The spool has logged that, so they get no overflow warning.
	 */
	counter_add(&d->counters[ALERTS_DROPPED], b->lost.alerts);
	counter_add(&d->counters[EVENTS_DROPPED], b->lost.events);
	delivery_account(d, (struct record_counts){ 0 });
	d->overflowing &= !delivery_is_empty(d);
}

static void attempt(struct delivery *d)
{
	struct batch b = { .spool = may_take_queue(d) ? NULL : d->spool };
	int64_t started = timestamp_monotonic();
	bool reopen = d->reopen;
	struct error why;

	if (!b.spool && (b.count = queue_peek(&d->queue, b.records)))
		d->queue_taken = true;
	if (!d->waiting_since)
		d->waiting_since = started;
	d->reopen = false;
	pthread_mutex_unlock(&d->lock);
	if (reopen && d->sink->ops->reopen(d->sink, &why))
		log_warning("%s: %s; still writing to the old file", d->sink->name, why.text);
	int err = send_batch(d->sink, &b, &why);
	pthread_mutex_lock(&d->lock);
	account_batch(d, &b, err);
	if (d->cancelled)
		return;
	if (err) {
		d->why = why;
		handle_failure(d, err, started);
	} else if (d->failure) {
		d->failure = 0;
		counter_add(&d->counters[OUTPUTS_DOWN], (uint64_t)-1);
		log_outage(d);
	}
}

static bool has_work(const struct delivery *d)
{
	return spool_has_records(d) || (d->queue.bytes && may_take_queue(d)) || d->reopen ||
	       d->cancelled || (d->draining && !d->queue.bytes);
}

static void wait_for_work(struct delivery *d)
{
	while (!has_work(d))
		pthread_cond_wait(&d->work, &d->lock);
	int64_t until = timestamp_monotonic() + LINGER;
	while (!d->spool && delivery_may_linger(d) && delivery_wait(d, &d->work, until))
		continue;
}

/* The first attempt comes before any record, so that a dead destination is reported at once. */
void *sender_run(void *context)
{
	struct delivery *d = context;

	pthread_mutex_lock(&d->lock);
	while (d->state == RUNNING && !d->cancelled) {
		attempt(d);
		pthread_cond_signal(&d->progress);
		if (d->state == RUNNING && !d->failure)
			wait_for_work(d);
		if (d->state == RUNNING && !d->failure && d->draining && delivery_is_empty(d))
			d->state = DRAINED;
	}
	pthread_cond_signal(&d->progress);
	pthread_mutex_unlock(&d->lock);
	return NULL;
}
