/* What a protocol parser implements, and what it may call. dissect.c lists the parsers. */
#ifndef STRAYFLOW_PROTO_PROTOCOL_H
#define STRAYFLOW_PROTO_PROTOCOL_H

#include "proto/conversation.h"

/* A probe says whether data is its protocol's. It must decide within this many bytes. */
#define PROBE_MAX_BYTES 512

enum verdict {
	VERDICT_NO,
	VERDICT_MORE,   /* too few bytes to tell */
	VERDICT_WAIT,   /* the same, and later protocols of the table would claim them */
	VERDICT_CLIENT, /* this protocol, from its client */
	VERDICT_SERVER, /* this protocol, from its server */
};

struct protocol {
	enum transport transport;
	size_t state_size; /* zeroed at the start */
	enum verdict (*probe)(const struct conversation *c, struct bytes data, enum position at);
	/*
	 * Reads the data, and gives conversation_pass() what it puts in no event and in no body.
	 * After protocol_leave(), returns the part that is for the next protocol.
	 */
	struct bytes (*data)(struct conversation *c, enum side side, struct bytes data);
	/* The rest may be NULL. gap() is true if the connection's watchers have missed nothing. */
	bool (*gap)(struct conversation *c, enum side side, size_t length);
	void (*flush)(struct conversation *c, enum side side, bool ended);
	size_t (*held)(const void *state);
	void (*release)(void *state);
};

static inline void protocol_count(const struct conversation *c, enum proto_counter which)
{
	counter_add(&c->shared->counters[which], 1);
}

/*
 * Begins an event with the flow's fields; NULL if the flow makes no events. `label` is the event's
 * network.protocol, and the flow's too if it has none yet.
 */
static inline struct event *protocol_begin(struct conversation *c, const char *label,
                                           enum event_action action, enum side asker,
                                           const struct first_message *message)
{
	if (!c->label)
		c->label = label;
	struct event *e = c->shared->ops->begin(c, action, asker, message);
	if (e)
		event_set_text(e, FIELD_NETWORK_PROTOCOL, bytes_of(label));
	return e;
}

static inline void protocol_emit(struct conversation *c, struct event *e)
{
	c->shared->ops->emit(c, e);
}

/* Once data() returns, the protocol is looked for afresh: at the start of a tunnel, or not. */
static inline void protocol_leave(struct conversation *c, bool tunnel)
{
	c->leaving = true;
	c->started = !tunnel;
	c->unclaimed |= !tunnel;
}

#endif
