/* Tells from a Python process's memory which framework it imported while nothing was watching. */
#ifndef STRAYFLOW_SOURCE_PROCESS_MARKERS_H
#define STRAYFLOW_SOURCE_PROCESS_MARKERS_H

#include "source/process/frameworks.h"

struct markers_limits {
	size_t bytes;
	int64_t deadline; /* of timestamp_monotonic() */
};

enum markers_outcome {
	MARKERS_NOT_PYTHON, /* or it has exited */
	MARKERS_WHOLE,
	MARKERS_CUT,
	MARKERS_FAILED,
};

struct markers_result {
	enum markers_outcome outcome;
	size_t index; /* of the first marker that was found; their count if none was */
};

/*
 * All reading of other processes' memory is this one call, which needs CAP_SYS_PTRACE. It keeps
 * no state, and nothing that it read outlives it.
 */
struct markers_result markers_find(uint32_t pid, const struct framework_signs *markers,
                                   struct markers_limits limits);

#endif
