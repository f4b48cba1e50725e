/* HTTP/1: reports each request at the end of its head, and pairs it with its response. */
#ifndef STRAYFLOW_PROTO_HTTP_H
#define STRAYFLOW_PROTO_HTTP_H

#include "proto/protocol.h"

extern const struct protocol http_protocol;

#endif
