/* Says what this host lets `run` see with a configuration, and how to fix what it does not. */
#ifndef STRAYFLOW_CMD_DOCTOR_DOCTOR_H
#define STRAYFLOW_CMD_DOCTOR_DOCTOR_H

#include "config/config.h"

/* Prints its findings on standard output. Fails if a check fails. */
enum exit_status doctor_run(const struct config *config);

#endif
