/* The Redis streams that --follow names, which make this daemon a worker of a fleet. */
#include <limits.h>
#include <stdlib.h>

#include "daemon/sources/source_type.h"
#include "fleet/fleet.h"
#include "redis/url.h"

struct fleet_source {
	struct fleet *fleet;
	int timeout;
	bool due; /* it has one turn after each wait */
};

static int check(const struct config *config, struct error *error)
{
	size_t urls = 0;

	for (size_t i = 0; i < config->sensor.follow.count; i++) {
		const char *input = config->sensor.follow.items[i];
		int err = strstr(input, "://") ? fleet_check_url(input, error) : 0;

		if (err)
			return err;
		urls += redis_url_is(input);
	}
	if (urls > 1)
		return error_set(error, -EINVAL,
		                 "a worker follows one Redis URL; start one for each");
	if (urls && !config->sensor.no_capture)
		return error_set(error, -EINVAL, "a worker that follows Redis needs --no-capture");
	return 0;
}

static int open_source(void **out, struct sensor *sensor, struct error *error)
{
	const struct ytree_texts *follow = &sensor->config->sensor.follow;

	for (size_t i = 0; i < follow->count; i++) {
		if (!redis_url_is(follow->items[i]))
			continue;
		struct fleet_source *s = *out = calloc(1, sizeof(*s));
		return s ? fleet_open(&s->fleet, follow->items[i], sensor->pipeline,
		                      sensor->counters, error)
		         : error_no_memory(error);
	}
	return 0;
}

static void commit(void *source)
{
	fleet_finish(((struct fleet_source *)source)->fleet);
}

static void close_source(void *source)
{
	fleet_close(((struct fleet_source *)source)->fleet);
	free(source);
}

static int timeout(void *source)
{
	return ((struct fleet_source *)source)->timeout;
}

static void wake(void *source)
{
	((struct fleet_source *)source)->due = true;
}

/* Each shard keeps a clock of its own, so its entries have no place in the daemon's order. */
static int64_t next_time(void *source)
{
	return ((struct fleet_source *)source)->due ? SOURCE_UNTIMED : SOURCE_IDLE;
}

static int drain_until(void *source, int64_t time, struct error *error)
{
	struct fleet_source *s = source;

	(void)time;
	(void)error;
	s->timeout = fleet_turn(s->fleet, INT_MAX);
	s->due = false;
	return SOURCE_GO_ON;
}

const struct source_type fleet_source = {
	.check = check,
	.open = open_source,
	.commit = commit,
	.close = close_source,
	.ops = { next_time, drain_until, .timeout = timeout, .wake = wake },
};
