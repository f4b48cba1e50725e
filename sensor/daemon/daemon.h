/* The host daemon: packets and kernel records through the pipeline, until it is told to stop. */
#ifndef STRAYFLOW_DAEMON_DAEMON_H
#define STRAYFLOW_DAEMON_DAEMON_H

#include "config/config.h"

/* Logs what goes wrong. */
enum exit_status daemon_run(const struct config *config);

#endif
