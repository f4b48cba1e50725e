/*
 * A replay on several threads. Each parses a block of a log; has its turn to merge and enrich the
 * records; matches them; and has its turn to correlate and deliver those that matched. Turns go
 * round in the order of the input, so the output is that of one thread, and a record stays in one
 * core's cache from its text to its verdict.
 */
#ifndef STRAYFLOW_ENGINE_WORKERS_H
#define STRAYFLOW_ENGINE_WORKERS_H

#include "engine/inputs.h"
#include "engine/pipeline.h"

/*
 * Reads the inputs to their end, with as many of `jobs` threads as can be had. No input may be a
 * pipe. 0, or -EPIPE if the outputs gave up first, or -ENOMEM with nothing read.
 */
int workers_run(struct inputs *inputs, struct pipeline *pipeline, unsigned jobs);

#endif
