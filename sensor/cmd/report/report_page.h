/* Writes a report as one HTML page: the files of page/, and the alerts as JSON. */
#ifndef STRAYFLOW_CMD_REPORT_REPORT_PAGE_H
#define STRAYFLOW_CMD_REPORT_REPORT_PAGE_H

#include "cmd/report/report_alerts.h"

/* "-" is standard output. A file appears whole or not at all, and only its owner can read it. */
int report_page_write(struct report_alerts *alerts, const char *path, struct error *error);
/* Fails if the page would replace another kind of file, as after `-o *.json`. */
int report_page_check(const char *path, struct error *error);

#endif
