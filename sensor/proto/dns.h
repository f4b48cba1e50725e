/* DNS over UDP and TCP: an event for each question, and one for each answer. */
#ifndef STRAYFLOW_PROTO_DNS_H
#define STRAYFLOW_PROTO_DNS_H

#include "proto/protocol.h"

extern const struct protocol dns_udp_protocol, dns_tcp_protocol;

#endif
