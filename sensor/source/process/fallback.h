/*
 * The back end for hosts without eBPF: sock_diag gives a flow's socket, and /proc who holds it.
 * It sees only the sensor's own network namespace, and only sockets that are still open.
 */
#ifndef STRAYFLOW_SOURCE_PROCESS_FALLBACK_H
#define STRAYFLOW_SOURCE_PROCESS_FALLBACK_H

#include "source/process/backend.h"

struct fallback;

int fallback_open(struct fallback **out, struct backend_context *context, struct error *error);
void fallback_close(struct fallback *f); /* accepts NULL */

/* The owner of the key's local end. */
struct end_owner fallback_find(struct fallback *f, const struct socket_key *key);

#endif
