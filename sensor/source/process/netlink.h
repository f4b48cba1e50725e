/* Single questions to the kernel about the sensor's own network namespace. Needs no privilege. */
#ifndef STRAYFLOW_SOURCE_PROCESS_NETLINK_H
#define STRAYFLOW_SOURCE_PROCESS_NETLINK_H

#include "base/error.h"
#include "event/address.h"

struct netlink;

/* A socket as sock_diag tells of it. */
struct diag_socket {
	struct endpoint local; /* the address is unspecified if it is bound to all */
	bool connected;
	bool listening;
	uint64_t cookie;
	uint32_t inode; /* 0 if no process holds it: not yet accepted, or closed */
};

int netlink_open(struct netlink **out, struct error *error);
void netlink_close(struct netlink *n); /* accepts NULL */

/* The cookie of the namespace, or 0 before Linux 5.14. */
uint64_t netlink_namespace(const struct netlink *n);

/*
 * The socket that would get a packet from remote to local, if that address were this host's.
 * With a NULL remote, the listener. It is one hash look-up, however many sockets there are.
 */
bool netlink_find_socket(struct netlink *n, enum transport transport, const struct endpoint *local,
                         const struct endpoint *remote, struct diag_socket *out);
/* Whether sock_diag answers at all: it is a module, and some sandboxes lack it. */
bool netlink_has_diag(struct netlink *n);

/* Whether packets to the address are delivered to this host, and not passed on. */
bool netlink_is_local(struct netlink *n, const struct address *address);

#endif
