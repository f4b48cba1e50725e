/*
 * The eBPF back end: turns the kernel's records into socket and process events, and finds owners.
 */
#ifndef STRAYFLOW_SOURCE_PROCESS_EBPF_H
#define STRAYFLOW_SOURCE_PROCESS_EBPF_H

#include "source/process/backend.h"

struct ebpf;

int ebpf_open(struct ebpf **out, struct backend_context *context, struct error *error);
int ebpf_start(struct ebpf *b, struct error *error);
void ebpf_close(struct ebpf *b); /* accepts NULL */

/* Tells the kernel which imports to report. Call it when the frameworks have changed. */
void ebpf_watch_imports(struct ebpf *b);

int ebpf_pin_marking(struct ebpf *b);
void ebpf_forget_attempt(struct ebpf *b, uint64_t cookie, const struct socket_tuple *packet,
                         int64_t time);
int ebpf_fd(const struct ebpf *b);
int64_t ebpf_next_time(struct ebpf *b);
void ebpf_poll(struct ebpf *b, int64_t until);
/* The owner of the key's local end. */
struct end_owner ebpf_find(struct ebpf *b, const struct socket_key *key, int64_t now);

#endif
