/* Searches the heap of a Python or Node process for modules that it has imported. */
#ifndef STRAYFLOW_SOURCE_PROCESS_HEAP_SEARCH_H
#define STRAYFLOW_SOURCE_PROCESS_HEAP_SEARCH_H

#include "source/process/frameworks.h"

struct heap_search_limits {
	size_t bytes;
	int64_t deadline; /* of timestamp_monotonic() */
};

enum heap_search_outcome {
	HEAP_SEARCH_NOT_PYTHON, /* or it has exited */
	HEAP_SEARCH_WHOLE,
	HEAP_SEARCH_CUT,
	HEAP_SEARCH_FAILED,
};

struct heap_search_result {
	enum heap_search_outcome outcome;
	size_t index; /* of the first module that was found; their count if none was */
};

/* Each part of memory starts with this much of the one before, so that a str is seen whole. */
#define HEAP_SEARCH_OVERLAP 2048

/* False ends the search. */
typedef bool heap_visit_fn(void *context, struct bytes memory);

/* Shows the resident heap part by part, and wipes its copy afterwards. It needs CAP_SYS_PTRACE. */
enum heap_search_outcome heap_search_visit(uint32_t pid, struct heap_search_limits limits,
                                           heap_visit_fn *visit, void *context);
/* Whether "/a/b" ends the path, for the module a.b. */
bool heap_search_is_path_of(struct bytes path, struct bytes module);
/* Looks for the modules. It keeps no state, and nothing that it read outlives it. */
struct heap_search_result heap_search_find(uint32_t pid,
                                           const struct framework_indicators *memory_modules,
                                           struct heap_search_limits limits);

#endif
