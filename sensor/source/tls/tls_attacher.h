/*
 * Has agents' processes probed when the kernel asks for it, and keeps their probes until they end.
 * It has a thread of its own, since a handshake waits meanwhile, however busy the sensor is.
 */
#ifndef STRAYFLOW_SOURCE_TLS_TLS_ATTACHER_H
#define STRAYFLOW_SOURCE_TLS_TLS_ATTACHER_H

#include "base/counters.h"
#include "kernel/tls_hooks.h"
#include "source/tls/tls_files.h"

struct tls_attacher;

/* The hooks must outlive it. It raises the limit on descriptors, so open it before the filter. */
int tls_attacher_open(struct tls_attacher **out, struct tls_hooks *hooks,
                      struct counters *counters);
void tls_attacher_close(struct tls_attacher *a); /* accepts NULL */

/* Probes a process now, if it is marked. Only before tls_attacher_start(). */
void tls_attacher_add(struct tls_attacher *a, uint32_t pid, const struct process_key *process,
                      uint64_t execs);
int tls_attacher_start(struct tls_attacher *a);

/* Of the latest process with this pid, even if it has ended. Any thread may ask. */
enum tls_cause tls_attacher_cause(struct tls_attacher *a, uint32_t pid);

#endif
