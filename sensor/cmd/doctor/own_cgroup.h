/* A new, empty cgroup, on which hooks can be tried without watching anybody. */
#ifndef STRAYFLOW_CMD_DOCTOR_OWN_CGROUP_H
#define STRAYFLOW_CMD_DOCTOR_OWN_CGROUP_H

#include <limits.h>

#include "base/error.h"

/* rmdir() ends it. */
int own_cgroup_make(char path[PATH_MAX], struct error *error);

#endif
