/* WebSocket (RFC 6455). It follows an HTTP upgrade, and has no probe. */
#ifndef STRAYFLOW_PROTO_WEBSOCKET_H
#define STRAYFLOW_PROTO_WEBSOCKET_H

#include "proto/protocol.h"

extern const struct protocol websocket_protocol;

#endif
