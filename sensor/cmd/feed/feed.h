/* What `tail` and `forward` share: the feed's shards read in turn, signals, and outages. */
#ifndef STRAYFLOW_CMD_FEED_FEED_H
#define STRAYFLOW_CMD_FEED_FEED_H

#include "config/config.h"
#include "redis/consumer.h"

/* A run of failures of one peer. Start with the name, the longest pause, and the rest zero. */
struct feed_outage {
	const char *name;
	int64_t max_pause;
	int64_t since, pause, next_warning;
};

struct feed {
	struct arena arena;
	struct redis_url url;
	struct counters *counters;
	int stop_fd; /* readable from SIGTERM or SIGINT on */
	struct feed_outage outage;
	int64_t patience;  /* how long a temporary failure is retried */
	bool outlasts_all; /* permanent failures are retried too */

	struct redis_consumer *shards[REDIS_MAX_SHARDS];
	bool at_end[REDIS_MAX_SHARDS];
	size_t count, turn; /* `turn` gave the last batch */
};

/* Starts from all zeroes. Whatever it returns, call feed_close(). Only wrong usage is -EINVAL. */
int feed_open(struct feed *f, const char *url, struct error *error);
/* Makes the consumers. Sets the options' URL, limits and counters itself. */
int feed_start(struct feed *f, struct redis_consumer_options options, struct error *error);
void feed_close(struct feed *f);

/*
 * Reads the next shard's batch. `at_end` is set if all shards are. `wait` pauses on an idle feed.
 */
int feed_read(struct feed *f, bool wait, struct redis_batch *out, struct error *error);
bool feed_stopping(const struct feed *f);

/*
 * After a failure: warns now and then, and pauses for `at_least` or more. 0 means try again.
 * Otherwise it is -ECANCELED after a signal, or the failure, whose message then names the peer.
 */
int feed_retry(struct feed *f, struct feed_outage *o, int err, int64_t at_least,
               struct error *error);
/* After a success. */
void feed_recovered(struct feed_outage *o);

/* Reports a failure, if it is one. */
enum exit_status feed_exit_status(int err, const struct error *error);

#endif
