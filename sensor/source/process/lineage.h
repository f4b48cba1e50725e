/* Applies the kernel's records of processes to the table of processes. */
#ifndef STRAYFLOW_SOURCE_PROCESS_LINEAGE_H
#define STRAYFLOW_SOURCE_PROCESS_LINEAGE_H

#include "source/process/looks.h"
#include "source/process/processes.h"
#include "source/process/procfs.h"

/* Start with { .processes = ..., .looks = ... }, and free the reader. */
struct lineage {
	struct processes *processes;
	struct looks *looks;
	struct procfs_reader reader;
};

/* From a RECORD_EXEC or RECORD_PROCESS. NULL if it is malformed or memory runs out. */
struct process_entry *lineage_describe(struct lineage *l, struct bytes record);
/* False if the parent is not known. */
bool lineage_fork(struct lineage *l, const struct task_record *record);
/* Adds the processes of a scan that are not known yet, and looks for their frameworks. */
void lineage_adopt(struct lineage *l, struct bytes scan);
/* Adds a process whose description was lost, with whatever /proc still has of it. */
struct process_entry *lineage_recover(struct lineage *l, const struct process_key *key,
                                      uint32_t pid);

#endif
