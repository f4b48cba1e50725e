/* Runs files through the pipeline, on their own clock. */
#ifndef STRAYFLOW_CMD_REPLAY_H
#define STRAYFLOW_CMD_REPLAY_H

#include "config/config.h"

/* Logs what goes wrong. */
enum exit_status replay_run(const struct config *config, struct ytree_texts paths);

#endif
