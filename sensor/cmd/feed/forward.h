/* Moves a Redis feed to one output. An entry leaves Redis only after the output has taken it. */
#ifndef STRAYFLOW_CMD_FEED_FORWARD_H
#define STRAYFLOW_CMD_FEED_FORWARD_H

#include "config/config.h"

enum exit_status forward_run(const struct config *config, const char *url);

#endif
