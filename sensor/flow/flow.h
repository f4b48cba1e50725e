/* The flow table, and what the files of this folder share. */
#ifndef STRAYFLOW_FLOW_FLOW_H
#define STRAYFLOW_FLOW_FLOW_H

#include "base/timestamp.h"
#include "flow/counters.h"
#include "flow/decode.h"
#include "flow/dns_cache.h"
#include "flow/flow_table.h"
#include "flow/fragments.h"
#include "flow/label.h"
#include "flow/stream.h"
#include "flow/tee.h"
#include "flow/timer.h"

#define END_UNKNOWN 2
#define RECENT_DATAGRAMS 1024
#define RECENT_WAYS 4
#define RECENT_INCOMING 1024

enum queue {
	/* Every flow is in one of these, from its last packet on. */
	QUEUE_CLOSED,
	QUEUE_OPENING,
	QUEUE_UDP,
	QUEUE_ACTIVE,
	QUEUE_IDLE,
	/* And it may be in each of these. */
	QUEUE_UNSETTLED,
	QUEUE_REORDERING, /* something may yet be captured that was sent earlier */
	QUEUE_COUNT
};

enum flow_state {
	FLOW_UNANSWERED,
	FLOW_ESTABLISHED,
	FLOW_REFUSED,
	FLOW_UNROUTABLE
};

/* No padding. The ends are sorted, so both directions have one key. */
struct flow_key {
	struct endpoint ends[2];
	uint16_t transport;
};

/* Arrays of two are by end. The conversation knows which end is the client. */
struct flow {
	struct table_node node;
	struct flow_key key;
	uint8_t state;     /* enum flow_state */
	uint8_t owner_end; /* the end that `process` has, or END_UNKNOWN */
	uint8_t host_end;  /* the end that is this host, by the packets' flags, or END_UNKNOWN */
	bool announced[2]; /* by a notice */
	bool seen[2];      /* has sent a packet */
	bool bare[2];      /* has sent one outside any tunnel */
	bool ended[2];
	bool closed;
	bool settled;           /* the time for the connection event has come */
	bool muted;             /* and it had no owner, where only flows with one are wanted */
	bool is_copy, has_copy; /* by address translation; see nat.h */
	enum attribution attribution;
	uint64_t netns[2];
	int64_t last_time;
	struct timer life;
	struct conversation conversation;
	struct stream streams[2];
	struct timer unsettled, reordering, holding;
	size_t held; /* its share of net.held */
	struct mark first;
	struct process *process;
	char *server_name;
	struct label label;
	struct deferred *deferred; /* see udp.c */
	struct {
		int64_t since; /* 0 unless the source was told; see bypass.c */
		uint64_t netns;
		size_t cost;
	} bypass;
	struct tee_flow tee;
	struct flow_table *net;
};

struct recent_datagram {
	uint64_t digest;
	int64_t time;
};

/* A packet that may yet be forwarded. */
struct incoming {
	uint64_t digest;
	int64_t time;
	uintptr_t flow; /* only to be compared: it may have ended */
	uint32_t interface;
	struct flow_key key;
	uint8_t end, hops_left;
	bool copied;
};

struct flow_table {
	struct flow_table_options options;
	struct counter *counters;
	struct table flows;
	struct timer_queue queues[QUEUE_COUNT];
	struct timer_queue holding; /* flows that hold memory, the longest first */
	size_t held;
	int64_t now;      /* the input's time */
	int64_t clock;    /* the same, less the steps back: for timers */
	int64_t next_run; /* of the timers */
	struct conversations conversations;
	struct fragments fragments;
	struct names names;
	struct labeller *labeller;
	flow_table_bypass_fn *bypass;
	void *bypass_context;
	struct event event;
	struct tee tee;
	struct recent_datagram recent[RECENT_DATAGRAMS];
	struct incoming incoming[RECENT_INCOMING];
	bool sockets_announced;
};

/* A packet on its way through the flow layer. */
struct arrival {
	const struct packet *packet;
	struct decoded decoded;
	struct flow_key key;
	uint64_t hash;
	unsigned end; /* the sender */
};

static inline void net_count(const struct flow_table *n, enum net_counter which)
{
	counter_add(&n->counters[which], 1);
}

static inline unsigned flow_client(const struct flow *f)
{
	return f->conversation.client;
}

static inline struct mark arrival_mark(const struct arrival *a)
{
	return (struct mark){ a->packet->time, a->packet->origin };
}

/* Returns the end that `from` is. */
unsigned flow_key_make(struct flow_key *key, enum transport transport, const struct endpoint *from,
                       const struct endpoint *to);
uint64_t flow_key_hash(const struct flow_table *n, const struct flow_key *key);
/* Whether both ends are known to lie in one network namespace. */
bool flow_key_is_local(const struct flow_key *key);

/* The flows with a key, in any namespace, the newest first. Start with `after` NULL. */
struct flow *flow_next(const struct flow_table *n, const struct flow_key *key, uint64_t hash,
                       const struct flow *after);
/* Makes room if the table is full. NULL when memory runs out, which is counted. */
struct flow *flow_new(struct flow_table *n, const struct flow_key *key, uint64_t netns,
                      unsigned client, struct mark first);
/* Call after each change: renews the flow's life, and counts the memory that it holds. */
void flow_update(struct flow *f, int64_t time);
/* Reports all that the flow still holds, and releases it. The flow lives on. */
void flow_drain(struct flow *f);
/* Drains and settles the flow, and removes it. */
void flow_end(struct flow *f);
/* Runs the timers that are due. */
void flows_expire(struct flow_table *n);
/* Drains flows, the longest holder first, until the memory that they hold is within its cap. */
void flows_shed(struct flow_table *n);
/* Removes all flows, and reports nothing. */
void flows_free(struct flow_table *n);

#endif
