/* Knows who holds each watched socket, from the kernel's records and from scans. */
#ifndef STRAYFLOW_SOURCE_PROCESS_OWNERS_H
#define STRAYFLOW_SOURCE_PROCESS_OWNERS_H

#include "kernel/hooks.h"
#include "source/process/backend.h"
#include "source/process/budget.h"
#include "source/process/lineage.h"

struct owners {
	struct backend_context *context;
	struct hooks *hooks; /* borrowed */
	struct lineage lineage;
	struct sockets sockets;
	uint64_t own_netns;
	struct budget budget;
	int64_t scanned; /* when the last scan began */
	bool stale;      /* records were lost since */
};

int owners_init(struct owners *o, struct backend_context *context, struct hooks *hooks);
/* Makes the first scan, so the hooks must be attached by now. */
int owners_start(struct owners *o, struct error *error);
void owners_free(struct owners *o); /* accepts a zeroed one */

struct socket_key owners_key(const struct owners *o, const struct socket_tuple *tuple);
/* The process that a record names as the owner. NULL when memory runs out. */
struct process *owners_process(struct owners *o, const struct socket_record *r);
/* Enters a record's socket. NULL when memory runs out. */
struct socket_entry *owners_add(struct owners *o, const struct socket_record *r, int64_t time,
                                const struct process_key *owner, struct process *process);
/* The socket that listens on the key's local end, with its owner brought up to date; or NULL. */
struct socket_entry *owners_listener(struct owners *o, const struct socket_key *key,
                                     struct socket_id id, int64_t now);
struct end_owner owners_find(struct owners *o, const struct socket_key *key, int64_t now);

#endif
