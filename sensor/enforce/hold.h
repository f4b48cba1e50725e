/*
 * Gives the verdict on each send that the kernel holds. The packet goes through the flow table and
 * the stages like any other, with nothing left waiting for more data. If the policy refuses no
 * event meanwhile, the send is let go. Not thread-safe.
 */
#ifndef STRAYFLOW_ENFORCE_HOLD_H
#define STRAYFLOW_ENFORCE_HOLD_H

#include "enforce/policy.h"
#include "flow/flow_table.h"
#include "kernel/hold_hooks.h"

/* All of it is borrowed. */
struct hold_options {
	struct hold_hooks *hooks;
	struct flow_table *flows;
	struct policy *policy;
	struct counters *counters;
	void *context;
	/* Empty if the process is no agent. It holds until the next call. */
	struct bytes (*agent_of)(void *context, struct process *process);
	/* Whether what an agent answers to a client at this address is searched. */
	bool (*minds_client)(void *context, const struct address *client);
	/* Has the socket's plaintext so far searched, and every finding handed on. */
	void (*settle)(void *context, const struct endpoint *local, const struct endpoint *remote);
};

struct hold;

/* It becomes the policy's stopper. */
int hold_open(struct hold **out, const struct hold_options *options);
void hold_close(struct hold *h); /* accepts NULL */

/* All that agents received before the packet, and its plaintext, must have passed the stages. */
void hold_judge(struct hold *h, const struct held_packet *held);
/* Tells the kernel to go on holding: a busy sensor has not stalled. It is cheap, and accepts NULL.
 */
void hold_show_life(struct hold *h);
/* The same, after each wait. It also resets closed sockets, and brings the counters up to date. */
void hold_tend(struct hold *h);

#endif
