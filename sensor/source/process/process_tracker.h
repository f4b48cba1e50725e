/* Applies the kernel's records of processes to the table of processes. */
#ifndef STRAYFLOW_SOURCE_PROCESS_PROCESS_TRACKER_H
#define STRAYFLOW_SOURCE_PROCESS_PROCESS_TRACKER_H

#include "source/process/memory_scan.h"
#include "source/process/processes.h"
#include "source/process/procfs.h"

/* Start with { .processes = ..., .memory_scan = ... }, and free the reader. */
struct process_tracker {
	struct processes *processes;
	struct memory_scan *memory_scan;
	struct procfs_reader reader;
};

/* "c\0b\0a\0" is /a/b/c. One that lacks its first names starts with three dots. */
struct bytes process_tracker_join_path(struct arena *arena, struct bytes names,
                                       enum path_state state);

/* From a RECORD_EXEC or RECORD_PROCESS. NULL if it is malformed or memory runs out. */
struct process_entry *process_tracker_describe(struct process_tracker *t, struct bytes record);
/* False if the parent is not known. */
bool process_tracker_fork(struct process_tracker *t, const struct task_record *record);
/* Adds the processes of a scan that are not known yet, and looks for their frameworks. */
void process_tracker_add_scan(struct process_tracker *t, struct bytes scan);
/* Adds a process whose description was lost, with whatever /proc still has of it. */
struct process_entry *process_tracker_recover(struct process_tracker *t,
                                              const struct process_key *key, uint32_t pid);

#endif
