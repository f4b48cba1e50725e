#include "redis/consumer.h"

#include <poll.h>
#include <stdlib.h>

#include "base/timestamp.h"
#include "redis/consumer_parts.h"

#define POLL_INTERVAL (100 * MILLISECOND)

static const struct counter_def counter_defs[CONSUMER_COUNTERS] = {
	[CONSUMER_RECOVERED] = { "feed_recovered", COUNTER_TOTAL,
	                         "entries of the feed that were read before and not acknowledged" },
	[CONSUMER_TRIMMED] = { "feed_trimmed", COUNTER_LOSS,
	                       "stream entries deleted before they were acknowledged" },
	[CONSUMER_GAPS] = { "feed_gaps", COUNTER_LOSS,
	                    "times that a stream was trimmed past the last entry read" },
};

void redis_consumer_close(struct redis_consumer *c)
{
	if (!c)
		return;
	consumer_disconnect(c);
	buffer_free(&c->position);
	buffer_free(&c->claim_cursor);
	buffer_free(&c->mark);
	buffer_free(&c->documents);
	buffer_free(&c->ids);
	arena_free(&c->arena);
	arena_free(&c->names);
	free(c);
}

/* A cluster places a key by what its first braces hold, if they hold anything. */
static struct bytes sibling_key(struct redis_consumer *c, struct bytes suffix, const char *name)
{
	struct bytes key = c->url.key, tag = bytes_after(key, bytes_find(key, '{') + 1);
	size_t end = bytes_find(tag, '}'), braces = !end || end == tag.len;
	const struct bytes parts[] = { bytes_make("{", braces), key, bytes_make("}", braces),
		                       suffix, bytes_of(name) };

	return arena_join(&c->names, parts, COUNT_OF(parts));
}

int redis_consumer_open(struct redis_consumer **out, const struct redis_consumer_options *options,
                        struct error *error)
{
	if (options->group && options->url->structure == REDIS_CHANNEL)
		return error_set(error, -EINVAL,
		                 "a channel keeps nothing, so it cannot be consumed safely; "
		                 "use ?list=KEY or ?stream=KEY");
	struct redis_consumer *c = calloc(1, sizeof(*c));

	if (!c)
		return error_no_memory(error);
	c->options = *options;
	c->url = *options->url;
	if (!options->batch || options->batch > REDIS_CONSUMER_BATCH)
		c->options.batch = REDIS_CONSUMER_BATCH;
	c->page = c->options.batch;
	c->counters = counters_register(options->counters, counter_defs, CONSUMER_COUNTERS);
	c->processing_key = sibling_key(c, BYTES(":processing:"), options->name);
	c->dead_key = sibling_key(c, BYTES(":dead"), NULL);
	if (!c->counters || !c->processing_key.p || !c->dead_key.p) {
		redis_consumer_close(c);
		return error_no_memory(error);
	}
	*out = c;
	return 0;
}

struct bytes redis_consumer_dead_key(const struct redis_consumer *c)
{
	return c->dead_key;
}

static int fill(struct redis_consumer *c, int64_t wait, struct error *error)
{
	bool take = c->options.group;

	if (c->url.structure == REDIS_STREAM)
		return (take ? consumer_take_stream : consumer_peek_stream)(c, wait, error);
	for (int64_t end = timestamp_monotonic() + wait;;) {
		struct pollfd cancel = { .fd = c->options.limits.cancel_fd, .events = POLLIN };
		int err = c->url.structure == REDIS_CHANNEL ? consumer_peek_channel(c, error)
		          : take                            ? consumer_take_list(c, error)
		                                            : consumer_peek_list(c, error);
		int64_t left = end - timestamp_monotonic();

		if (err || c->count || !c->at_end || left < MILLISECOND ||
		    poll(&cancel, 1,
		         (int)((left < POLL_INTERVAL ? left : POLL_INTERVAL) / MILLISECOND)))
			return err;
	}
}

/* Some refusals pass once the consumer reconnects or asks for less, so they are not fatal. */
static int soften(struct redis_consumer *c, int err, struct error *error)
{
	static const char *const passing[] = { "NOGROUP", "BUSYGROUP", "UNBLOCKED" };

	for (size_t i = 0; i < COUNT_OF(passing); i++)
		if (strstr(error->text, passing[i]))
			return -EAGAIN;
	if (strstr(error->text, "WRONGTYPE"))
		return error_set(error, err,
		                 "%s; name a list with ?list=KEY, and a stream with ?stream=KEY",
		                 error->text);
	if (c->page == 1 || !strstr(error->text, "reply exceeds"))
		return err;
	c->page = (c->page + 7) / 8;
	return 0;
}

int redis_consumer_read(struct redis_consumer *c, int64_t wait, struct redis_batch *out,
                        struct error *error)
{
	arena_reset(&c->arena);
	buffer_clear(&c->documents);
	buffer_clear(&c->ids);
	c->count = 0;
	c->at_end = false;
	int err = fill(c, wait, error);

	if (c->documents.failed || c->ids.failed || c->position.failed) {
		consumer_disconnect(c);
		return error_no_memory(error);
	}
	if (err) {
		consumer_disconnect(c);
		c->at_end = false;
		/* What came before the failure is handed on; the next read meets it again. */
		if ((err = soften(c, err, error)) && !c->count)
			return err;
	} else if (c->count) {
		c->page = c->page * 2 < c->options.batch ? c->page * 2 : c->options.batch;
	}
	*out = (struct redis_batch){ (const void *)c->documents.p, (const void *)c->ids.p, c->count,
		                     c->at_end };
	return 0;
}

int redis_consumer_acknowledge(struct redis_consumer *c, const struct bytes *ids, size_t count,
                               struct error *error)
{
	return consumer_acknowledge(c, ids, count, error);
}

int redis_consumer_set_aside(struct redis_consumer *c, struct bytes id, struct bytes document,
                             struct error *error)
{
	return consumer_set_aside(c, id, document, error);
}
