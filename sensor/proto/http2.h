/* Cleartext HTTP/2, by prior knowledge or after an upgrade: each stream is one exchange. */
#ifndef STRAYFLOW_PROTO_HTTP2_H
#define STRAYFLOW_PROTO_HTTP2_H

#include "proto/protocol.h"

extern const struct protocol http2_protocol;

#endif
