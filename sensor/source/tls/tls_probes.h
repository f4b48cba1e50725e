/* The plaintext of agents' TLS sessions, from uprobes on their libraries. Not thread-safe. */
#ifndef STRAYFLOW_SOURCE_TLS_TLS_PROBES_H
#define STRAYFLOW_SOURCE_TLS_TLS_PROBES_H

#include "event/plaintext.h"
#include "source/process/proc.h"

struct tls_probes_options {
	struct proc *proc; /* must use eBPF, and outlive the probes */
	const char *cgroup;
	/* Whether the tracker has no use for what this server sends. */
	bool (*is_outside)(void *context, const struct endpoint *server);
	void (*piece)(void *context, const struct plaintext_piece *piece);
	void *context;
	struct counters *counters;
};

struct tls_probes;

/* After tls_hooks_load(). An error's text says why TLS cannot be read. */
int tls_probes_open(struct tls_probes **out, const struct tls_probes_options *options,
                    struct error *error);
void tls_probes_close(struct tls_probes *t); /* accepts NULL */

/* Probes the processes that are marked as agents' by now, and from then on each new one. */
int tls_probes_start(struct tls_probes *t);

/* Readable when the kernel has a question: call tls_probes_answer(). */
int tls_probes_fd(const struct tls_probes *t);
void tls_probes_answer(struct tls_probes *t);
/* The time of the oldest piece of plaintext that waits, or INT64_MAX. It makes no system call. */
int64_t tls_probes_next_time(struct tls_probes *t);
/* As proc_poll(), which it calls for the time of each piece. */
void tls_probes_poll(struct tls_probes *t, int64_t until);
/* Hands on all that is left. */
void tls_probes_finish(struct tls_probes *t);

/* Why the process's TLS cannot be read, as a constant; NULL if its TLS libraries are probed. */
const char *tls_probes_unread_cause(struct tls_probes *t, const struct process *process);

#endif
