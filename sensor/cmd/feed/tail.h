/* Shows a Redis feed, and consumes nothing. */
#ifndef STRAYFLOW_CMD_FEED_TAIL_H
#define STRAYFLOW_CMD_FEED_TAIL_H

#include "config/config.h"

enum exit_status tail_run(const struct config *config, const char *url);

#endif
