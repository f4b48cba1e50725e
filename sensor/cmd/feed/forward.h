/* Moves a Redis feed to one output. An entry leaves Redis only after the output has taken it. */
#ifndef STRAYFLOW_CMD_FEED_FORWARD_H
#define STRAYFLOW_CMD_FEED_FORWARD_H

#include "base/exit_status.h"
#include "config/feed_options.h"

enum exit_status forward_run(const struct feed_options *options, const char *url);

#endif
