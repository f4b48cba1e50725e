/* Reads UDP datagrams, each once although it may be captured twice. */
#ifndef STRAYFLOW_FLOW_UDP_H
#define STRAYFLOW_FLOW_UDP_H

#include "flow/connection.h"

#define UDP_RECENT_DATAGRAMS 1024

/* Digests of the latest datagrams of all flows. Start with all zeroes. */
struct udp_dedup {
	struct recent_datagram {
		uint64_t digest;
		int64_t time;
	} recent[UDP_RECENT_DATAGRAMS], held[UDP_RECENT_DATAGRAMS];
	int64_t held_until; /* when no copy of a held datagram can come any more */
};

/* One flow's. Start with all zeroes. */
struct udp_flow {
	struct deferred *deferred; /* a first datagram that waits until its owner is known */
};

void udp_datagram(struct udp_flow *u, struct connection *c, const struct flow_packet *p,
                  struct udp_dedup *dedup);

/* Reads the deferred datagram, if there is one. */
void udp_resume(struct udp_flow *u, struct connection *c);
/* Also reports a message that is not whole, and releases what the flow holds. It lives on. */
void udp_drain(struct udp_flow *u, struct connection *c);
/* The memory that the deferred datagram takes. */
size_t udp_held(const struct udp_flow *u);
/* Releases that memory, and reports nothing. */
void udp_release(struct udp_flow *u);

#endif
