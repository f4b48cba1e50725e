/* Where a connection or request really goes. Behind a proxy, that is not the socket's peer. */
#ifndef STRAYFLOW_EVENT_TARGET_H
#define STRAYFLOW_EVENT_TARGET_H

#include "event/address.h"
#include "event/service_shape.h"

/* A server, by address, by name, or by both. */
struct place {
	bool has_address;
	bool translated; /* the address was read out of an IPv6 one, which may lead elsewhere */
	struct address address;
	struct bytes name; /* without a final dot; may be empty */
	uint16_t port;     /* 0 if unknown */
};

/* What a server may be sent, beyond what may go anywhere. Being reachable gives none of these. */
enum target_permission {
	MAY_GET_PUBLIC,
	/* Data from expected services, since it is one. For an inferred one, see `shape`. */
	MAY_GET_SERVICE_DATA,
	/* Any data but credentials: a prompt to a declared model server or to a model provider. */
	MAY_GET_PROMPT,
	/* Any data but credentials: the user has declared it as a destination. */
	MAY_GET_DATA,
};

struct target {
	struct place peer;  /* the socket's other end */
	struct place place; /* the peer, unless that is a proxy */
	bool proxied;
	bool tunnelled;            /* proxied by an earlier CONNECT of the same flow */
	bool hearsay;              /* only the request says that the peer is a proxy */
	bool odd_spelling;         /* the URL spells an address oddly, as in 0x7f.1 */
	struct bytes class;        /* how the place is internal; empty if it is public */
	struct bytes method, path; /* of the request, or of a connection's first; else empty */
	/*
	 * The place's name, if DNS or a declared proxy's target vouches for it and the request
	 * names no other server. A Host header alone gives none. Otherwise empty.
	 */
	struct bytes proven_name;
	enum target_permission permission;
	/*
	 * Borrowed; NULL unless the request has a service's shape. If the place is public and the
	 * shape is not declared, it is the internal peer's, as a proxy: once that is refuted, the
	 * answer came from inside.
	 */
	struct service_shape *shape;
};

#endif
