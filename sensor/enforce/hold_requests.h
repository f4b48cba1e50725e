/*
 * What the privileged process does with an agent's own socket, once a held send is judged. It
 * touches only sockets of processes that the kernel has marked. Each returns 0 or a negative errno.
 */
#ifndef STRAYFLOW_ENFORCE_HOLD_REQUESTS_H
#define STRAYFLOW_ENFORCE_HOLD_REQUESTS_H

#include "kernel/bpf/hold_records.h"
#include "privsep/privsep.h"

/* Makes TCP try again now, and not when its timer runs out. */
int hold_request_push(const struct hold_handle *socket);
/* Drops what the socket has queued, and resets its connection. */
int hold_request_reset(const struct hold_handle *socket);
/* Sends a datagram from the socket to the remote end. */
int hold_request_send(const struct hold_handle *socket, const struct hold_ends *to,
                      struct bytes payload);

/* The same from a socket of the caller's, for a sender that has closed its own. */
int hold_send_anew(const struct hold_ends *to, struct bytes payload);

extern const struct privsep_handler hold_socket_handler;

#endif
