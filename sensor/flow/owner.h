/*
 * Which process a flow belongs to, and whether the flow is inbound or outbound. The owner is fixed
 * once an event has named it.
 */
#ifndef STRAYFLOW_FLOW_OWNER_H
#define STRAYFLOW_FLOW_OWNER_H

#include "flow/flow.h"
#include "flow/hooks.h"

struct owner_options {
	flow_table_lookup_fn *lookup; /* may be NULL */
	void *lookup_context;
	struct process *assumed; /* stands for each owner that is not known; may be NULL */
};

/* One flow's. Start with OWNER_UNKNOWN. */
struct owner {
	struct process *process;  /* or NULL */
	struct process *listener; /* that accepted the flow, if a socket event told of it */
	enum attribution attribution;
	uint8_t end;      /* the end that `process` has, or END_UNKNOWN */
	uint8_t host_end; /* the end that is this host, by the packets' direction, or END_UNKNOWN */
};

#define OWNER_UNKNOWN ((struct owner){ .end = END_UNKNOWN, .host_end = END_UNKNOWN })

/* Offers a process, or NULL, that has one end. A client's process replaces a listener's. */
void owner_offer(struct owner *o, const struct flow *f, struct process *process,
                 enum attribution attribution, unsigned end);
/* Uses a packet's direction and the process in its comments. Call it before f->seen is set. */
void owner_from_packet(struct owner *o, const struct flow *f, const struct flow_packet *p);
/* Asks the look-up callback, if the flow has no owner. The answer may swap client and server. */
void owner_look_up(struct owner *o, struct flow *f, const struct owner_options *options);
/* Whether a UDP datagram comes from a later socket that reuses the flow's ports. */
bool owner_has_changed(const struct owner *o, const struct flow *f, const struct flow_packet *p,
                       const struct owner_options *options);
bool owner_is(const struct owner *o, const struct process *process);
enum direction owner_direction(const struct owner *o, const struct flow *f,
                               const struct owner_options *options);
void owner_release(struct owner *o);

#endif
