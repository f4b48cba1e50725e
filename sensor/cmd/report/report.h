/* The `report` command: reads stored alerts, and writes the page. */
#ifndef STRAYFLOW_CMD_REPORT_REPORT_H
#define STRAYFLOW_CMD_REPORT_REPORT_H

#include "config/config.h"

enum exit_status report_run(const struct config *config, struct ytree_texts inputs);

#endif
