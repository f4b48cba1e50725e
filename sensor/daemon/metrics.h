/* Serves the counters in Prometheus's text format, from the daemon's own loop. */
#ifndef STRAYFLOW_DAEMON_METRICS_H
#define STRAYFLOW_DAEMON_METRICS_H

#include "engine/pipeline.h"

struct metrics;

/* Without config->metrics it opens nothing, and the other calls accept the NULL. */
int metrics_open(struct metrics **out, const struct config *config, struct counters *counters,
                 struct error *error);
/* Counts the pipeline's alerts by rule from now on. */
void metrics_watch(struct metrics *m, struct pipeline *pipeline);
/* Never blocks. Call it several times a second. */
void metrics_turn(struct metrics *m);
void metrics_close(struct metrics *m);

#endif
