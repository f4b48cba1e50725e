/* The `report` command: reads stored alerts, and writes the page. */
#ifndef STRAYFLOW_CMD_REPORT_REPORT_H
#define STRAYFLOW_CMD_REPORT_REPORT_H

#include "base/exit_status.h"
#include "config/feed_options.h"

enum exit_status report_run(const struct report_settings *settings, struct ytree_texts inputs);

#endif
