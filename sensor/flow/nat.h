/*
 * A capture of all interfaces shows a forwarded packet as it comes in, and again as it goes out.
 * If an address was translated in between, that makes two flows. This suppresses one of them.
 */
#ifndef STRAYFLOW_FLOW_NAT_H
#define STRAYFLOW_FLOW_NAT_H

#include "flow/connection.h"

#define NAT_RECENT_PACKETS 1024

/* A packet that came in, and may yet be forwarded. */
struct nat_incoming {
	uint64_t digest;
	int64_t time;
	uintptr_t flow; /* only to be compared: it may have ended */
	uint32_t interface;
	struct flow_key key;
	uint8_t end, hops_left;
	bool copied; /* a translated copy has been seen */
};

/* One table's. Start with all zeroes. */
struct nat {
	struct nat_incoming incoming[NAT_RECENT_PACKETS]; /* by digest */
	bool sockets_announced; /* each socket of a watched process has a socket event */
};

/* Call for each packet, before its flow reads it. */
void nat_note(struct nat *nat, struct connection *c, const struct flow_packet *p);
/* Whether a UDP flow that was a copy sends a datagram of its own, and so is a new flow. */
bool nat_is_over(const struct nat *nat, const struct flow *f, const struct flow_packet *p);

#endif
