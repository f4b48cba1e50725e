/* The names of the files that rotation makes of one log. */
#ifndef STRAYFLOW_SOURCE_LOGS_ROTATION_H
#define STRAYFLOW_SOURCE_LOGS_ROTATION_H

#include "base/bytes.h"

/* The live log's path: a.log for a.log.2.gz, for a.log-20260310 and for itself. */
struct bytes rotation_live_path(const char *path);
/* Orders what follows a log's name in those of its rotated files, oldest first. */
int rotation_compare(const char *suffix, const char *other);

#endif
