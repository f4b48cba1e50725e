#include "output/sink/delivery.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/thread.h"
#include "output/format/terminal.h"
#include "output/sink/sender.h"
#include "output/sink/sink_table.h"
#include "output/sink/spooler.h"

#define CROWDED_QUEUE_BYTES ((size_t)1 << 20)
/* Room kept for what an input still adds after it is told to pause. */
#define SPOOL_HEADROOM ((uint64_t)2 << 20)
#define STALLED_AFTER (10 * SECOND)

static const struct counter_def counter_defs[] = {
	[RECORDS_IN] = { "output_records", COUNTER_TOTAL, "records handed to an output" },
	[RECORDS_QUEUED] = { "output_queued", COUNTER_GAUGE,
	                     "records that wait in memory for an output" },
	[ALERTS_DELIVERED] = { "alerts_delivered", COUNTER_TOTAL,
	                       "alerts that an output accepted" },
	[EVENTS_DELIVERED] = { "events_delivered", COUNTER_TOTAL,
	                       "events that an output accepted" },
	[ALERTS_DROPPED] = { "alerts_dropped", COUNTER_LOSS,
	                     "alerts given up by an output's queue or spool" },
	[EVENTS_DROPPED] = { "events_dropped", COUNTER_LOSS,
	                     "events given up by an output's queue or spool" },
	[ALERTS_UNDELIVERED] = { "alerts_undelivered", COUNTER_LOSS,
	                         "alerts neither accepted nor spooled at exit" },
	[EVENTS_UNDELIVERED] = { "events_undelivered", COUNTER_LOSS,
	                         "events neither accepted nor spooled at exit" },
	[RETRIES] = { "output_failures", COUNTER_TOTAL, "failed attempts to reach an output" },
	[OUTPUTS_DOWN] = { "outputs_down", COUNTER_GAUGE, "outputs whose last attempt failed" },
	[SPOOL_FAILURES] = { "spool_failures", COUNTER_TOTAL, "failed writes to a spool" },
};

static int start_thread(struct delivery *d, pthread_t *thread, void *run(void *), bool *started,
                        struct error *error)
{
	int cause = -thread_start(thread, run, d);

	if (cause)
		return error_set(error, -EAGAIN, "cannot start a thread: %s", strerror(cause));
	*started = true;
	return 0;
}

static void end_sender(struct delivery *d)
{
	if (!d->has_thread)
		return;
	pthread_mutex_lock(&d->lock);
	d->cancelled = d->draining = true;
	pthread_cond_signal(&d->work);
	pthread_mutex_unlock(&d->lock);
	eventfd_write(d->cancel_fd, 1);
	pthread_join(d->thread, NULL);
	d->has_thread = false;
}

/* The spooler ends last, and stores whatever the sender has left. */
static void end_threads(struct delivery *d)
{
	end_sender(d);
	if (!d->spooler.has_thread)
		return;
	pthread_mutex_lock(&d->lock);
	d->spooler.ending = true;
	pthread_cond_signal(&d->spooler.work);
	pthread_mutex_unlock(&d->lock);
	pthread_join(d->spooler.thread, NULL);
	d->spooler.has_thread = false;
}

int delivery_open(struct delivery **out, struct sink_options options, size_t queue_bytes,
                  struct error *error)
{
	struct delivery *d = calloc(1, sizeof(*d));
	int err = 0;

	if (!d)
		return error_no_memory(error);
	pthread_mutex_init(&d->lock, NULL);
	pthread_cond_init(&d->work, NULL);
	pthread_cond_init(&d->progress, NULL);
	pthread_cond_init(&d->spooler.work, NULL);
	d->live = options.live;
	d->queue.max_bytes = queue_bytes;
	d->counters = counters_register(options.counters, counter_defs, COUNT_OF(counter_defs));
	d->cancel_fd = options.cancel_fd = eventfd(0, EFD_CLOEXEC);
	if (d->cancel_fd < 0 || !d->counters)
		err = error_set(error, -EIO, "cannot set up an output: %s", strerror(errno));
	if (err || (err = sink_open(&d->sink, &options, error))) {
		delivery_close(d);
		return err;
	}
	*out = d;
	return 0;
}

int delivery_start(struct delivery *d, struct error *error)
{
	return start_thread(d, &d->thread, sender_run, &d->has_thread, error);
}

int delivery_use_spool(struct delivery *d, struct spool *spool, struct error *error)
{
	struct spooler *w = &d->spooler;

	if (spool_records(spool))
		log_info("%s: its spool holds %ju record%s of an earlier run", d->sink->name,
		         (uintmax_t)spool_records(spool), plural(spool_records(spool)));
	pthread_mutex_lock(&d->lock);
	d->spool = spool;
	w->first = w->written = d->queue.next_sequence = spool_first_free_sequence(spool);
	w->unsynced_bytes = spool_waiting_bytes(spool);
	pthread_cond_signal(&d->work);
	pthread_mutex_unlock(&d->lock);
	return start_thread(d, &w->thread, spooler_run, &w->has_thread, error);
}

void delivery_close(struct delivery *d)
{
	if (!d)
		return;
	end_threads(d);
	spool_close(d->spool);
	if (d->sink)
		d->sink->ops->close(d->sink);
	if (d->cancel_fd >= 0)
		close(d->cancel_fd);
	queue_clear(&d->queue);
	pthread_cond_destroy(&d->spooler.work);
	pthread_cond_destroy(&d->progress);
	pthread_cond_destroy(&d->work);
	pthread_mutex_destroy(&d->lock);
	free(d);
}

const struct sink *delivery_sink(const struct delivery *d)
{
	return d->sink;
}

bool delivery_ended(const struct delivery *d)
{
	return d->state != RUNNING;
}

/* Wakes the thread that takes records from the queue. */
static void wake(struct delivery *d)
{
	pthread_cond_signal(d->spool ? &d->spooler.work : &d->work);
}

static void request_flush(struct delivery *d)
{
	if (d->queue.bytes && !delivery_is_flushing(d))
		wake(d);
	d->flush_below = d->queue.next_sequence;
}

static void enqueue(struct delivery *d, struct bytes record, unsigned rank,
                    struct record_counts *lost)
{
	size_t before = d->queue.bytes;

	if (!record.p || !queue_make_room(&d->queue, record.len, rank, lost) ||
	    !queue_add(&d->queue, record, rank)) {
		record_counts_add(lost, rank);
		d->queue.next_sequence++;
	} else if ((!before && !d->spooler.lingering) ||
	           (before < WAKE_BYTES && d->queue.bytes >= WAKE_BYTES)) {
		wake(d);
	}
}

void delivery_add(struct delivery *d, struct bytes record, unsigned rank)
{
	struct record_counts lost = { 0 };

	pthread_mutex_lock(&d->lock);
	while (!d->live && d->state == RUNNING && !queue_has_room(&d->queue, record.len)) {
		request_flush(d);
		pthread_cond_wait(&d->progress, &d->lock);
	}
	if (d->state == RUNNING)
		enqueue(d, record, rank, &lost);
	else
		record_counts_add(&d->too_late, rank);
	counter_add(&d->counters[RECORDS_IN], 1);
	delivery_account(d, lost);
	pthread_mutex_unlock(&d->lock);
}

void delivery_flush(struct delivery *d)
{
	pthread_mutex_lock(&d->lock);
	request_flush(d);
	pthread_mutex_unlock(&d->lock);
}

void delivery_reopen(struct delivery *d)
{
	if (!d->sink->ops->reopen)
		return;
	pthread_mutex_lock(&d->lock);
	d->reopen = true;
	pthread_cond_signal(&d->work);
	pthread_mutex_unlock(&d->lock);
}

void delivery_drain(struct delivery *d)
{
	pthread_mutex_lock(&d->lock);
	d->draining = true;
	d->drain_by = timestamp_monotonic() + GRACE_PERIOD;
	wake(d);
	pthread_cond_signal(&d->work);
	pthread_mutex_unlock(&d->lock);
}

static int report_loss(const struct delivery *d, struct record_counts left, struct error *error)
{
	struct buffer what = { 0 };

	counter_add(&d->counters[ALERTS_UNDELIVERED], left.alerts);
	counter_add(&d->counters[EVENTS_UNDELIVERED], left.events);
	counter_add(&d->counters[RECORDS_QUEUED], -d->queued_shown);
	buffer_printf(&what, "%ju alert%s", (uintmax_t)left.alerts, plural(left.alerts));
	if (left.events)
		buffer_printf(&what, " and %ju event%s", (uintmax_t)left.events,
		              plural(left.events));
	error_format(error, "%s %s not delivered to %s: %s", buffer_text(&what),
	             left.alerts == 1 && !left.events ? "was" : "were", d->sink->name,
	             d->failure ? d->why.text : "it did not take them in time");
	buffer_free(&what);
	return -EIO;
}

int delivery_finish(struct delivery *d, struct error *error)
{
	pthread_mutex_lock(&d->lock);
	while (!d->live && d->state == RUNNING && d->has_thread)
		pthread_cond_wait(&d->progress, &d->lock);
	while (d->state == RUNNING && !delivery_is_empty(d) &&
	       delivery_wait(d, &d->progress, d->drain_by))
		continue;
	pthread_mutex_unlock(&d->lock);
	end_threads(d);
	if (d->spool && spool_records(d->spool))
		log_info("%s: its spool keeps %ju record%s for the next start", d->sink->name,
		         (uintmax_t)spool_records(d->spool), plural(spool_records(d->spool)));

	struct record_counts left = { d->queue.held.alerts + d->too_late.alerts,
		                      d->queue.held.events + d->too_late.events };
	if (d->state == READER_LEFT || (d->state != FAILED && !left.alerts && !left.events))
		return 0;
	return report_loss(d, left, error);
}

static bool is_crowded(const struct delivery *d)
{
	if (d->queue.bytes > CROWDED_QUEUE_BYTES || (d->queue.bytes && d->spooler.failure))
		return true;
	if (!d->spool || delivery_is_empty(d))
		return false;
	/*
	 * The last quarter of the spool is kept for inputs that cannot pause, such as live capture.
	 */
	uint64_t cap = spool_capacity(d->spool);
	uint64_t headroom = cap / 4 > SPOOL_HEADROOM ? cap / 4 : SPOOL_HEADROOM;
	return spool_waiting_bytes(d->spool) + d->queue.bytes + headroom > cap;
}

struct delivery_status delivery_status(struct delivery *d)
{
	const struct spooler *w = &d->spooler;

	pthread_mutex_lock(&d->lock);
	uint64_t safe_below = queue_oldest(&d->queue);
	struct delivery_status status = {
		.unsafe_bytes = d->queue.bytes + d->too_late.alerts + d->too_late.events,
		.reader_left = d->state == READER_LEFT,
		.crowded = is_crowded(d),
		.stalled = d->waiting_since &&
		           timestamp_monotonic() - d->waiting_since > STALLED_AFTER,
	};
	if (spooler_has_unsafe(d)) {
		uint64_t waiting = spool_waiting_bytes(d->spool);

		safe_below = spooler_safe_below(d);
		status.unsafe_bytes += waiting < w->unsynced_bytes ? waiting : w->unsynced_bytes;
	}
	status.safe_count = safe_below > w->first ? safe_below - w->first : 0;
	pthread_mutex_unlock(&d->lock);
	return status;
}
