/* The modules that make a Python process an agent. */
#ifndef STRAYFLOW_SOURCE_PROCESS_FRAMEWORKS_H
#define STRAYFLOW_SOURCE_PROCESS_FRAMEWORKS_H

#include "base/arena.h"
#include "base/error.h"
#include "source/process/proc.h"

#define MODULE_NAME_MAX 200
#define MARKERS_MAX 256

struct framework_sign {
	struct bytes framework, module, evidence;
	uint64_t hash; /* of the module's name, as the kernel's records have it */
};

/* In the order of the frameworks, so the earlier of two signs wins. */
struct framework_signs {
	struct framework_sign *items;
	size_t count;
};

/* All zeroes is an empty one. It owns its text. */
struct frameworks {
	struct framework_signs imports, markers;
	struct arena arena;
};

int frameworks_init(struct frameworks *out, const struct proc_framework *rows, size_t count,
                    struct error *error);
void frameworks_free(struct frameworks *t);

/* NULL if the package is not in the table, or the process's present framework comes no later. */
const struct framework_sign *frameworks_after_import(const struct frameworks *t, uint64_t package,
                                                     struct bytes present);

#endif
