/* The daemon's logs: feeds them to the pipeline, and saves checkpoints behind the outputs. */
#ifndef STRAYFLOW_DAEMON_FOLLOWING_H
#define STRAYFLOW_DAEMON_FOLLOWING_H

#include "engine/pipeline.h"

struct following;

/* Of the Redis URL among the inputs, if there is one. Wrong usage is -EINVAL. */
int following_check(const struct config *config, struct error *error);
/* *out stays NULL if no log is followed. All functions accept that. */
int following_open(struct following **out, const struct config *config, struct pipeline *pipeline,
                   struct counters *counters, struct error *error);
/* Opens the logs, which needs no privilege. */
int following_start(struct following *f, const struct config *config, struct counters *counters,
                    struct error *error);
void following_close(struct following *f);

/* Reads a batch. Returns how many milliseconds may pass before the next call, at most `limit`. */
int following_turn(struct following *f, int limit);
/* At the stop: one more batch, for what was written just before the signal. */
void following_catch_up(struct following *f);
/* After pipeline_finish(): saves the last checkpoints, if all was delivered. */
void following_finish(struct following *f);

#endif
