/* Loads and attaches the embedded eBPF programs. Unless pinned, they end with the sensor. */
#ifndef STRAYFLOW_KERNEL_HOOKS_H
#define STRAYFLOW_KERNEL_HOOKS_H

#include "base/buffer.h"
#include "base/error.h"
#include "kernel/bpf/records.h"
#include "kernel/ring.h"

enum hooks_scan {
	SCAN_PROCESSES,
	SCAN_SOCKETS,
	SCAN_KINDS
};

struct bpf_link;
struct hooks;

/* Watches the subtree of a cgroup2 folder, or the whole host if it is NULL. */
int hooks_open(struct hooks **out, const char *cgroup, struct error *error);
void hooks_close(struct hooks *h); /* accepts NULL */

struct kernel_ring *hooks_ring(struct hooks *h);
int hooks_fd(const struct hooks *h);
uint64_t hooks_lost(const struct hooks *h);

/* Replaces out's content with records of what exists now, back to back and unaligned. */
int hooks_scan(struct hooks *h, enum hooks_scan what, struct buffer *out);
/* The same for an iterator of another eBPF object. */
int hooks_run_scan(const struct bpf_link *iterator, struct buffer *out);
/* Has the kernel report the imports of just these packages, given by name_hash_add(). */
int hooks_watch_imports(struct hooks *h, const uint64_t *packages, size_t count);
/* Has the kernel go on marking agents and their children after the sensor, until pins_lift(). */
int hooks_pin_marking(struct hooks *h);
/* Has the kernel describe the process again before the next record that names it. */
void hooks_forget(struct hooks *h, const struct process_key *key);

#endif
