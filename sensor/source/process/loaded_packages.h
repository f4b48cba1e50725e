/* The packages that a process has loaded, and their versions, from its own file system. */
#ifndef STRAYFLOW_SOURCE_PROCESS_LOADED_PACKAGES_H
#define STRAYFLOW_SOURCE_PROCESS_LOADED_PACKAGES_H

#include "packages/package.h"
#include "privsep/privsep.h"

#define LOADED_PACKAGES_MAX_SOUGHT 256

/* Adds to a question. `module` is the Python package that it installs, and empty for npm's. */
void loaded_packages_seek(struct buffer *question, const struct package *p, struct bytes module);
/*
 * Replaces `list` with those of the sought packages that the process has. `start` is the process's,
 * by the wall clock. It takes 2 s at most, even on a mount that hangs.
 */
int loaded_packages_find(uint32_t pid, int64_t start, struct bytes question, struct buffer *list);

/* The privileged half. It gives away nothing but valid versions of the packages that were named. */
extern const struct privsep_handler loaded_packages_handler;

#endif
