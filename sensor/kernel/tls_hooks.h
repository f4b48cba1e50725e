/* Loads the TLS programs, and attaches them to libraries. */
#ifndef STRAYFLOW_KERNEL_TLS_HOOKS_H
#define STRAYFLOW_KERNEL_TLS_HOOKS_H

#include "base/error.h"
#include "kernel/bpf/tls_records.h"
#include "kernel/ring.h"

#define TLS_MAX_LIBRARIES 24
#define TLS_MAX_SITES 11 /* in one library. Each takes a descriptor */
#define TLS_HOST_HOOKS 3

/* A probe on the entry or the return of one function in a library. */
struct tls_uprobe {
	int perf_event; /* its descriptor, borrowed */
	enum tls_function function;
	bool at_return;
};

/* All zeroes is a closed one. */
struct tls_hooks {
	struct bpf_object *object;
	struct bpf_link *links[TLS_HOST_HOOKS];
	int probes[TLS_MAX_LIBRARIES * TLS_MAX_SITES]; /* their links */
	size_t link_count, probe_count;
	struct kernel_ring plaintext, loads;
	int loads_fd, agents_fd;
	struct tls_shared *shared;
};

/* Watches below a cgroup2 folder, or the whole host if NULL. Close it after a failure too. */
int tls_hooks_open(struct tls_hooks *h, const char *cgroup, struct error *error);
void tls_hooks_close(struct tls_hooks *h);

/*
 * Attaches the programs to the uprobes of one library, which probes the library in every
 * process that has or will have it; after a failure, in none. It needs no privilege.
 */
int tls_hooks_probe(struct tls_hooks *h, const struct tls_uprobe *uprobes, size_t count);

/* These three use the kernel's map of agents. Gives an enum tls_mark, or 0 if it is not there. */
unsigned tls_hooks_mark_of(const struct tls_hooks *h, const struct process_key *process);
int tls_hooks_mark(struct tls_hooks *h, const struct process_key *process);
void tls_hooks_unmark(struct tls_hooks *h, const struct process_key *process);

#endif
