#include "cmd/feed/feed.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/log.h"
#include "base/timestamp.h"

#define TIMEOUT (5 * SECOND)
#define IDLE_WAIT (200 * MILLISECOND)
#define FIRST_PAUSE (100 * MILLISECOND)
#define MAX_REDIS_PAUSE (2 * SECOND)
#define WARN_EVERY (60 * SECOND)

int feed_open(struct feed *f, const char *url, struct error *error)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGINT);
	sigprocmask(SIG_BLOCK, &set, NULL);
	if ((f->stop_fd = signalfd(-1, &set, SFD_CLOEXEC)) < 0)
		return error_set(error, -EIO, "cannot wait for signals: %m");
	if (counters_open(&f->counters))
		return error_no_memory(error);
	int err = redis_url_parse(&f->url, &f->arena, url, error);

	f->outage = (struct feed_outage){ .name = f->url.name, .max_pause = MAX_REDIS_PAUSE };
	return err;
}

int feed_start(struct feed *f, struct redis_consumer_options options, struct error *error)
{
	struct redis_url shard = f->url;

	options.url = &shard;
	options.counters = f->counters;
	/* A consumer must still be able to acknowledge after a signal. */
	options.limits = (struct transport_limits){ TIMEOUT, options.group ? -1 : f->stop_fd };
	do {
		if (f->url.shards)
			shard.key = f->url.streams[f->count];
		int err = redis_consumer_open(&f->shards[f->count], &options, error);

		if (err)
			return err;
	} while (++f->count < f->url.shards);
	return 0;
}

void feed_close(struct feed *f)
{
	for (size_t i = 0; i < f->count; i++)
		redis_consumer_close(f->shards[i]);
	if (f->stop_fd >= 0)
		close(f->stop_fd);
	if (f->counters)
		counters_close(f->counters);
	redis_url_close(&f->url);
	arena_free(&f->arena);
}

/* True if a signal ended the pause. */
static bool pause_for(const struct feed *f, int64_t time)
{
	struct pollfd stop = { .fd = f->stop_fd, .events = POLLIN };

	return poll(&stop, 1, (int)(time / MILLISECOND)) > 0;
}

bool feed_stopping(const struct feed *f)
{
	return pause_for(f, 0);
}

static bool all_at_end(const struct feed *f)
{
	return !memchr(f->at_end, false, f->count);
}

int feed_read(struct feed *f, bool wait, struct redis_batch *out, struct error *error)
{
	f->turn = (f->turn + 1) % f->count;
	/* Waiting for one shard would hold up the others. */
	if (wait && f->count > 1 && !f->turn && all_at_end(f))
		pause_for(f, IDLE_WAIT);
	int err = redis_consumer_read(f->shards[f->turn], wait && f->count == 1 ? IDLE_WAIT : 0,
	                              out, error);

	if (err) {
		*out = (struct redis_batch){ 0 };
		f->at_end[f->turn] = false;
		return feed_retry(f, &f->outage, err, 0, error);
	}
	f->at_end[f->turn] = out->at_end;
	out->at_end = all_at_end(f);
	if (f->count == 1 || out->at_end)
		feed_recovered(&f->outage);
	return 0;
}

int feed_retry(struct feed *f, struct feed_outage *o, int err, int64_t at_least,
               struct error *error)
{
	int64_t now = timestamp_monotonic();

	if (feed_stopping(f))
		return -ECANCELED;
	if (!o->since)
		*o = (struct feed_outage){ o->name, o->max_pause, now, FIRST_PAUSE, now };
	if (err == -EAGAIN ? now - o->since >= f->patience : !f->outlasts_all)
		return error_set(error, -EIO, "%s: %s", o->name, error->text);
	if (now >= o->next_warning) {
		log_warning("%s: %s; trying again", o->name, error->text);
		o->next_warning = now + WARN_EVERY;
	}
	/* Jitter from the clock's last digits keeps many readers from retrying together. */
	int64_t pause = o->pause / 2 + now % MILLISECOND * (o->pause / 2 / MILLISECOND);

	o->pause = o->pause * 2 < o->max_pause ? o->pause * 2 : o->max_pause;
	return pause_for(f, pause > at_least ? pause : at_least + MILLISECOND) ? -ECANCELED : 0;
}

void feed_recovered(struct feed_outage *o)
{
	if (o->since)
		log_info("%s works again", o->name);
	o->since = 0;
}

enum exit_status feed_exit_status(int err, const struct error *error)
{
	if (!err || err == -ECANCELED)
		return EXIT_DONE;
	log_error("%s", error->text);
	return err == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
}
