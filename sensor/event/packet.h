/* What the packet and kernel sources hand to the flow table. */
#ifndef STRAYFLOW_EVENT_PACKET_H
#define STRAYFLOW_EVENT_PACKET_H

#include "event/event.h"

/* LINKTYPE_ numbers, as capture files have them (not libpcap's DLT_ numbers). */
enum link_type {
	LINK_NULL = 0,
	LINK_ETHERNET = 1,
	LINK_RAW = 101,
	LINK_LOOP = 108,
	LINK_SLL = 113,
	LINK_IPV4 = 228,
	LINK_IPV6 = 229,
	LINK_NFLOG = 239,
	LINK_SLL2 = 276,
};

enum direction {
	DIRECTION_UNKNOWN,
	DIRECTION_INBOUND,
	DIRECTION_OUTBOUND
};

/*
 * Names a network namespace. NETNS_HOST is the sensor's own, and all that libpcap or a file
 * shows; any other value is opaque, and the same for all sockets of one namespace.
 */
#define NETNS_HOST 0

/* A recording's made-up opening packet, for a connection with this outcome that showed none. */
enum stand_in {
	STAND_IN_NONE,
	STAND_IN_UNANSWERED,
	STAND_IN_ESTABLISHED,
	STAND_IN_REFUSED,
	STAND_IN_UNROUTABLE,
};

/* Everything in it is borrowed until the source is asked for the next one. */
struct packet {
	int64_t time;
	struct origin origin;
	struct bytes data; /* as captured, from the link header on */
	uint32_t wire_length;
	uint16_t link; /* enum link_type, or one that is not supported */
	enum direction direction;
	enum stand_in stand_in;
	bool held;     /* it has not left yet, and capture will show it again if it does */
	bool is_early; /* a received datagram that capture shows too, mostly later */
	uint64_t netns;
	struct process *process; /* from the packet's comments, or NULL */
};

enum socket_change {
	SOCKET_OPENED,      /* a connect, a UDP socket's new destination, or an accepted peer */
	SOCKET_ESTABLISHED, /* the handshake of an opened TCP socket ended well */
	SOCKET_REFUSED,     /* it was reset */
	SOCKET_FAILED,      /* it ended otherwise: no answer, an ICMP error, or given up */
	SOCKET_DENIED,      /* the address rules dropped its packet, and report that themselves */
	SOCKET_UNROUTABLE,  /* a connect that sent nothing; no SOCKET_OPENED precedes it */
};

/* The kernel's word on one socket. Borrowed for the length of a call. */
struct socket_event {
	int64_t time;
	enum socket_change change;
	enum transport transport;
	uint64_t netns;
	struct endpoint local; /* may be all zeroes if SOCKET_UNROUTABLE */
	struct endpoint remote;
	enum direction direction; /* outbound if the local end is the client */
	struct process *process;  /* may be NULL, except for SOCKET_OPENED and SOCKET_UNROUTABLE */
	enum attribution attribution;
};

/* Who has a flow that no socket event announced. */
struct socket_owner {
	struct process *process; /* borrowed until the next call into its source */
	enum attribution attribution;
	enum direction direction; /* of the flow, seen from that process */
	bool reversed;            /* the client is the endpoint that was taken for the server */
};

#endif
