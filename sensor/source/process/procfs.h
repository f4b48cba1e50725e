/* Reads what /proc says of one process. */
#ifndef STRAYFLOW_SOURCE_PROCESS_PROCFS_H
#define STRAYFLOW_SOURCE_PROCESS_PROCFS_H

#include "base/arena.h"
#include "event/process.h"
#include "privsep/privsep.h"

/* Start with all zeroes. What a call gives lives in the arena until the caller resets it. */
struct procfs_reader {
	struct arena arena;
	struct privsep_reply reply;
};

struct procfs_stat {
	uint32_t parent;
	uint64_t start; /* nanoseconds since boot, in whole clock ticks */
};

/* The nanoseconds of the clock tick that /proc counts in. */
uint64_t procfs_tick(void);

bool procfs_parse_stat(struct bytes text, struct procfs_stat *out);
bool procfs_read_stat(struct procfs_reader *r, uint32_t pid, struct procfs_stat *out);
/* Sets command_line and truncated. */
void procfs_read_arguments(struct procfs_reader *r, uint32_t pid, struct process_facts *facts);
/* Sets those, and pid, executable, directory, uid and cgroup, as far as they may be read. */
void procfs_read_facts(struct procfs_reader *r, uint32_t pid, struct process_facts *facts);
void procfs_reader_free(struct procfs_reader *r);

/* Turns arguments that each end with a NUL into a command line. */
struct bytes procfs_join_arguments(struct arena *arena, struct bytes arguments);
/* From /proc/PID/cgroup: the cgroup2 path, unless only an older hierarchy names a container. */
struct bytes procfs_parse_cgroup(struct bytes text);

#endif
