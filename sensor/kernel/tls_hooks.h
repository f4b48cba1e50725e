/* Loads the TLS programs, and attaches them to libraries. */
#ifndef STRAYFLOW_KERNEL_TLS_HOOKS_H
#define STRAYFLOW_KERNEL_TLS_HOOKS_H

#include "base/error.h"
#include "kernel/bpf/tls_records.h"
#include "kernel/ring.h"
#include "source/tls/inspect_libssl.h"

#define TLS_MAX_LIBRARIES 24
#define TLS_MAX_SITES 11 /* in one library. Each takes a descriptor */
#define TLS_HOST_HOOKS 3

/* Where one library is to be probed, and for what. */
struct tls_plan {
	struct libssl_site sites[TLS_MAX_SITES];
	enum tls_function functions[TLS_MAX_SITES];
	size_t count;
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

/* `cgroup` is as in proc_options. Close it after a failure too. */
int tls_hooks_open(struct tls_hooks *h, const char *cgroup, struct error *error);
void tls_hooks_close(struct tls_hooks *h);

/* From the bytes of a library. False if it lacks OpenSSL's functions. */
bool tls_hooks_plan(struct bytes library, struct tls_plan *out);
/*
 * Attaches the programs to the perf events of a plan's sites, which probes the library in every
 * process that has or will have it; after a failure, in none. It needs no privilege.
 */
int tls_hooks_probe(struct tls_hooks *h, const struct tls_plan *plan, const int *events);

/* An enum tls_mark, or 0 for a process that is not read. */
unsigned tls_hooks_mark_of(const struct tls_hooks *h, const struct process_key *process);
int tls_hooks_mark(struct tls_hooks *h, const struct process_key *process);
void tls_hooks_unmark(struct tls_hooks *h, const struct process_key *process);

#endif
