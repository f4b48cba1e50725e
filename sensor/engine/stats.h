/* The file that --stats names. */
#ifndef STRAYFLOW_ENGINE_STATS_H
#define STRAYFLOW_ENGINE_STATS_H

#include "base/counters.h"
#include "base/error.h"

/* Opens the file at the start, so that a bad path fails before the work. A descriptor, or -errno.
 */
int stats_open(const char *path, struct error *error);
int stats_write(int fd, const char *path, const struct counters *counters, struct error *error);

#endif
