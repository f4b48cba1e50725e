/* Moves a destination's records from memory to its spool, and syncs those that stay there. */
#include "output/sink/delivery_state.h"

#include "base/log.h"

/* Most records are delivered sooner, and then the disk need never see them. */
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
	return !d->queue.bytes && d->spooler.delivered >= d->spooler.doubtful;
}

/* The cap is no fault of the disk's; delivery_account() speaks of that once it costs a record. */
static void note_trouble(struct delivery *d, const char *what, int err)
{
	bool is_fault = err && err != -ENOBUFS && err != -EMSGSIZE;

	counter_add(&d->counters[SPOOL_FAILURES], is_fault);
	if (is_fault ? d->spooler.troubled : err || !d->spooler.troubled || !has_caught_up(d))
		return;
	d->spooler.troubled = is_fault;
	pthread_mutex_unlock(&d->lock);
	if (is_fault)
		log_warning("%s: cannot %s its spool %s: %s", d->sink->name, what,
		            spool_path(d->spool), strerror(-err));
	else
		log_info("%s: spooling again", d->sink->name);
	pthread_mutex_lock(&d->lock);
}

/* While the destination takes records and memory has room, waiting costs none. */
static bool must_give_up(const struct delivery *d, int err)
{
	return (err == -ENOBUFS || err == -EMSGSIZE || err == -ENOSPC || err == -EDQUOT) &&
	       (d->failure || d->spooler.ending || d->queue.bytes > d->queue.max_bytes / 2);
}

/* Sheds a file of a rank below `rank`, if there is one. Returns the lowest rank that it found. */
static unsigned shed_below(struct delivery *d, unsigned rank, struct record_tally *lost)
{
	pthread_mutex_unlock(&d->lock);
	unsigned lowest = spool_shed(d->spool, rank, lost);
	pthread_mutex_lock(&d->lock);
	return lowest;
}

/* At the cap, a record displaces lower ones or is given up. */
static void make_room_at_cap(struct delivery *d, const struct queue_record *records, size_t count,
                             struct record_tally *lost)
{
	unsigned lowest = shed_below(d, records[0].rank, lost);
	size_t n = 0;

	if (lowest < records[0].rank)
		return;
	while (n < count && records[n].rank <= lowest)
		n++;
	tally_merge(lost, queue_acknowledge(&d->queue, n));
}

/*
 * On a full disk, records stay in memory, unless one there is worth more than some on disk. Then
 * the lowest go, wherever they are. False if nothing was given up.
 */
static bool make_room_on_disk(struct delivery *d, struct record_tally *lost)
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

/* False if trying again at once would be of no use. */
static bool store_some(struct delivery *d)
{
	struct queue_record records[SINK_MAX_BATCH];
	size_t count = queue_peek(&d->queue, records), stored;
	struct record_tally lost = { 0 };

	d->queue_taken = true;
	pthread_mutex_unlock(&d->lock);
	int err = spool_append(d->spool, records, count, &stored);
	pthread_mutex_lock(&d->lock);
	note_stored(d, records, stored);

	bool advanced = !err || must_give_up(d, err);
	if (err == -ENOBUFS && advanced)
		make_room_at_cap(d, records + stored, count - stored, &lost);
	else if (err == -EMSGSIZE && advanced) /* all behind it would stay in memory */
		tally_merge(&lost, queue_acknowledge(&d->queue, 1));
	else if (err && advanced)
		advanced = make_room_on_disk(d, &lost);
	queue_unpeek(&d->queue);
	d->queue_taken = false;
	d->spooler.failure = err;
	pthread_cond_signal(&d->work);
	delivery_account(d, lost);
	note_trouble(d, "write to", err);
	return advanced;
}

static void sync_now(struct delivery *d)
{
	struct spooler *w = &d->spooler;

	pthread_mutex_unlock(&d->lock);
	int err = spool_sync(d->spool);
	pthread_mutex_lock(&d->lock);
	/* The kernel reports a lost page once, so a later success says nothing about it. */
	if (err) {
		w->doubtful = w->written;
		note_trouble(d, "sync", err);
	} else if (w->delivered >= w->doubtful) {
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

/* After some records, more are likely. */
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
	struct record_tally lost = { 0 };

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
