/* Shows a Redis feed, and consumes nothing. */
#ifndef STRAYFLOW_CMD_FEED_TAIL_H
#define STRAYFLOW_CMD_FEED_TAIL_H

#include "base/exit_status.h"
#include "config/feed_options.h"

enum exit_status tail_run(const struct feed_options *options, const char *url);

#endif
