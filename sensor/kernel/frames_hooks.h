/* Loads and attaches the eBPF program that reads agents' Python frames. */
#ifndef STRAYFLOW_KERNEL_FRAMES_HOOKS_H
#define STRAYFLOW_KERNEL_FRAMES_HOOKS_H

#include "base/error.h"
#include "kernel/bpf/frames_records.h"
#include "kernel/ring.h"

struct frames_hooks;

int frames_hooks_open(struct frames_hooks **out, struct error *error);
void frames_hooks_close(struct frames_hooks *h); /* accepts NULL */

struct kernel_ring *frames_hooks_ring(struct frames_hooks *h); /* of struct stack_record */
uint64_t frames_hooks_lost(const struct frames_hooks *h);

#endif
