
#include "output/sink/sink_redis.h"

#include <stdlib.h>

#include "base/timestamp.h"
#include "output/sink/shard.h"
#include "output/spool/queue.h"
#include "redis/client.h"

#define TIMEOUT (4 * SECOND)
#define REPLICA_TIMEOUT (2 * SECOND)

static const struct counter_def unheard_def[] = {
	{ "redis_unheard", COUNTER_LOSS, "records published to a channel with no subscriber" },
};

struct redis_sink {
	struct sink sink;
	struct arena arena;
	struct redis_url url;
	struct transport_limits limits;
	struct redis_client *client; /* NULL while not connected */
	struct counter *unheard;
	struct json_parser parser;
};

static void disconnect(struct redis_sink *r)
{
	redis_close(r->client);
	r->client = NULL;
}

static void redis_sink_close(struct sink *sink)
{
	struct redis_sink *r = CONTAINER_OF(sink, struct redis_sink, sink);

	disconnect(r);
	redis_url_close(&r->url);
	json_parser_free(&r->parser);
	arena_free(&r->arena);
	free(r);
}

static int redis_sink_open(struct sink **out, const struct sink_options *options,
                           struct error *error)
{
	struct redis_sink *r = calloc(1, sizeof(*r));

	if (!r)
		return error_no_memory(error);
	r->limits = (struct transport_limits){ TIMEOUT, options->cancel_fd };
	r->unheard = counters_register(options->counters, unheard_def, COUNT_OF(unheard_def));
	int err = r->unheard ? redis_url_parse(&r->url, &r->arena, options->destination, error)
	                     : error_no_memory(error);
	if (!err && (r->url.group.len || r->url.consumer.len))
		err = error_set(error, -EINVAL,
		                "%s: group= and consumer= are for readers, not outputs",
		                r->url.name);
	if (err) {
		redis_sink_close(&r->sink);
		return err;
	}
	r->sink = (struct sink){ .ops = &redis_sink_ops, .name = r->url.name, .terminal_fd = -1 };
	*out = &r->sink;
	return 0;
}

/* One command for the whole batch: Redis takes all of it or none, so a retry keeps the order. */
static int push(struct redis_sink *r, const struct bytes *records, size_t count, size_t *sent,
                struct error *error)
{
	struct bytes words[2 + QUEUE_MAX_BATCH] = { BYTES("RPUSH"), r->url.key };
	int64_t length;

	memcpy(words + 2, records, count * sizeof(*records));
	redis_command(r->client, words, 2 + count);
	int err = redis_reply(r->client, &length, error);
	*sent = err ? 0 : count;
	return err;
}

static void add_to_stream(struct redis_sink *r, struct bytes record)
{
	const struct redis_url *url = &r->url;
	char digits[NUMBER_TEXT_SIZE];
	struct bytes words[8] = {
		BYTES("XADD"),
		url->streams[shard_of(&r->parser, record, url->shard_by, url->shards)]
	};
	size_t n = 2;

	if (url->max_length) {
		words[n++] = BYTES("MAXLEN");
		words[n++] = BYTES("~");
		words[n++] = bytes_from_number(url->max_length, digits);
	}
	words[n++] = BYTES("*");
	words[n++] = BYTES(REDIS_STREAM_FIELD);
	words[n++] = record;
	redis_command(r->client, words, n);
}

static int send_each(struct redis_sink *r, const struct bytes *records, size_t count, size_t *sent,
                     struct error *error)
{
	bool channel = r->url.structure == REDIS_CHANNEL;

	for (size_t i = 0; i < count; i++) {
		const struct bytes publish[] = { BYTES("PUBLISH"), r->url.key, records[i] };

		if (channel)
			redis_command(r->client, publish, COUNT_OF(publish));
		else
			add_to_stream(r, records[i]);
	}
	for (; *sent < count; ++*sent) {
		int64_t subscribers = 0;
		int err = redis_reply(r->client, &subscribers, error);

		if (err)
			return err;
		counter_add(r->unheard, channel && !subscribers);
	}
	return 0;
}

static int await_replicas(struct redis_sink *r, struct error *error)
{
	return r->url.replicas ? redis_wait(r->client, r->url.replicas, REPLICA_TIMEOUT, error) : 0;
}

static int redis_sink_send(struct sink *sink, const struct bytes *records, size_t count,
                           size_t *sent, struct error *error)
{
	struct redis_sink *r = CONTAINER_OF(sink, struct redis_sink, sink);

	*sent = 0;
	if (r->client && redis_hung_up(r->client))
		disconnect(r);
	int err = r->client ? 0 : redis_connect(&r->client, &r->url, r->limits, error);
	/* Wait before writing too, or each retry adds another copy while a replica is missing. */
	if (!err)
		err = await_replicas(r, error);
	if (!err && count)
		err = (r->url.structure == REDIS_LIST ? push : send_each)(r, records, count, sent,
		                                                          error);
	if (!err)
		err = await_replicas(r, error);
	if (err && r->url.replicas)
		*sent = 0;
	if (err == -ETIME)
		return -EAGAIN;
	if (err)
		disconnect(r);
	return err;
}

const struct sink_ops redis_sink_ops = {
	.open = redis_sink_open,
	.send = redis_sink_send,
	.close = redis_sink_close,
};
