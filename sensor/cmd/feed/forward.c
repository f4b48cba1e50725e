#include "cmd/feed/forward.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/timestamp.h"
#include "cmd/feed/forward_target.h"
#include "engine/stats.h"
#include "output/format/summary.h"

#define DEFAULT_GROUP "strayflow-forward"
/* Not the host's name: a successor in a new container must find what this one left. */
#define DEFAULT_CONSUMER "forward"
#define DEFAULT_CLAIM_AFTER (60 * SECOND)
#define DRAIN_PATIENCE (30 * SECOND)
#define MAX_TARGET_PAUSE (30 * SECOND)
#define REFUSALS_TOLD 10 /* refusals that are logged in one minute */
#define MAX_ID_SHOWN 80

enum {
	READ,
	DELIVERED,
	DEAD,
	RETRIES,
	COUNTERS
};

static const struct counter_def counter_defs[COUNTERS] = {
	[READ] = { "forward_read", COUNTER_TOTAL, "entries taken from the feed" },
	[DELIVERED] = { "forward_delivered", COUNTER_TOTAL, "documents that the output accepted" },
	[DEAD] = { "forward_dead_letters", COUNTER_LOSS,
	           "refused documents, kept on the dead-letter list" },
	[RETRIES] = { "forward_retries", COUNTER_TOTAL, "tries that the output failed" },
};

struct forward {
	const struct feed_options *options;
	struct feed feed;
	struct forward_target target;
	struct feed_outage outage;
	struct counter *counters;
	int stats_fd;
	sigset_t hangup;
	int64_t quiet_until;
	unsigned refusals_told;

	struct redis_batch batch;
	struct siem_record records[REDIS_CONSUMER_BATCH];
	bool settled[REDIS_CONSUMER_BATCH]; /* acknowledged or set aside */
};

static int open_forward(struct forward *f, const char *url, struct error *error)
{
	const struct feed_options *o = f->options;
	const struct redis_url *source = &f->feed.url;
	int err = feed_open(&f->feed, url, error);

	if (err)
		return err;
	const struct redis_consumer_options options = {
		.group = source->group.len ? (const char *)source->group.p : DEFAULT_GROUP,
		.name = o->consumer            ? o->consumer
		        : source->consumer.len ? (const char *)source->consumer.p
		                               : DEFAULT_CONSUMER,
		.claim_after = o->claim_after ? o->claim_after : DEFAULT_CLAIM_AFTER,
	};

	if (!(f->counters = counters_register(f->feed.counters, counter_defs, COUNTERS)))
		return error_no_memory(error);
	if ((err = feed_start(&f->feed, options, error)) ||
	    (err = forward_target_open(&f->target, o, &f->feed, error)))
		return err;
	if (f->options->stats && (f->stats_fd = stats_open(f->options->stats, error)) < 0)
		return -EIO;
	f->outage = (struct feed_outage){ .name = f->target.name, .max_pause = MAX_TARGET_PAUSE };
	f->feed.patience = o->drain ? DRAIN_PATIENCE : INT64_MAX;
	sigemptyset(&f->hangup);
	sigaddset(&f->hangup, SIGHUP);
	sigprocmask(SIG_BLOCK, &f->hangup, NULL);
	return 0;
}

static void tell_refusal(struct forward *f, const struct siem_record *r)
{
	struct bytes list = redis_consumer_dead_key(f->feed.shards[f->feed.turn]);
	struct bytes id = r->id.len ? bytes_first(r->id, MAX_ID_SHOWN) : BYTES("without an id");
	int64_t now = timestamp_monotonic();

	if (now >= f->quiet_until) {
		f->quiet_until = now + 60 * SECOND;
		f->refusals_told = 0;
	}
	if (f->refusals_told == REFUSALS_TOLD)
		return;
	log_warning("%s: the document %.*s is refused and kept in %.*s: %s%s", f->target.name,
	            BYTES_ARG(id), BYTES_ARG(list), r->reason,
	            ++f->refusals_told == REFUSALS_TOLD ? " (more are only counted, for a minute)"
	                                                : "");
}

/* Acknowledges the accepted records in Redis, and sets the refused ones aside. */
static int settle(struct forward *f, struct error *error)
{
	struct redis_consumer *shard = f->feed.shards[f->feed.turn];
	struct bytes ids[REDIS_CONSUMER_BATCH];
	size_t count = 0;

	for (size_t i = 0; i < f->batch.count; i++)
		if (!f->settled[i] && f->records[i].outcome == SIEM_ACCEPTED)
			ids[count++] = f->batch.ids[i];
	int err = redis_consumer_acknowledge(shard, ids, count, error);

	if (err)
		return err;
	counter_add(&f->counters[DELIVERED], count);
	/* The settings have proved right, so a later failure is no reason to end. */
	f->feed.outlasts_all |= count && !f->options->drain;
	for (size_t i = 0; i < f->batch.count; i++)
		f->settled[i] |= f->records[i].outcome == SIEM_ACCEPTED;
	for (size_t i = 0; i < f->batch.count; i++) {
		if (f->settled[i] || f->records[i].outcome != SIEM_REFUSED)
			continue;
		if ((err = redis_consumer_set_aside(shard, f->batch.ids[i], f->batch.documents[i],
		                                    error)))
			return err;
		f->settled[i] = true;
		counter_add(&f->counters[DEAD], 1);
		tell_refusal(f, &f->records[i]);
	}
	return 0;
}

static int settle_patiently(struct forward *f, struct error *error)
{
	int err;

	while ((err = settle(f, error)))
		if ((err = feed_retry(&f->feed, &f->feed.outage, err, 0, error)))
			return err;
	return 0;
}

static void reopen_if_asked(struct forward *f)
{
	if (sigtimedwait(&f->hangup, NULL, &(struct timespec){ 0 }) == SIGHUP)
		forward_target_reopen(&f->target);
}

static int deliver(struct forward *f, struct error *error)
{
	int err = forward_target_prepare(&f->target, &f->batch, f->records, error);

	counter_add(&f->counters[READ], f->batch.count);
	memset(f->settled, 0, sizeof(f->settled));
	while (!err) {
		struct error why;
		int64_t retry_after;

		reopen_if_asked(f);
		int failed = forward_target_send(&f->target, f->records, f->batch.count,
		                                 &retry_after, &why);

		if ((err = settle_patiently(f, error)) || !failed)
			break;
		if (failed == -EPIPE && f->target.sink && f->target.sink->is_stdout)
			return -ECANCELED;
		counter_add(&f->counters[RETRIES], 1);
		*error = why;
		err = feed_retry(&f->feed, &f->outage, failed, retry_after, error);
	}
	if (!err)
		feed_recovered(&f->outage);
	return err;
}

static int run(struct forward *f, struct error *error)
{
	bool drain = f->options->drain;
	int err = 0;

	log_info("forwarding %s to %s", f->feed.url.name, f->target.name);
	while (!err && !feed_stopping(&f->feed) && !(drain && f->batch.at_end)) {
		reopen_if_asked(f);
		if (!(err = feed_read(&f->feed, !drain, &f->batch, error)) && f->batch.count)
			err = deliver(f, error);
	}
	uint64_t delivered = counter_get(&f->counters[DELIVERED]);

	log_info("forwarded %ju document%s", (uintmax_t)delivered, plural(delivered));
	summary_log_losses(f->feed.counters);
	return err;
}

enum exit_status forward_run(const struct feed_options *options, const char *url)
{
	struct forward *f = calloc(1, sizeof(*f));
	struct error error;

	if (!f)
		return feed_exit_status(error_no_memory(&error), &error);
	f->options = options;
	f->stats_fd = -1;
	int err = open_forward(f, url, &error);
	enum exit_status status = feed_exit_status(err ? err : run(f, &error), &error);

	if (f->stats_fd >= 0) {
		if (stats_write(f->stats_fd, options->stats, f->feed.counters, &error))
			status = feed_exit_status(-EIO, &error);
		close(f->stats_fd);
	}
	forward_target_close(&f->target);
	feed_close(&f->feed);
	free(f);
	return status;
}
