/* A fleet's worker: takes its share of the shards, and acknowledges entries behind the outputs. */
#ifndef STRAYFLOW_FLEET_FLEET_H
#define STRAYFLOW_FLEET_FLEET_H

#include "engine/pipeline.h"

struct fleet;

/* Wrong usage is -EINVAL. */
int fleet_check_url(const char *url, struct error *error);
/* Does not wait for Redis. */
int fleet_open(struct fleet **out, const char *url, struct pipeline *pipeline,
               struct counters *counters, struct error *error);
/* All functions from here on accept NULL. */
void fleet_close(struct fleet *f);

/* Returns how many milliseconds may pass before the next call, at most `limit`. */
int fleet_turn(struct fleet *f, int limit);
/* After pipeline_finish(): acknowledges, if all was delivered, and hands the shards on. */
void fleet_finish(struct fleet *f);

#endif
