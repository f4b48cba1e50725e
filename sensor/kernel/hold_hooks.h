/*
 * The eBPF programs that keep agents' TCP segments and datagrams from leaving until they are
 * cleared. They end with this process, and hold nothing while it gives no sign of life. Not
 * thread-safe.
 */
#ifndef STRAYFLOW_KERNEL_HOLD_HOOKS_H
#define STRAYFLOW_KERNEL_HOLD_HOOKS_H

#include "base/error.h"
#include "event/packet.h"
#include "kernel/bpf/hold_records.h"

/* It holds until hold_hooks_consume(). Its times are on the wall clock. */
struct held_packet {
	const struct hold_record *record;
	struct packet packet;
	int64_t received_at; /* when an agent had last received something */
	bool in_own_namespace;
};

struct hold_hooks;

/* `cgroup` is a cgroup2 folder, or NULL for the whole host. Only this needs privileges. */
int hold_hooks_open(struct hold_hooks **out, const char *cgroup, struct error *error);
void hold_hooks_close(struct hold_hooks *h); /* accepts NULL */

int hold_hooks_fd(const struct hold_hooks *h); /* readable while a packet waits */
/* The oldest packet that waits. Neither makes a system call. */
bool hold_hooks_peek(struct hold_hooks *h, struct held_packet *out);
void hold_hooks_consume(struct hold_hooks *h);

/* Call it many times a second. It returns the kernel's counts. */
struct hold_shared hold_hooks_show_life(struct hold_hooks *h);
/* Lets a segment leave when TCP next tries, and all before it. */
int hold_hooks_clear(struct hold_hooks *h, const struct hold_record *r, uint32_t flags);
/*
 * Keeps what was not cleared on an agent's TCP socket from ever leaving. Returns whether it is sure
 * that nothing has left unjudged since that time.
 */
bool hold_hooks_refuse(struct hold_hooks *h, const struct hold_ends *ends, int64_t since);
bool hold_hooks_is_refused(const struct hold_hooks *h, const struct hold_ends *ends);
/*
 * Resets the refused sockets of this network namespace, even closed ones, which would otherwise
 * send their queue once the programs are gone. Before Linux 6.5 it does nothing.
 */
void hold_hooks_reset_refused(struct hold_hooks *h);

#endif
