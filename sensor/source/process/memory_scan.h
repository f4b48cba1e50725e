/*
 * Finds the framework of a Python process whose imports were not seen, by having the privileged
 * process scan its memory. Scans are limited in size, in length and in their share of the time.
 */
#ifndef STRAYFLOW_SOURCE_PROCESS_MEMORY_SCAN_H
#define STRAYFLOW_SOURCE_PROCESS_MEMORY_SCAN_H

#include "privsep/privsep.h"
#include "source/process/duty_cycle.h"
#include "source/process/frameworks.h"
#include "source/process/stats.h"

#define MEMORY_SCAN_MAX_BYTES ((size_t)512 << 20)
#define MEMORY_SCAN_MAX_TIME (500 * MILLISECOND)
/*
 * The time for all processes that are older than the sensor. Later scans get a share of the time.
 */
#define MEMORY_SCAN_STARTUP_TIME (5 * SECOND)
#define MEMORY_SCAN_ONE_IN 20

struct memory_scan {
	const struct framework_indicators *memory_modules; /* borrowed */
	struct counter *stats;
	int64_t startup_time; /* what is left of MEMORY_SCAN_STARTUP_TIME; 0 once start-up is over
	                       */
	struct duty_cycle duty_cycle;
};

void memory_scan_init(struct memory_scan *l, const struct framework_indicators *memory_modules,
                      struct counter *stats);
/* False if scans have used up their time. Otherwise `out` is the first module found, or NULL. */
bool memory_scan_process(struct memory_scan *l, uint32_t pid,
                         const struct framework_indicator **out);

/* The privileged half of memory_scan_process(). */
extern const struct privsep_handler memory_scan_handler;

#endif
