/* Finds, in a Python process's memory, the folders from which it has imported packages. */
#ifndef STRAYFLOW_SOURCE_PROCESS_IMPORT_ROOTS_H
#define STRAYFLOW_SOURCE_PROCESS_IMPORT_ROOTS_H

#include "base/arena.h"

#define IMPORT_ROOTS_MAX 8 /* for one package */

/*
 * An imported package keeps two strs: its folder, in __path__, and the __init__.py there. Either
 * alone proves nothing, as a moved .pyc file still has its old path.
 */
struct import_root {
	struct bytes folder; /* such as /usr/lib/python3/dist-packages */
	bool has_folder, has_file;
};

struct sought_import {
	struct bytes module; /* dotted */
	struct import_root roots[IMPORT_ROOTS_MAX];
	size_t count;
	bool overflowed;
};

/* Start with the modules, and free the arena. */
struct import_roots {
	struct sought_import *imports;
	size_t count;
	struct arena arena;
};

/* A heap_visit_fn, whose context is a struct import_roots. */
bool import_roots_search(void *context, struct bytes memory);

#endif
