/* Hash slots and redirects, as in the Redis Cluster specification. */
#ifndef STRAYFLOW_REDIS_CLUSTER_H
#define STRAYFLOW_REDIS_CLUSTER_H

#include "redis/node.h"

#define CLUSTER_SLOTS 16384
#define CLUSTER_MAX_NODES 128

struct cluster_redirect {
	bool ask; /* for this command only; otherwise the slot has moved for good */
	uint16_t slot;
	struct redis_address address;
};

uint16_t cluster_slot(struct bytes key);
/* The slot of a command's first key, or -1. A wrong guess costs a redirect, and no more. */
int cluster_slot_of(const struct bytes *words, size_t count);
/* Reads an error's text. `from` is the host that sent it, which an empty host stands for. */
bool cluster_redirect_parse(struct cluster_redirect *out, struct bytes text, const char *from);

#endif
