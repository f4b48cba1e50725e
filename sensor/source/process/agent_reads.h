/* Turns the kernel's records of agents' files and environments into ACTION_READ events. */
#ifndef STRAYFLOW_SOURCE_PROCESS_AGENT_READS_H
#define STRAYFLOW_SOURCE_PROCESS_AGENT_READS_H

#include "base/buffer.h"
#include "event/event.h"
#include "kernel/bpf/agent_records.h"
#include "source/process/secret_files.h"

/* A record of the kernel's, taken apart. Borrowed. */
struct agent_act {
	const struct agent_record *record;
	int64_t time;
	struct process *process;
	uint32_t agent_pid; /* as the sensor sees it, or 0 */
	struct bytes paths[2];
	struct bytes rest; /* names or data */
	struct arena *arena;
};

/* Start with all zeroes. */
struct agent_reads {
	struct event_sink events;
	struct counter *counters;
	struct secret_files table;
	struct lru files;   /* credential files, by agent and inode */
	struct lru given;   /* hashes of the variables and copied reads that each agent has had */
	struct lru early;   /* credential files of processes that are no agents yet */
	struct lru unended; /* the last variable of an environment's piece, by process */
	struct buffer content;
	struct event event;
};

int agent_reads_init(struct agent_reads *t, struct event_sink events, struct counters *counters);
void agent_reads_free(struct agent_reads *t);
/* Takes a record of any kind. */
void agent_reads_take(struct agent_reads *t, const struct agent_act *act);

#endif
