#include "redis/client.h"

#include <stdlib.h>

#include "base/timestamp.h"
#include "redis/cluster.h"
#include "redis/sentinel.h"

#define MAX_REDIRECTS 5

/* A command is kept until its reply is taken, since a redirect sends it again. */
struct command {
	size_t start, len; /* in the pipeline */
	int slot;          /* or -1 */
	uint8_t node, redirects;
	bool sent;
	bool asking; /* follows an ASK: ASKING goes first, and has a reply of its own */
	redisReply *reply;
};

struct redis_client {
	const struct redis_url *url;
	struct transport_limits limits;
	struct redis_node *nodes[CLUSTER_MAX_NODES]; /* the first is the one that the URL led to */
	uint8_t node_count;
	size_t server;   /* the index among the URL's servers of the one that led there */
	bool served;     /* a command has succeeded */
	uint8_t *owners; /* a node for each slot; NULL until the first MOVED */
	struct redis_node *sentinel; /* tells of failovers; may be NULL */
	struct buffer pipeline, commands;
	size_t taken, routed; /* commands whose reply was handed out; those that went to a node */
	redisReply *reply;    /* the last, which values point into */
	struct arena values;
};

static size_t command_count(const struct redis_client *c)
{
	return c->commands.len / sizeof(struct command);
}

static struct command *command_at(const struct redis_client *c, size_t at)
{
	return (struct command *)(void *)c->commands.p + at;
}

void redis_close(struct redis_client *c)
{
	if (!c)
		return;
	for (size_t i = c->taken; i < command_count(c); i++)
		freeReplyObject(command_at(c, i)->reply);
	for (size_t i = 0; i < c->node_count; i++)
		redis_node_close(c->nodes[i]);
	redis_node_close(c->sentinel);
	freeReplyObject(c->reply);
	arena_free(&c->values);
	buffer_free(&c->pipeline);
	buffer_free(&c->commands);
	free(c->owners);
	free(c);
}

void redis_command(struct redis_client *c, const struct bytes *words, size_t count)
{
	struct command command = { .start = c->pipeline.len,
		                   .slot = cluster_slot_of(words, count) };

	if (c->owners && command.slot >= 0)
		command.node = c->owners[command.slot];
	redis_format(&c->pipeline, words, count);
	command.len = c->pipeline.len - command.start;
	buffer_add(&c->commands, bytes_make(&command, sizeof(command)));
}

static int no_memory(struct error *error)
{
	return error_set(error, -EAGAIN, "out of memory");
}

static int send_commands(struct redis_client *c, struct error *error)
{
	int err = 0;

	if (c->pipeline.failed || c->commands.failed)
		return no_memory(error);
	if (c->routed == command_count(c))
		return 0;
	/* A master that was replaced takes writes for a while, and then forgets them. */
	if (sentinel_switched(&c->sentinel, c->url))
		return error_set(error, -EAGAIN, "Sentinel has named another master");
	for (; c->routed < command_count(c); c->routed++) {
		struct command *command = command_at(c, c->routed);
		struct buffer *unsent = &c->nodes[command->node]->unsent;

		if (command->sent)
			continue;
		if (command->asking)
			redis_format(unsent, &BYTES("ASKING"), 1);
		buffer_add(unsent, bytes_make(c->pipeline.p + command->start, command->len));
		command->sent = true;
	}
	for (size_t i = 0; !err && i < c->node_count; i++)
		err = redis_node_flush(c->nodes[i], error);
	return err;
}

static int receive(struct redis_client *c, struct command *command, struct error *error)
{
	struct redis_node *node = c->nodes[command->node];

	if (command->reply)
		return 0;
	int err = redis_node_read(node, &command->reply, error);
	if (err || !command->asking)
		return err;
	if (command->reply->type == REDIS_REPLY_ERROR)
		return redis_refusal(command->reply, error);
	freeReplyObject(command->reply);
	command->reply = NULL;
	return redis_node_read(node, &command->reply, error);
}

static int add_node(struct redis_client *c, const struct transport_peer *peer, struct error *error)
{
	const struct redis_url *url = c->url;
	char digits[NUMBER_TEXT_SIZE];
	const struct bytes select[] = { BYTES("SELECT"), bytes_from_number(url->database, digits) };
	struct redis_node *node = NULL;

	if (c->node_count == CLUSTER_MAX_NODES)
		return error_set(error, -EAGAIN, "redirected to over %d nodes", CLUSTER_MAX_NODES);
	int err = redis_node_open(&node, peer, url->user, url->password, c->limits, error);
	if (!err && url->sentinel.len)
		err = sentinel_confirm_master(node, error);
	if (!err && url->database)
		err = redis_node_call(node, select, COUNT_OF(select), NULL, error);
	if (err)
		redis_node_close(node);
	else
		c->nodes[c->node_count++] = node;
	return err;
}

static int add_named_node(struct redis_client *c, const char *role, const struct redis_address *at,
                          struct error *error)
{
	const struct transport_peer peer = { .host = at->host,
		                             .port = at->port,
		                             .tls = c->url->tls };
	int err = add_node(c, &peer, error);

	if (err)
		redis_blame(error, role, &peer);
	return err;
}

static bool is_redirected(const struct redis_client *c, const struct command *command,
                          struct cluster_redirect *to)
{
	return command->redirects < MAX_REDIRECTS && command->reply->type == REDIS_REPLY_ERROR &&
	       cluster_redirect_parse(to, redis_text_of(command->reply),
	                              c->nodes[command->node]->address.host);
}

static int redirect(struct redis_client *c, struct command *command,
                    const struct cluster_redirect *to, struct error *error)
{
	uint8_t node = 0;

	while (node < c->node_count &&
	       (c->nodes[node]->address.port != to->address.port ||
	        strcmp(c->nodes[node]->address.host, to->address.host) != 0))
		node++;
	int err = node < c->node_count ? 0 : add_named_node(c, "the node at", &to->address, error);
	if (err)
		return err;
	if (!c->owners && !(c->owners = calloc(CLUSTER_SLOTS, sizeof(*c->owners))))
		return no_memory(error);
	if (!to->ask)
		c->owners[to->slot] = node;
	freeReplyObject(command->reply);
	command->reply = NULL;
	command->node = node;
	command->redirects++;
	command->sent = false;
	command->asking = to->ask;
	return 0;
}

/* Takes every reply that is due before anything is sent again, so that one key's order holds. */
static int follow_redirects(struct redis_client *c, struct error *error)
{
	int err = 0;

	for (size_t i = c->taken; !err && i < command_count(c); i++) {
		struct command *command = command_at(c, i);
		struct cluster_redirect to;

		err = receive(c, command, error);
		if (!err && is_redirected(c, command, &to))
			err = redirect(c, command, &to, error);
	}
	c->routed = c->taken;
	return err;
}

static int next_reply(struct redis_client *c, redisReply **out, struct error *error)
{
	struct cluster_redirect to;
	int err = send_commands(c, error);

	if (err)
		return err;
	/* A subscriber's message. */
	if (c->taken == command_count(c))
		return redis_node_read(c->nodes[0], out, error);
	struct command *command = command_at(c, c->taken);
	while (!(err = receive(c, command, error)) && is_redirected(c, command, &to))
		if ((err = follow_redirects(c, error)) || (err = send_commands(c, error)))
			break;
	if (err)
		return err;
	*out = command->reply;
	c->nodes[command->node]->unconfirmed = true;
	if (++c->taken == command_count(c)) {
		c->taken = c->routed = 0;
		buffer_clear(&c->commands);
		buffer_clear(&c->pipeline);
	}
	return 0;
}

/* hiredis bounds the depth. False when memory runs out. */
static bool convert(struct arena *arena, const redisReply *reply, struct redis_value *out)
{
	*out = (struct redis_value){ .nil = reply->type == REDIS_REPLY_NIL };
	if (reply->type == REDIS_REPLY_INTEGER)
		out->number = reply->integer;
	else if (reply->str)
		out->text = bytes_make(reply->str, reply->len);
	if (reply->type != REDIS_REPLY_ARRAY || !reply->elements)
		return true;
	struct redis_value *items = arena_array(arena, reply->elements, sizeof(*items));
	out->items = items;
	while (items && out->count < reply->elements &&
	       convert(arena, reply->element[out->count], &items[out->count]))
		out->count++;
	return out->count == reply->elements;
}

/*
 * A server that hangs, is a replica or is cut off from its Cluster still takes connections, so the
 * next one starts with another. A connection that served and then broke says nothing of its server.
 */
static void judge_server(struct redis_client *c, int err)
{
	if (!err)
		*c->url->first_server = 0;
	else if (err == -EAGAIN && (c->reply || !c->served))
		*c->url->first_server = c->server + 1;
	c->served |= !err;
}

int redis_reply_value(struct redis_client *c, struct redis_value *out, struct error *error)
{
	freeReplyObject(c->reply);
	c->reply = NULL;
	arena_reset(&c->values);
	int err = next_reply(c, &c->reply, error);
	if (!err && c->reply->type == REDIS_REPLY_ERROR)
		err = redis_refusal(c->reply, error);
	judge_server(c, err);
	if (err)
		return err;
	return convert(&c->values, c->reply, out) ? 0 : no_memory(error);
}

int redis_reply(struct redis_client *c, int64_t *number, struct error *error)
{
	struct redis_value value = { 0 };
	int err = redis_reply_value(c, &value, error);

	if (!err)
		*number = value.number;
	return err;
}

bool redis_refused_with(const struct redis_client *c, const char *code)
{
	return c->reply && c->reply->type == REDIS_REPLY_ERROR &&
	       bytes_starts(redis_text_of(c->reply), bytes_of(code));
}

int redis_wait(struct redis_client *c, uint32_t replicas, int64_t timeout, struct error *error)
{
	char count[NUMBER_TEXT_SIZE], time[NUMBER_TEXT_SIZE];
	const struct bytes words[] = { BYTES("WAIT"), bytes_from_number(replicas, count),
		                       bytes_from_number(timeout / MILLISECOND, time) };

	for (size_t i = 0; i < c->node_count; i++) {
		redisReply *reply = NULL;

		if (!c->nodes[i]->unconfirmed)
			continue;
		int err = redis_node_call(c->nodes[i], words, COUNT_OF(words), &reply, error);
		/* Reconnecting cures every failure of WAIT but a missing permission. */
		if (err)
			return strstr(error->text, "NOPERM") ? err : -EAGAIN;
		long long have = reply->integer;
		freeReplyObject(reply);
		if (have < replicas)
			return error_set(error, -ETIME, "%lld of %u replicas confirmed the write",
			                 have, replicas);
		c->nodes[i]->unconfirmed = false;
	}
	return 0;
}

static int connect_through(struct redis_client *c, const struct transport_peer *server,
                           struct error *error)
{
	struct redis_address master;

	if (!c->url->sentinel.len) {
		int err = add_node(c, server, error);

		if (err && c->url->server_count > 1)
			redis_blame(error, "the server at", server);
		return err;
	}
	redis_node_close(c->sentinel);
	c->sentinel = NULL;
	int err = sentinel_ask(&c->sentinel, &master, c->url, server, c->limits, error);
	return err ? err : add_named_node(c, "the master at", &master, error);
}

int redis_connect(struct redis_client **out, const struct redis_url *url,
                  struct transport_limits limits, struct error *error)
{
	struct redis_client *c = calloc(1, sizeof(*c));
	int kind = 0;

	if (!c)
		return no_memory(error);
	c->url = url;
	c->limits = limits;
	for (size_t i = 0; i < url->server_count; i++) {
		struct error cause;

		c->server = (*url->first_server + i) % url->server_count;
		int err = connect_through(c, &url->servers[c->server], &cause);
		if (!err) {
			*out = c;
			return 0;
		}
		/* Report a failure that a person must mend, not that another server is down. */
		if (kind != -EPERM)
			kind = error_set(error, err, "%s", cause.text);
	}
	redis_close(c);
	return kind ? kind : error_set(error, -EPERM, "the URL names no server");
}

bool redis_hung_up(struct redis_client *c)
{
	for (size_t i = 0; i < c->node_count; i++)
		if (transport_readable(c->nodes[i]->link))
			return true;
	return sentinel_switched(&c->sentinel, c->url);
}
