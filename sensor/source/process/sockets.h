/*
 * The watched sockets, by their endpoints, for flows that had no socket event. When the table is
 * full, the longest unused one goes.
 */
#ifndef STRAYFLOW_SOURCE_PROCESS_SOCKETS_H
#define STRAYFLOW_SOURCE_PROCESS_SOCKETS_H

#include "base/table.h"
#include "base/timestamp.h"
#include "event/packet.h"
#include "kernel/bpf/records.h"
#include "source/process/stats.h"

#define SOCKETS_MAX 65536
/* How long a socket that has ended still answers for its last packets. */
#define SOCKET_LINGER (5 * SECOND)

/* The remote end of a listening or unconnected socket is all zeroes. */
struct socket_key {
	uint64_t netns;
	struct endpoint local, remote;
	enum transport transport;
};

/* Several sockets can share a key (SO_REUSEPORT). Either number names one; 0 is unknown. */
struct socket_id {
	uint64_t cookie, inode;
};

struct socket_entry {
	struct table_node node;
	struct socket_key key;
	struct socket_id id;
	struct process_key owner;
	struct process *process; /* the owner as last known */
	enum direction direction;
	bool v6_only;
	bool reported;   /* a socket event has been sent for it */
	int64_t seen;    /* when it was last known to exist */
	int64_t expires; /* 0 while it is open */
};

struct sockets {
	struct table table;
	struct counter *stats;
};

int sockets_init(struct sockets *t, size_t max, struct counter *stats);
void sockets_free(struct sockets *t); /* accepts a zeroed one */

/* The entry of just this socket, or NULL. */
struct socket_entry *sockets_get(struct sockets *t, const struct socket_key *key,
                                 struct socket_id id);
/* The same, added with no owner if it is new. NULL when memory runs out. */
struct socket_entry *sockets_put(struct sockets *t, const struct socket_key *key,
                                 struct socket_id id);
void socket_set_owner(struct socket_entry *e, const struct process_key *key, struct process *owner);
void sockets_close(struct sockets *t, struct socket_entry *e, int64_t now);
/* Closes the sockets that were last seen before that time. */
void sockets_close_unseen(struct sockets *t, int64_t since);
/* Frees some of those that have expired. */
void sockets_expire(struct sockets *t, int64_t now);

/*
 * The socket connected between the key's ends. A container's packets cross the host's interfaces,
 * so NETNS_HOST also finds sockets of other namespaces, unless they are on loopback.
 */
struct socket_entry *sockets_find_connected(struct sockets *t, const struct socket_key *key,
                                            int64_t now);
/* The socket bound to the key's local end or to all addresses; of several, the one with `id`. */
struct socket_entry *sockets_find_bound(struct sockets *t, const struct socket_key *key,
                                        struct socket_id id, int64_t now);

#endif
