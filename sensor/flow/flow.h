/*
 * What every layer of the flow table knows of a flow, and the index that finds flows by their
 * addresses. Each layer keeps the rest in a struct of its own.
 */
#ifndef STRAYFLOW_FLOW_FLOW_H
#define STRAYFLOW_FLOW_FLOW_H

#include "base/table.h"
#include "flow/counters.h"
#include "flow/decode.h"
#include "flow/timer.h"
#include "proto/conversation.h"

/* A flow's two ends are numbered 0 and 1, in the order of its key. */
#define END_UNKNOWN 2

enum flow_state {
	FLOW_UNANSWERED,
	FLOW_ESTABLISHED,
	FLOW_REFUSED,
	FLOW_UNROUTABLE
};

/* Has no padding, so it can be hashed. The ends are sorted, so both directions have one key. */
struct flow_key {
	struct endpoint ends[2];
	uint16_t transport;
};

/* All flows of one table. */
struct flow_set {
	struct table index;
	struct counter *counters; /* by enum flow_counter */
	int64_t now;              /* the input's time */
	int64_t clock;            /* the same, but it never goes back: for timers */
	int64_t dropped_at;       /* when the capture was last found to have dropped packets */
	struct timer_queue *reordering;
};

/* Arrays of two are indexed by end. The conversation knows which end is the client. */
struct flow {
	struct table_node node;
	struct flow_key key;
	uint8_t state;     /* enum flow_state */
	bool announced[2]; /* a socket event has told of this end's socket */
	bool seen[2];      /* this end has sent a packet */
	bool closed;
	bool reported;     /* the connection event has been made, or suppressed */
	bool suppressed;   /* makes no events: it lacks a required owner, or is a NAT copy */
	bool is_nat_copy;  /* shows another flow's packets under translated addresses */
	bool has_nat_copy; /* another flow shows this one's */
	uint64_t netns[2];
	struct mark first;
	int64_t last_time;
	size_t held;             /* bytes of unfinished data, as last counted */
	struct timer reordering; /* runs while a packet that was sent earlier may yet be captured */
	struct flow_set *set;
	struct conversation conversation;
};

/* A decoded packet, with the key of its flow. */
struct flow_packet {
	const struct packet *packet;
	struct decoded decoded;
	struct flow_key key;
	uint64_t hash; /* of the key */
	unsigned end;  /* the sender */
};

static inline void flow_count(const struct flow_set *set, enum flow_counter which)
{
	counter_add(&set->counters[which], 1);
}

static inline unsigned flow_client(const struct flow *f)
{
	return f->conversation.client;
}

static inline bool flow_has_packets(const struct flow *f)
{
	return f->seen[0] || f->seen[1];
}

static inline void flow_await_reordering(struct flow *f)
{
	timer_start(&f->reordering, f->set->reordering, f->set->clock);
}

static inline struct mark flow_packet_mark(const struct flow_packet *p)
{
	return (struct mark){ p->packet->time, p->packet->origin };
}

/* Returns the end that `from` is. */
unsigned flow_key_make(struct flow_key *key, enum transport transport, const struct endpoint *from,
                       const struct endpoint *to);
uint64_t flow_key_hash(const struct flow_set *set, const struct flow_key *key);
/* Whether both ends are known to lie in one network namespace. */
bool flow_key_is_local(const struct flow_key *key);

/* The flows with a key, in any namespace, the newest first. Start with `after` NULL. */
struct flow *flow_next(const struct flow_set *set, const struct flow_key *key, uint64_t hash,
                       const struct flow *after);

#endif
