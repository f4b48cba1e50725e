/* Loads and attaches the eBPF program that follows agents' files, environments and Unix sockets. */
#ifndef STRAYFLOW_KERNEL_AGENT_HOOKS_H
#define STRAYFLOW_KERNEL_AGENT_HOOKS_H

#include "base/error.h"
#include "kernel/bpf/agent_records.h"
#include "kernel/ring.h"

struct agent_hooks;

/* Watches the subtree of a cgroup2 folder, or the whole host if it is NULL. */
int agent_hooks_open(struct agent_hooks **out, const char *cgroup, struct error *error);
void agent_hooks_close(struct agent_hooks *h); /* accepts NULL */

struct kernel_ring *agent_hooks_ring(struct agent_hooks *h);
int agent_hooks_fd(const struct agent_hooks *h); /* readable when many records wait */
uint64_t agent_hooks_lost(const struct agent_hooks *h);
/* Replaces the hints of bpf/agent_files.h. */
int agent_hooks_set_hints(struct agent_hooks *h, const uint64_t *hints, size_t count);

#endif
