#include "proto/conversation.h"

#include <errno.h>
#include <stdlib.h>

#include "base/oom.h"

/* Ciphertext holds so long a run of text about once in 200 KiB. */
#define MIN_TEXT_RUN 12

static const struct counter_def counter_defs[PROTO_COUNTERS] = {
	[PROTO_HTTP_MALFORMED] = { "http_malformed", COUNTER_TOTAL,
	                           "HTTP messages with a bad first line or bad framing" },
	[PROTO_HTTP_INCOMPLETE] = { "http_incomplete", COUNTER_TOTAL,
	                            "HTTP requests reported without the end of their head" },
	[PROTO_HTTP_OVERLONG] = { "http_heads_overlong", COUNTER_LOSS,
	                          "HTTP heads too long to be read whole" },
	[PROTO_HTTP_UNPAIRED] = { "http_pipeline_overflows", COUNTER_TOTAL,
	                          "HTTP requests that could not wait for their response" },
	[PROTO_HTTP_ABANDONED] = { "http_bodies_abandoned", COUNTER_TOTAL,
	                           "HTTP request bodies that gave way to the next request" },
	[PROTO_HTTP2_LOST] = { "http2_lost", COUNTER_LOSS,
	                       "directions of HTTP/2 connections that a gap or a fault made "
	                       "unreadable" },
	[PROTO_DNS_MALFORMED] = { "dns_malformed", COUNTER_TOTAL,
	                          "malformed or incomplete DNS messages" },
	[PROTO_DNS_OVERLONG] = { "dns_messages_overlong", COUNTER_LOSS,
	                         "DNS messages with too many records to be read whole" },
	[PROTO_TLS_MALFORMED] = { "tls_malformed", COUNTER_TOTAL,
	                          "malformed or incomplete ClientHellos" },
	[PROTO_TLS_OVERLONG] = { "tls_hellos_overlong", COUNTER_LOSS,
	                         "ClientHellos too long to be read whole" },
	[PROTO_NO_MEMORY] = { "messages_no_memory", COUNTER_LOSS,
	                      "messages lost for want of memory" },
};

int conversations_init(struct conversations *all, const struct conversation_ops *ops,
                       struct counters *counters)
{
	all->ops = ops;
	all->counters = counters_register(counters, counter_defs, PROTO_COUNTERS);
	return all->counters ? 0 : -ENOMEM;
}

void conversations_free(struct conversations *all)
{
	event_free(&all->event);
	arena_free(&all->arena);
}

void conversation_watch(struct conversation *c, struct event *connection)
{
	struct backlog *backlog = c->backlog;

	c->awaits_watchers = false;
	c->backlog = NULL;
	if (connection) {
		c->watchers[SIDE_CLIENT] = connection->sent;
		c->watchers[SIDE_SERVER] = connection->received;
		connection->sent = connection->received = NULL;
	}
	for (enum side side = SIDE_CLIENT; backlog && side <= SIDE_SERVER; side++) {
		conversation_pass(c, side, buffer_bytes(&backlog->data[side]));
		if (backlog->gap[side])
			conversation_gap(c, side, backlog->gap[side]);
		buffer_free(&backlog->data[side]);
	}
	free(backlog);
}

void conversation_unwatch(struct conversation *c)
{
	body_watcher_close(&c->watchers[SIDE_CLIENT]);
	body_watcher_close(&c->watchers[SIDE_SERVER]);
	conversation_watch(c, NULL);
}

/* The backlog, with room for more bytes. NULL if the watchers are known, or had to be asked for. */
static struct backlog *backlog_for(struct conversation *c, enum side side, size_t more)
{
	if (!c->awaits_watchers)
		return NULL;
	if (!c->backlog)
		c->backlog = oom_check(calloc(1, sizeof(*c->backlog)));
	if (c->backlog && c->backlog->data[side].len + more <= BACKLOG_MAX_BYTES &&
	    buffer_reserve(&c->backlog->data[side], more))
		return c->backlog;
	c->shared->ops->settle(c);
	return NULL;
}

void conversation_pass(struct conversation *c, enum side side, struct bytes data)
{
	if (!data.len)
		return;
	struct backlog *backlog = backlog_for(c, side, data.len);
	if (backlog)
		buffer_add(&backlog->data[side], data);
	else if (c->watchers[side])
		c->watchers[side]->data(c->watchers[side], data);
}

static bool is_text(uint8_t c)
{
	return (c >= ' ' && c <= '~') || c == '\n' || c == '\r' || c == '\t';
}

void conversation_pass_text(struct conversation *c, enum side side, struct bytes data)
{
	if (!c->watchers[side] && !c->awaits_watchers)
		return;
	/* Looks from the far end of the shortest run, so that most bytes are never read. */
	while (data.len >= MIN_TEXT_RUN) {
		size_t start = MIN_TEXT_RUN, end = MIN_TEXT_RUN;

		while (start && is_text(data.p[start - 1]))
			start--;
		while (!start && end < data.len && is_text(data.p[end]))
			end++;
		if (!start)
			conversation_pass(c, side, bytes_first(data, end));
		data = bytes_after(data, start ? start : end);
	}
}

void conversation_gap(struct conversation *c, enum side side, const char *cause)
{
	struct backlog *backlog = backlog_for(c, side, 0);

	if (backlog)
		backlog->gap[side] = cause;
	else
		watcher_gap(c->watchers[side], cause);
}

void conversation_note_encrypted(struct conversation *c)
{
	if (!c->has_encrypted && c->shared->ops->encrypted)
		c->shared->ops->encrypted(c);
	c->has_encrypted = true;
}

size_t conversation_held(const struct conversation *c)
{
	const struct backlog *b = c->backlog;

	return b ? sizeof(*b) + b->data[SIDE_CLIENT].capacity + b->data[SIDE_SERVER].capacity : 0;
}
