/*
 * Loads the address rules of --enforce block, and writes their policy and quarantine. They are
 * pinned, so they hold until pins_lift(), however the sensor ends.
 */
#ifndef STRAYFLOW_KERNEL_GATE_H
#define STRAYFLOW_KERNEL_GATE_H

#include "base/buffer.h"
#include "base/error.h"
#include "kernel/bpf/gate_records.h"
#include "kernel/ring.h"

/* Start with all zeroes. */
struct gate_policy {
	struct buffer places;   /* of struct gate_place, whose `policy` is left 0 */
	struct buffer patterns; /* of struct gate_pattern */
	bool outside_is_closed;
};

struct gate;

/* Linux has them from 6.7 on. */
bool gate_has_unix_hooks(void);
/* Whether this kernel takes the programs. It attaches nothing. */
int gate_probe(struct error *error);

/* Guards the subtree of a cgroup2 folder, or the whole host if it is NULL. */
int gate_open(struct gate **out, const char *cgroup, const struct gate_policy *policy,
              struct error *error);
void gate_close(struct gate *g); /* accepts NULL */

/* In one step. After an error the old policy stays. */
int gate_set_policy(struct gate *g, const struct gate_policy *policy);

/* Replaces out's content with a struct gate_member for each marked process. */
int gate_list_members(struct gate *g, struct buffer *out);
/* Finds the sockets that agents had before they were marked. */
int gate_find_sockets(struct gate *g);
/* `label` is the caller's, and outlasts a crash. -EEXIST if the agent is in quarantine already. */
int gate_quarantine(struct gate *g, const struct process_key *agent, uint64_t label);
/* Releases the agents whose label is not wanted. */
void gate_release(struct gate *g, bool (*wanted)(void *context, uint64_t label), void *context);

struct kernel_ring *gate_ring(struct gate *g);
int gate_fd(const struct gate *g);
const struct gate_state *gate_counts(const struct gate *g);

#endif
