/* The ClientHello in a QUIC client's Initial packets, however its CRYPTO frames are scattered. */
#ifndef STRAYFLOW_PROTO_QUIC_H
#define STRAYFLOW_PROTO_QUIC_H

#include "proto/protocol.h"

extern const struct protocol quic_protocol;

#endif
