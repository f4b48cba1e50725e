/* Holds the flows of one table: makes them, runs their timers, keeps the caps, and ends them. */
#ifndef STRAYFLOW_FLOW_FLOW_STORE_H
#define STRAYFLOW_FLOW_FLOW_STORE_H

#include "flow/tcp.h"
#include "flow/udp.h"

/* Timer queues. Each has one timeout. */
enum flow_queue {
	/* Every flow is in one of these, from its last packet on. */
	QUEUE_CLOSED,
	QUEUE_OPENING,
	QUEUE_UDP,
	QUEUE_ACTIVE,
	QUEUE_IDLE,
	/* And it may be in each of these. */
	QUEUE_UNREPORTED,
	QUEUE_REORDERING,
	QUEUE_ENCRYPTED,
	QUEUE_COUNT
};

/* A flow with the parts of all layers. */
struct flow_entry {
	struct connection connection;
	struct tcp_flow tcp;
	struct udp_flow udp;
	struct timer life;
	struct timer
		holding; /* never expires; gives the flow its place among those that hold memory */
};

struct flow_store {
	struct flow_set set;
	struct connections connections;
	struct tcp_options tcp;
	struct timer_queue queues[QUEUE_COUNT];
	struct timer_queue holding; /* flows that hold memory, the longest first */
	size_t held, max_held;
};

static inline struct flow_entry *flow_entry_of(struct flow *f)
{
	return CONTAINER_OF(f, struct flow_entry, connection.flow);
}

/* `s` is all zeroes, except for its settings. Call flow_store_free() even after a failure. */
int flow_store_init(struct flow_store *s, struct counters *counters, size_t max_flows,
                    size_t max_names);
/* Reports nothing. */
void flow_store_free(struct flow_store *s);

/* Makes room if the store is full. NULL when memory runs out, which is counted. */
struct flow *flow_store_add(struct flow_store *s, const struct flow_key *key, uint64_t netns,
                            unsigned client, struct mark first);
/* Call after each change to a flow: renews its life, and counts the memory that it holds. */
void flow_store_update(struct flow_store *s, struct flow *f, int64_t time);
/* Reports the flow and all that it still holds, and removes it. */
void flow_store_end(struct flow_store *s, struct flow *f);
void flow_store_end_all(struct flow_store *s);
/* Runs the timers that are due. */
void flow_store_expire(struct flow_store *s);
/* Makes flows report and release what they hold, the longest holder first, to keep max_held. */
void flow_store_shed(struct flow_store *s);

#endif
