/* Applies the kernel's socket events to flows: who has a socket, and how its connect ended. */
#ifndef STRAYFLOW_FLOW_SOCKET_EVENT_H
#define STRAYFLOW_FLOW_SOCKET_EVENT_H

#include "flow/flow_store.h"

void socket_event_apply(struct flow_store *s, const struct socket_event *event);
/* Takes a recording's stand-in: a made-up packet that states what the socket events had said. */
void socket_event_replay(struct flow_store *s, const struct packet *stand_in);

#endif
