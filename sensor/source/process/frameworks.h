/* The modules that make a Python or Node process an agent. */
#ifndef STRAYFLOW_SOURCE_PROCESS_FRAMEWORKS_H
#define STRAYFLOW_SOURCE_PROCESS_FRAMEWORKS_H

#include "base/arena.h"
#include "base/error.h"

#define MODULE_NAME_MAX 200
#define MEMORY_MODULES_MAX 256

/* An agent framework. The names are dotted ones of Python's, or files below node_modules. */
struct proc_framework {
	struct bytes name;
	const struct bytes *imports; /* packages, any of which shows it */
	size_t import_count;
	const struct bytes *memory_modules; /* sought in older processes */
	size_t memory_module_count;
};

/* A module whose presence shows a framework. `evidence` says so in words, for an alert. */
struct framework_indicator {
	struct bytes framework, module, evidence;
	uint64_t hash; /* of the module's name, as the kernel's records have it */
};

/* In the order of the frameworks, so the earlier of two wins. */
struct framework_indicators {
	struct framework_indicator *items;
	size_t count;
};

/* All zeroes is an empty one. It owns its text. */
struct frameworks {
	struct framework_indicators imports, memory_modules;
	struct arena arena;
};

int frameworks_init(struct frameworks *out, const struct proc_framework *rows, size_t count,
                    struct error *error);
void frameworks_free(struct frameworks *t);

/* NULL if the package is not in the table, or the process's present framework comes no later. */
const struct framework_indicator *frameworks_after_import(const struct frameworks *t,
                                                          uint64_t package, struct bytes present);

#endif
