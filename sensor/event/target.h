/* Where a connection or request really goes. Behind a proxy, that is not the socket's peer. */
#ifndef STRAYFLOW_EVENT_TARGET_H
#define STRAYFLOW_EVENT_TARGET_H

#include "event/address.h"

/* A server, by address, by name, or by both. */
struct place {
	bool has_address;
	struct address address;
	struct bytes name; /* without a final dot; may be empty */
	uint16_t port;     /* 0 if unknown */
};

struct target {
	struct place peer;  /* the socket's other end */
	struct place place; /* the peer, unless that is a proxy */
	bool proxied;
	bool odd_spelling;         /* the URL spells an address oddly, as in 0x7f.1 */
	struct bytes class;        /* how the place is internal; empty if it is public */
	struct bytes method, path; /* of the request, or of a connection's first; else empty */
};

#endif
