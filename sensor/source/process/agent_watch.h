/*
 * What agents get without the network: credential files, their environment, and answers on Unix
 * sockets. It also has the kernel mark the agents that no import gave away. Not thread-safe.
 */
#ifndef STRAYFLOW_SOURCE_PROCESS_AGENT_WATCH_H
#define STRAYFLOW_SOURCE_PROCESS_AGENT_WATCH_H

#include "event/plaintext.h"
#include "source/process/proc.h"
#include "source/process/secret_files.h"

struct agent_watch_options {
	struct proc *proc; /* on eBPF; borrowed */
	const char *cgroup;
	/* The id of the process's agent, which holds until the next call; or empty. */
	struct bytes (*agent_of)(void *context, struct process *process);
	void (*piece)(void *context, const struct plaintext_piece *piece); /* of a Unix socket */
	void *context;
	struct event_sink events; /* gets ACTION_READ */
	struct counters *counters;
};

struct agent_watch;

int agent_watch_open(struct agent_watch **out, const struct agent_watch_options *options,
                     struct error *error);
void agent_watch_close(struct agent_watch *w); /* accepts NULL */
int agent_watch_set_files(struct agent_watch *w, const struct secret_file_row *rows, size_t count);

/* Asks about the processes that are new or changed since the last call, or about all. */
void agent_watch_mark(struct agent_watch *w, bool all);

int agent_watch_fd(const struct agent_watch *w);
/* The time of the oldest record that waits, or INT64_MAX. */
int64_t agent_watch_next_time(struct agent_watch *w);
void agent_watch_poll(struct agent_watch *w, int64_t until);

#endif
