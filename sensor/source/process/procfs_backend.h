/*
 * The back end for hosts without eBPF: sock_diag gives a flow's socket, and /proc who holds it.
 * It sees only the sensor's own network namespace, and only sockets that are still open.
 */
#ifndef STRAYFLOW_SOURCE_PROCESS_PROCFS_BACKEND_H
#define STRAYFLOW_SOURCE_PROCESS_PROCFS_BACKEND_H

#include "source/process/backend.h"

struct procfs_backend;

int procfs_backend_open(struct procfs_backend **out, struct backend_context *context,
                        struct error *error);
void procfs_backend_close(struct procfs_backend *f); /* accepts NULL */

/* The owner of the key's local end. */
struct end_owner procfs_backend_find(struct procfs_backend *f, const struct socket_key *key);

#endif
