#include "proto/conversation.h"

#include <errno.h>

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
