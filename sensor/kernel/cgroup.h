/* Finds cgroups, and reads what their paths say. */
#ifndef STRAYFLOW_KERNEL_CGROUP_H
#define STRAYFLOW_KERNEL_CGROUP_H

#include "base/error.h"

/* A descriptor of the cgroup2 folder, or of the root if path is NULL; or a negative errno. */
int cgroup_open(const char *path, struct error *error);

/* The id of the innermost container that a cgroup path names, borrowed from it; or empty. */
struct bytes cgroup_container_id(struct bytes path);
/* The outermost, which an engine of the host has named. A container may name those below itself. */
struct bytes cgroup_outer_container_id(struct bytes path);

#endif
