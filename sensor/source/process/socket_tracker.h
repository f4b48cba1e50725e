/*
 * Tracks which process owns each watched socket, from eBPF records and from scans of all
 * descriptors.
 */
#ifndef STRAYFLOW_SOURCE_PROCESS_SOCKET_TRACKER_H
#define STRAYFLOW_SOURCE_PROCESS_SOCKET_TRACKER_H

#include "kernel/hooks.h"
#include "source/process/backend.h"
#include "source/process/duty_cycle.h"
#include "source/process/process_tracker.h"

struct socket_tracker {
	struct backend_context *context;
	struct hooks *hooks; /* borrowed */
	struct process_tracker process_tracker;
	struct sockets sockets;
	uint64_t own_netns;
	struct duty_cycle duty_cycle;
	int64_t scanned; /* when the last scan began */
	bool stale;      /* records were lost since that scan */
};

int socket_tracker_init(struct socket_tracker *t, struct backend_context *context,
                        struct hooks *hooks);
/* Makes the first scan, so the hooks must be attached by now. */
int socket_tracker_start(struct socket_tracker *t, struct error *error);
void socket_tracker_free(struct socket_tracker *t); /* accepts a zeroed one */

struct socket_key socket_tracker_key(const struct socket_tracker *t,
                                     const struct socket_tuple *tuple);
/* The process that a record names as the owner. NULL when memory runs out. */
struct process *socket_tracker_process(struct socket_tracker *t, const struct socket_record *r);
/* Adds a record's socket to the table. NULL when memory runs out. */
struct socket_entry *socket_tracker_add(struct socket_tracker *t, const struct socket_record *r,
                                        int64_t time, const struct process_key *owner,
                                        struct process *process);
/* The socket that listens on the key's local end, with its owner brought up to date; or NULL. */
struct socket_entry *socket_tracker_listener(struct socket_tracker *t, const struct socket_key *key,
                                             struct socket_id id, int64_t now);
struct end_owner socket_tracker_find(struct socket_tracker *t, const struct socket_key *key,
                                     int64_t now);

#endif
