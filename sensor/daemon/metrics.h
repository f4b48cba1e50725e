/* Serves the counters in Prometheus's text format, from the daemon's own loop. */
#ifndef STRAYFLOW_DAEMON_METRICS_H
#define STRAYFLOW_DAEMON_METRICS_H

#include "base/error.h"
#include "detect/alerting.h"

struct metrics;

/* Without an address it opens nothing, and the other calls accept the NULL. */
int metrics_open(struct metrics **out, const char *address, uint64_t spool_cap,
                 struct counters *counters, struct error *error);
/* Counts the alerts by rule from now on. */
void metrics_watch(struct metrics *m, struct alerting *alerting);
/* Never blocks. Call it several times a second. */
void metrics_turn(struct metrics *m);
void metrics_close(struct metrics *m);

#endif
