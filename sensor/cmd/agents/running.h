/* Lists the agents that run now, from /proc and from what a daemon knows of them. */
#ifndef STRAYFLOW_CMD_AGENTS_RUNNING_H
#define STRAYFLOW_CMD_AGENTS_RUNNING_H

#include "cmd/agents/listing.h"
#include "config/config.h"

/* Warns of what it cannot see. */
int running_list(struct listing *listing, const struct knowledge *k, const struct config *config,
                 struct error *error);

#endif
