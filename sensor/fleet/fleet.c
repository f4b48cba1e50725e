#include "fleet/fleet.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/log.h"
#include "fleet/fleet_link.h"
#include "fleet/fleet_rules.h"
#include "fleet/fleet_shard.h"
#include "output/sink/output.h"

#define DEFAULT_LEASE (10 * SECOND)
#define POLL_EVERY (100 * MILLISECOND)
#define HEARTBEAT_EVERY (250 * MILLISECOND)
#define RETRY_AFTER (500 * MILLISECOND)
#define CROWDED_WAIT (20 * MILLISECOND)
#define REPLY_WAIT (2 * MILLISECOND)
#define LAST_WAIT (2 * SECOND)
#define ROUND_ENTRIES 2048
#define STEP_ENTRIES 256

static const struct counter_def counter_defs[FLEET_COUNTER_COUNT] = {
	[FLEET_ENTRIES] = { "fleet_entries", COUNTER_TOTAL, "stream entries read" },
	[FLEET_RECALLED] = { "fleet_recalled", COUNTER_TOTAL,
	                     "entries read again to rebuild a shard's correlations" },
	[FLEET_DUPLICATES] = { "fleet_duplicates", COUNTER_TOTAL,
	                       "entries skipped as sent twice, or as the workers' own" },
	[FLEET_RETIMED] = { "fleet_retimed", COUNTER_TOTAL,
	                    "entries whose time was far from that of their arrival" },
	[FLEET_UNREADABLE] = { "fleet_unreadable", COUNTER_LOSS,
	                       "entries that held no ECS document of a sensor" },
	[FLEET_GAPS] = { "fleet_gaps", COUNTER_LOSS,
	                 "times that a stream was trimmed past the last entry read" },
	[FLEET_MATCHING_LOSSES] = { "fleet_matching_losses", COUNTER_LOSS,
	                            "events, groups and searches given up at a shard's limits" },
	[FLEET_LEASES_LOST] = { "fleet_leases_lost", COUNTER_TOTAL, "leases that ran out" },
	[FLEET_CONNECTED] = { "fleet_connected", COUNTER_GAUGE,
	                      "1 while the fleet's Redis answers" },
	[FLEET_WORKERS] = { "fleet_workers", COUNTER_GAUGE, "workers in the group" },
	[FLEET_SHARDS] = { "fleet_shards", COUNTER_GAUGE, "shards that this worker holds" },
	[FLEET_LAG] = { "fleet_lag_seconds", COUNTER_GAUGE,
	                "seconds by which the slowest shard is behind" },
	[FLEET_STATE_BYTES] = { "fleet_state_bytes", COUNTER_GAUGE,
	                        "bytes of the shards' correlation state" },
};

struct fleet {
	struct pipeline *pipeline;
	struct arena arena;
	struct redis_url url;
	char worker[HOST_NAME_MAX + sizeof(":0123456789abcdef")];
	struct fleet_link *link;
	struct fleet_shared shared;

	struct lease_round round;
	struct lease_step steps[REDIS_MAX_SHARDS];
	struct buffer notes[REDIS_MAX_SHARDS]; /* copies, since a reload closes shards */
	bool exchanging, failing, crowded, more_shards_reported;
	int64_t started, next_round, next_heartbeat, last_balanced;
	uint64_t mark; /* output_mark() when the shards were last marked */

	struct fleet_shard *shards[REDIS_MAX_SHARDS]; /* NULL for those not held */
	bool wanted_back[REDIS_MAX_SHARDS];           /* leased, but closed by a reload */
	size_t count, held, share;
	size_t sweep; /* the next shard to try for */
};

static void drop_shard(struct fleet *f, size_t i)
{
	f->held -= f->shards[i] != NULL;
	fleet_shard_close(f->shards[i]);
	f->shards[i] = NULL;
}

/* After a reload each shard is taken anew, so that the new rules also see the recent entries. */
static void use_rules(void *context, const struct rulebase *rules)
{
	struct fleet *f = context;

	for (size_t i = 0; i < f->count; i++) {
		f->wanted_back[i] |= f->shards[i] != NULL;
		drop_shard(f, i);
	}
	f->shared.rules = rules;
	int64_t span = fleet_rules_span(rules);
	f->shared.window = span ? span + FLEET_MAX_DELAY : 0;
	fleet_rules_check(rules, &f->url);
}

static void plan_held(struct fleet *f, size_t i)
{
	struct lease_step *step = &f->steps[i];

	fleet_shard_plan(f->shards[i], step);
	buffer_clear(&f->notes[i]);
	if (step->commit)
		buffer_add(&f->notes[i],
		           bytes_make(step->notes, step->note_count * sizeof(*step->notes)));
	step->notes = (const void *)f->notes[i].p;
	step->commit &= !f->notes[i].failed;
}

static void plan_takes(struct fleet *f)
{
	size_t coming = f->held;

	for (size_t i = 0; i < f->count; i++) {
		if (!f->wanted_back[i])
			continue;
		f->steps[i].action = LEASE_TAKE;
		coming++;
	}
	for (; f->sweep < f->count && coming < f->share; f->sweep++) {
		if (f->steps[f->sweep].action != LEASE_SKIP)
			continue;
		f->steps[f->sweep].action = LEASE_TAKE;
		coming++;
	}
}

static void each_shard(struct fleet *f, void (*call)(struct fleet_shard *s))
{
	for (size_t i = 0; i < f->count; i++)
		if (f->shards[i])
			call(f->shards[i]);
}

static void advance_checkpoints(struct fleet *f)
{
	struct output *output = pipeline_output(f->pipeline);

	if (!output_is_safe(output, f->mark))
		return;
	each_shard(f, fleet_shard_mark_safe);
	each_shard(f, fleet_shard_mark);
	f->mark = output_mark(output);
	if (output_is_safe(output, f->mark))
		each_shard(f, fleet_shard_mark_safe);
}

static void plan(struct fleet *f, int64_t now)
{
	if (f->held <= f->share)
		f->last_balanced = now;
	advance_checkpoints(f);
	f->crowded = output_crowded(pipeline_output(f->pipeline));
	/*
	 * A surplus shard is released once its alerts are safe, or at the latest after one lease
	 * period. That may repeat alerts, but does not stall the shard.
	 */
	bool overdue = now - f->last_balanced > f->round.lease;
	size_t kept = 0;

	for (size_t i = 0; i < f->count; i++) {
		f->steps[i] = (struct lease_step){ 0 };
		if (!f->shards[i])
			continue;
		plan_held(f, i);
		if (++kept > f->share)
			f->steps[i].action = overdue || fleet_shard_is_safe(f->shards[i])
			                             ? LEASE_RELEASE
			                             : LEASE_HOLD;
		else if (f->crowded && f->steps[i].action == LEASE_READ)
			f->steps[i].action = LEASE_HOLD;
	}
	f->round.heartbeat = now >= f->next_heartbeat ? HEARTBEAT_SEND : HEARTBEAT_SKIP;
	f->round.workers = 0;
	f->round.window = f->shared.window;
	f->round.batch =
		f->held * STEP_ENTRIES > ROUND_ENTRIES ? ROUND_ENTRIES / f->held : STEP_ENTRIES;
	plan_takes(f);
}

/* True if more entries may be waiting in the shard. */
static bool take_step(struct fleet *f, size_t i)
{
	const struct lease_step *step = &f->steps[i];

	if (step->action == LEASE_TAKE) {
		f->wanted_back[i] = false;
		if (!step->held ||
		    fleet_shard_open(&f->shards[i], &f->shared, f->url.streams[i], step))
			return false;
		f->held++;
		return true;
	}
	if (step->held)
		return f->shards[i] && fleet_shard_take(f->shards[i], step);
	counter_add(&f->shared.counters[FLEET_LEASES_LOST], step->action != LEASE_RELEASE);
	f->wanted_back[i] = false;
	drop_shard(f, i);
	return false;
}

static void rebalance(struct fleet *f, int64_t now)
{
	const struct lease_round *r = &f->round;

	f->share = f->count / r->workers + (r->rank < f->count % r->workers);
	f->next_heartbeat = now + HEARTBEAT_EVERY;
	if (f->sweep == f->count || f->held >= f->share)
		f->sweep = 0;
	counter_set(&f->shared.counters[FLEET_WORKERS], r->workers);
	if (r->more_shards && !f->more_shards_reported)
		log_warning(
			"%s: there is also a stream %.*s:{%u}, which no worker of this URL reads; "
			"give sensors and workers the same shards=",
			f->url.name, BYTES_ARG(f->url.key), f->url.shards);
	f->more_shards_reported |= r->more_shards;
}

static void report(struct fleet *f, const char *failure)
{
	struct counter *counters = f->shared.counters;
	uint64_t bytes = 0;
	int64_t lag = 0;

	if (failure && !f->failing)
		log_warning("cannot read %s: %s; trying again", f->url.name, failure);
	else if (!failure && f->failing)
		log_info("reading %s again", f->url.name);
	f->failing = failure;
	for (size_t i = 0; i < f->count; i++) {
		if (!f->shards[i])
			continue;
		bytes += fleet_shard_bytes(f->shards[i]);
		if (fleet_shard_lag(f->shards[i]) > lag)
			lag = fleet_shard_lag(f->shards[i]);
	}
	counter_set(&counters[FLEET_CONNECTED], !failure);
	counter_set(&counters[FLEET_SHARDS], f->held);
	counter_set(&counters[FLEET_LAG], (uint64_t)(lag / SECOND));
	counter_set(&counters[FLEET_STATE_BYTES], bytes);
}

static void take_round(struct fleet *f, const char *failure)
{
	bool more = false;

	for (size_t i = 0; i < f->count; i++)
		more |= f->steps[i].done && take_step(f, i);
	output_flush(pipeline_output(f->pipeline));
	int64_t now = timestamp_monotonic();
	if (f->round.workers)
		rebalance(f, now);
	report(f, failure);
	more |= f->held < f->share && f->sweep < f->count;
	f->next_round = now + (failure      ? RETRY_AFTER
	                       : more       ? 0
	                       : f->crowded ? CROWDED_WAIT
	                                    : POLL_EVERY);
}

int fleet_turn(struct fleet *f, int limit)
{
	const char *failure;

	if (!f)
		return limit;
	int64_t now = timestamp_monotonic();
	if (!f->exchanging && now >= f->next_round) {
		plan(f, now);
		fleet_link_start(f->link);
		f->exchanging = true;
		f->started = now;
	}
	/* Poll without a pause while the exchange is young, and every POLL_EVERY after that. */
	bool prompt = now - f->started < POLL_EVERY;
	if (f->exchanging && fleet_link_wait(f->link, prompt ? REPLY_WAIT : 0, &failure)) {
		f->exchanging = false;
		take_round(f, failure);
	}
	int64_t left = !f->exchanging ? f->next_round - timestamp_monotonic()
	               : prompt       ? 0
	                              : POLL_EVERY;
	left = left > 0 ? (left + MILLISECOND - 1) / MILLISECOND : 0;
	return left < limit ? (int)left : limit;
}

void fleet_finish(struct fleet *f)
{
	const char *failure = NULL;

	if (!f || f->failing || (f->exchanging && !fleet_link_wait(f->link, LAST_WAIT, &failure)))
		return;
	advance_checkpoints(f);
	/*
	 * Entries from the last exchange stay pending in Redis. Releasing a lease that another
	 * worker holds does nothing, so all are released.
	 */
	for (size_t i = 0; i < f->count; i++) {
		f->steps[i] = (struct lease_step){ 0 };
		if (f->shards[i])
			plan_held(f, i);
		f->steps[i].action = LEASE_RELEASE;
	}
	f->round.heartbeat = HEARTBEAT_LEAVE;
	fleet_link_start(f->link);
	if (!fleet_link_wait(f->link, LAST_WAIT, &failure) || failure)
		log_warning("cannot hand on the shards of %s: %s; their leases will run out",
		            f->url.name, failure ? failure : "the server does not answer");
}

static int check_url(const struct redis_url *url, struct error *error)
{
	if (url->structure != REDIS_STREAM || !url->group.len)
		return error_set(error, -EINVAL,
		                 "%s: a worker follows streams, as one of a group; write "
		                 "?stream=KEY&shards=N&group=NAME",
		                 url->name);
	if (url->max_length || url->replicas)
		return error_set(error, -EINVAL,
		                 "%s: maxlen= and replicas= are for the sensors' URL", url->name);
	return 0;
}

int fleet_check_url(const char *text, struct error *error)
{
	struct arena arena = { 0 };
	struct redis_url url = { 0 };
	int err = redis_url_parse(&url, &arena, text, error);

	if (!err)
		err = check_url(&url, error);
	redis_url_close(&url);
	arena_free(&arena);
	return err;
}

/* The name has a random part, since the process before a restart may still hold leases. */
static int name_worker(struct fleet *f, struct error *error)
{
	char host[HOST_NAME_MAX + 1] = "";
	struct hash_key random;

	if (hash_key_random(&random))
		return error_set(error, -EIO, "cannot get random bytes: %m");
	gethostname(host, sizeof(host) - 1);
	struct bytes name = f->url.consumer.len ? f->url.consumer : bytes_of(host);
	name = bytes_first(name, HOST_NAME_MAX);
	snprintf(f->worker, sizeof(f->worker), "%.*s:%016jx", BYTES_ARG(name),
	         (uintmax_t)random.k0);
	return 0;
}

int fleet_open(struct fleet **out, const char *url, struct pipeline *pipeline,
               struct counters *counters, struct error *error)
{
	struct counter *own = counters_register(counters, counter_defs, COUNT_OF(counter_defs));
	struct fleet *f = own ? calloc(1, sizeof(*f)) : NULL;
	int err;

	if (!f)
		return error_no_memory(error);
	if ((err = redis_url_parse(&f->url, &f->arena, url, error)) ||
	    (err = check_url(&f->url, error)) || (err = name_worker(f, error)) ||
	    (err = fleet_link_open(&f->link, &f->round, error))) {
		fleet_close(f);
		return err;
	}
	f->pipeline = pipeline;
	f->count = f->url.shards ? f->url.shards : 1;
	f->round = (struct lease_round){ .url = &f->url,
		                         .worker = f->worker,
		                         .lease = f->url.lease ? f->url.lease : DEFAULT_LEASE,
		                         .steps = f->steps,
		                         .step_count = f->count };
	f->shared.url = &f->url;
	f->shared.counters = own;
	f->shared.alerts = alerting_unthrottled_sink(pipeline_alerting(pipeline));
	pipeline_lend_rules(pipeline, use_rules, f);
	*out = f;
	return 0;
}

void fleet_close(struct fleet *f)
{
	if (!f)
		return;
	fleet_link_close(f->link);
	for (size_t i = 0; i < f->count; i++) {
		drop_shard(f, i);
		buffer_free(&f->notes[i]);
	}
	fleet_entry_free(&f->shared.entry);
	arena_free(&f->round.arena);
	redis_url_close(&f->url);
	arena_free(&f->arena);
	free(f);
}
