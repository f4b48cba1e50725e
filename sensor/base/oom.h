/*
 * Failed allocations, counted for the whole process, because buffers and arenas know no counters.
 * Where work goes on without the memory, this count is what tells of the loss.
 */
#ifndef STRAYFLOW_BASE_OOM_H
#define STRAYFLOW_BASE_OOM_H

#include <stdint.h>

void oom_note(void);
uint64_t oom_count(void);

/* Passes an allocation's result on, and counts it if it is NULL. */
static inline void *oom_check(void *allocation)
{
	if (!allocation)
		oom_note();
	return allocation;
}

#endif
