/*
 * Ties sockets to processes, through eBPF or, failing that, sock_diag and procfs. Times are
 * those of the wall clock, as libpcap's are. Not thread-safe.
 */
#ifndef STRAYFLOW_SOURCE_PROCESS_PROC_H
#define STRAYFLOW_SOURCE_PROCESS_PROC_H

#include "base/error.h"
#include "source/process/options.h"

/* The kernel batches its wake-ups, so call proc_poll() at least this often. */
#define PROC_POLL_MILLISECONDS 50

struct proc;
struct socket_tuple;

/* Needs root, and reads nothing that a process controls. */
int proc_open(struct proc **out, const struct proc_options *options, struct error *error);
/*
 * Reads the processes that are already running. Call it after proc_open(); it needs no privilege.
 */
int proc_start(struct proc *p, struct error *error);
void proc_close(struct proc *p); /* accepts NULL */

/* PROC_EBPF or PROC_PROCFS. */
enum proc_backend proc_backend(const struct proc *p);
/* Why PROC_AUTO did not get eBPF, for a person; otherwise NULL. */
const char *proc_fallback_reason(const struct proc *p);
/* The table of processes, for other sources whose kernel records name a process. */
struct processes *proc_processes(struct proc *p);
/* Turns `process` events on or off, as when the rules have changed. */
void proc_set_exec_events(struct proc *p, bool wanted);
/* Applies to later imports. After an error the old table stays. */
int proc_set_frameworks(struct proc *p, const struct proc_framework *frameworks, size_t count,
                        struct error *error);

/* These two need PROC_EBPF. New agents and children are still marked if the sensor is killed. */
int proc_pin_marking(struct proc *p);
/*
 * A refusal is reported elsewhere, so the attempt makes no event of its own. It is the connect() of
 * the socket with this cookie, or else the packet, if that has a local port.
 */
void proc_forget_attempt(struct proc *p, uint64_t cookie, const struct socket_tuple *packet,
                         int64_t time);

/* Readable when many records wait: call proc_poll() with the present time. -1 for procfs. */
int proc_fd(const struct proc *p);
/* The time of the oldest record that waits, or INT64_MAX. It makes no system call. */
int64_t proc_next_time(struct proc *p);

/*
 * Hands on, in order, the records whose time is at most `until`, and leaves later ones queued.
 * With nothing to hand on it makes no system call. SOCKET_UNROUTABLE comes 250 ms after its time,
 * so the last call should name a time that far ahead.
 */
void proc_poll(struct proc *p, int64_t until);

/*
 * Finds the watched process that has one end of a flow, and prefers the client's. Unless
 * roles_certain, `client` is only a guess, which the answer may reverse. It calls no callback.
 */
bool proc_lookup(struct proc *p, int64_t now, enum transport transport, uint64_t netns,
                 const struct endpoint *client, const struct endpoint *server, bool roles_certain,
                 struct socket_owner *out);

#endif
