/*
 * The maps of bpf/agent_mark.h, of which a process has one set. They are made before the
 * privileged process starts, so that it holds them too. The sensor gives them to its eBPF objects
 * and then lets go of them: from there on it can neither mark a process nor forge an open.
 */
#ifndef STRAYFLOW_KERNEL_AGENT_MAPS_H
#define STRAYFLOW_KERNEL_AGENT_MAPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "kernel/bpf/agent_records.h"

struct bpf_object;

/* Without them, as when this fails, each object gets maps of its own. */
int agent_maps_create(void);
/* Has the next agent_maps_create() take them over, should the daemon be killed. */
int agent_maps_pin(void);
int agent_maps_last_fd(void); /* the highest of their descriptors, or -1 */
bool agent_maps_hold(int fd); /* whether the descriptor is one of theirs */
void agent_maps_close(void);

/* Loads an object that includes bpf/agent_mark.h, which is left with no descriptor of these maps.
 */
int agent_maps_load(struct bpf_object *object);

/* The rest is for the privileged process. A process that has a mark keeps it. */
int agent_maps_mark(const struct process_key *process, const struct process_key *agent);
/* Those whose import marks a process, given by name_hash_add(). */
int agent_maps_set_packages(const uint64_t *packages, size_t count);
bool agent_maps_is_marked(const struct process_key *process);
void agent_maps_unmark(const struct process_key *process);
/* False unless the process has opened the file for reading, and has belonged to an agent. */
bool agent_maps_find_open(const struct open_key *key, struct open_facts *out);

#endif
