#include "output/sink/spooler.h"

#include "base/log.h"

/* Most records are delivered within this time, and those never need a sync. */
#define SYNC_AFTER (200 * MILLISECOND)
#define RETRY_AFTER (100 * MILLISECOND)

uint64_t spooler_safe_below(const struct delivery *d)
{
	const struct spooler *w = &d->spooler;

	return w->synced > w->delivered ? w->synced : w->delivered;
}

bool spooler_has_unsafe(const struct delivery *d)
{
	return d->spool && spool_records(d->spool) && spooler_safe_below(d) < d->spooler.written;
}

static bool has_caught_up(const struct delivery *d)
{
	return !d->queue.bytes && d->spooler.delivered >= d->spooler.failed_sync_below;
}

/*
 * Logs when the disk begins to fail, and when spooling has recovered. A spool that has reached its
 * size limit is not a disk failure: delivery_account() warns of that when a record is dropped.
 */
static void report_disk_state(struct delivery *d, const char *what, int err)
{
	bool is_fault = err && err != -ENOBUFS && err != -EMSGSIZE;

	counter_add(&d->counters[SPOOL_FAILURES], is_fault);
	if (is_fault ? d->spooler.disk_failing
	             : err || !d->spooler.disk_failing || !has_caught_up(d))
		return;
	d->spooler.disk_failing = is_fault;
	pthread_mutex_unlock(&d->lock);
	if (is_fault)
		log_warning("%s: cannot %s its spool %s: %s", d->sink->name, what,
		            spool_path(d->spool), strerror(-err));
	else
		log_info("%s: spooling again", d->sink->name);
	pthread_mutex_lock(&d->lock);
}

/*
 * Whether to drop records because the spool has no room. They can wait in the queue instead as long
 * as the destination accepts records and the queue is at most half full.
 */
static bool must_drop(const struct delivery *d, int err)
{
	return (err == -ENOBUFS || err == -EMSGSIZE || err == -ENOSPC || err == -EDQUOT) &&
	       (d->failure || d->spooler.ending || d->queue.bytes > d->queue.max_bytes / 2);
}

/* Deletes the oldest spool file of the lowest rank, if that is below `rank`. Returns that rank. */
static unsigned shed_below(struct delivery *d, unsigned rank, struct record_counts *lost)
{
	pthread_mutex_unlock(&d->lock);
	unsigned lowest = spool_shed(d->spool, rank, lost);
	pthread_mutex_lock(&d->lock);
	return lowest;
}

/*
 * The spool is at its size limit: deletes a file of records that rank lower than the next one. If
 * there is none, drops the leading records that rank no higher than any in the spool.
 */
static void make_room_at_cap(struct delivery *d, const struct queue_record *records, size_t count,
                             struct record_counts *lost)
{
	unsigned lowest = shed_below(d, records[0].rank, lost);
	size_t n = 0;

	if (lowest < records[0].rank)
		return;
	while (n < count && records[n].rank <= lowest)
		n++;
	record_counts_merge(lost, queue_acknowledge(&d->queue, n));
}

/*
 * The disk is full. Records stay in the queue, unless an alert there outranks the lowest record on
 * disk. Then the lowest ranks are dropped from both. False if nothing was dropped.
 */
static bool make_room_on_disk(struct delivery *d, struct record_counts *lost)
{
	pthread_mutex_unlock(&d->lock);
	unsigned on_disk = spool_lowest_rank(d->spool);
	pthread_mutex_lock(&d->lock);
	queue_unpeek(&d->queue);
	if (on_disk >= queue_highest_alert(&d->queue))
		return false;
	queue_shed_below(&d->queue, on_disk, lost);
	shed_below(d, on_disk + 1, lost);
	return true;
}

static void note_stored(struct delivery *d, const struct queue_record *records, size_t count)
{
	struct spooler *w = &d->spooler;

	for (size_t i = 0; i < count; i++) {
		w->unsynced_bytes += records[i].text.len;
		w->written = records[i].sequence + 1;
	}
	queue_acknowledge(&d->queue, count);
}

/* Moves one batch from the queue to the spool. False if trying again at once would be of no use. */
static bool store_some(struct delivery *d)
{
	struct queue_record records[QUEUE_MAX_BATCH];
	size_t count = queue_peek(&d->queue, records), stored;
	struct record_counts lost = { 0 };

	d->queue_taken = true;
	pthread_mutex_unlock(&d->lock);
	int err = spool_append(d->spool, records, count, &stored);
	pthread_mutex_lock(&d->lock);
	note_stored(d, records, stored);

	bool advanced = !err || must_drop(d, err);
	if (err == -ENOBUFS && advanced)
		make_room_at_cap(d, records + stored, count - stored, &lost);
	else if (err == -EMSGSIZE && advanced) /* or it would block all later ones */
		record_counts_merge(&lost, queue_acknowledge(&d->queue, 1));
	else if (err && advanced)
		advanced = make_room_on_disk(d, &lost);
	queue_unpeek(&d->queue);
	d->queue_taken = false;
	d->spooler.failure = err;
	pthread_cond_signal(&d->work);
	delivery_account(d, lost);
	report_disk_state(d, "write to", err);
	return advanced;
}

static void sync_now(struct delivery *d)
{
	struct spooler *w = &d->spooler;

	pthread_mutex_unlock(&d->lock);
	int err = spool_sync(d->spool);
	pthread_mutex_lock(&d->lock);
	/*
	 * Linux reports a failed write-back only once, so a later sync does not cover these
	 * records.
	 */
	if (err) {
		w->failed_sync_below = w->written;
		report_disk_state(d, "sync", err);
	} else if (w->delivered >= w->failed_sync_below) {
		w->synced = w->written;
		w->unsynced_bytes = 0;
	}
}

static void sync_if_due(struct delivery *d)
{
	struct spooler *w = &d->spooler;

	if (w->sync_due && timestamp_monotonic() >= w->sync_due) {
		w->sync_due = 0;
		if (spooler_has_unsafe(d) && spooler_safe_below(d) < w->sync_goal)
			sync_now(d);
	}
	if (!spooler_has_unsafe(d)) {
		w->unsynced_bytes = 0;
	} else if (!w->sync_due) {
		w->sync_due = timestamp_monotonic() + SYNC_AFTER;
		w->sync_goal = w->written;
	}
}

static void linger(struct delivery *d)
{
	d->spooler.lingering = true;
	delivery_wait(d, &d->spooler.work, timestamp_monotonic() + LINGER);
	d->spooler.lingering = false;
}

/* Just after a batch, waits only briefly, so that adding a record need not wake this thread. */
static void wait_for_records(struct delivery *d, bool had_some, bool stuck)
{
	struct spooler *w = &d->spooler;

	if (stuck)
		delivery_wait(d, &w->work, timestamp_monotonic() + RETRY_AFTER);
	else if (d->queue.bytes ? delivery_may_linger(d) : had_some)
		linger(d);
	else if (!d->queue.bytes && w->sync_due)
		delivery_wait(d, &w->work, w->sync_due);
	else if (!d->queue.bytes)
		pthread_cond_wait(&w->work, &d->lock);
}

void *spooler_run(void *context)
{
	struct delivery *d = context;
	struct record_counts lost = { 0 };

	pthread_mutex_lock(&d->lock);
	while (!d->spooler.ending) {
		bool had_some = d->queue.bytes;
		bool stuck = had_some && (d->queue_taken || !store_some(d));

		sync_if_due(d);
		if (!d->spooler.ending)
			wait_for_records(d, had_some, stuck);
	}
	while (d->queue.bytes && store_some(d))
		continue;
	spool_forget_shed(d->spool, &lost);
	delivery_account(d, lost);
	if (spooler_has_unsafe(d))
		sync_now(d);
	pthread_mutex_unlock(&d->lock);
	return NULL;
}
