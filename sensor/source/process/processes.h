/* The processes of this host, by key. When the table is full, the longest unused one goes. */
#ifndef STRAYFLOW_SOURCE_PROCESS_PROCESSES_H
#define STRAYFLOW_SOURCE_PROCESS_PROCESSES_H

#include "base/table.h"
#include "event/process.h"
#include "kernel/bpf/records.h"
#include "kernel/clock.h"
#include "source/process/containers.h"
#include "source/process/frameworks.h"
#include "source/process/stats.h"
#include "source/process/users.h"

#define PROCESSES_MAX 32768
#define PROCESSES_MAX_BYTES ((size_t)32 << 20)
#define PROCESSES_MAX_DEAD 1024

struct process_entry {
	struct table_node node;
	struct process_key key;
	struct process *process; /* replaced when it changes, never altered */
	uint64_t execs;
	bool dead;
	bool marked;         /* the kernel has marked it for an import, its own or an ancestor's */
	bool asked;          /* whether it is an agent in another way */
	bool memory_scanned; /* procfs: its memory has been searched */
};

struct processes {
	struct table live;
	/* The latest to exit: a record from another processor may still name them. */
	struct table dead;
	size_t bytes;
	size_t unasked; /* at least as many as the live entries that are not `asked` */
	struct counter *stats;
	struct boot_clock clock;
	struct users users;
	struct containers containers;
	uint8_t boot_id[40];
};

int processes_init(struct processes *t, struct counter *stats);
void processes_free(struct processes *t); /* accepts a zeroed one */

/* An entry holds until the next processes_put() or processes_exit(). */
struct process_entry *processes_find(struct processes *t, const struct process_key *key);
/*
 * Adds or replaces a process, and derives its identity, start, user name and container.
 * NULL when memory runs out.
 */
struct process_entry *processes_put(struct processes *t, const struct process_key *key,
                                    struct process_facts facts, uint64_t execs);
/* Sets the process's framework, unless `indicator` is NULL. Otherwise like processes_put(). */
struct process_entry *processes_set_framework(struct processes *t, struct process_entry *e,
                                              const struct framework_indicator *indicator);
void processes_exit(struct processes *t, const struct process_key *key);

#endif
