/* The plaintext of agents' TLS sessions, from uprobes on libssl. Not thread-safe. */
#ifndef STRAYFLOW_SOURCE_TLS_TLS_PROBES_H
#define STRAYFLOW_SOURCE_TLS_TLS_PROBES_H

#include "event/plaintext.h"
#include "source/process/proc.h"

struct tls_probes_options {
	struct proc *proc; /* must use eBPF, and outlive the probes */
	const char *cgroup;
	bool (*is_agent)(void *context, struct process *process);
	void (*piece)(void *context, const struct plaintext_piece *piece);
	void *context;
	struct counters *counters;
};

struct tls_probes;

/* Needs root. Each new library is later reached through privsep/privsep.h. */
int tls_probes_open(struct tls_probes **out, const struct tls_probes_options *options,
                    struct error *error);
void tls_probes_close(struct tls_probes *t); /* accepts NULL */

/* Readable when a process is about to use a libssl: call tls_probes_find_agents() at once. */
int tls_probes_fd(const struct tls_probes *t);
/* Starts to read the agents that are new. Call it at least every PROC_POLL_MILLISECONDS. */
void tls_probes_find_agents(struct tls_probes *t);
/* The time of the oldest piece of plaintext that waits, or INT64_MAX. It makes no system call. */
int64_t tls_probes_next_time(struct tls_probes *t);
/* As proc_poll(), which it calls for the time of each piece. */
void tls_probes_poll(struct tls_probes *t, int64_t until);

/* Why the process's TLS cannot be read, as a constant; NULL if its TLS libraries are probed. */
const char *tls_probes_unread_cause(struct tls_probes *t, const struct process *process);

#endif
