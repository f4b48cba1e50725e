/* Decides how much of the sensor's time may go into looking for markers in memory. */
#ifndef STRAYFLOW_SOURCE_PROCESS_LOOKS_H
#define STRAYFLOW_SOURCE_PROCESS_LOOKS_H

#include "source/process/budget.h"
#include "source/process/frameworks.h"
#include "source/process/stats.h"

#define LOOK_MAX_BYTES ((size_t)512 << 20)
#define LOOK_MAX_TIME (500 * MILLISECOND)
/* For all processes that are older than the sensor. Afterwards, looks get a share of the time. */
#define LOOKS_AT_START (5 * SECOND)
#define LOOKS_ONE_IN 20

struct looks {
	const struct framework_signs *markers; /* borrowed */
	struct counter *stats;
	int64_t at_start; /* what is left of that time; set it to 0 once they are all seen */
	struct budget budget;
};

void looks_init(struct looks *l, const struct framework_signs *markers, struct counter *stats);
/* False if looks have had their time. Otherwise `out` is the process's first marker, or NULL. */
bool looks_take(struct looks *l, uint32_t pid, const struct framework_sign **out);

#endif
