/* Moves a destination's records to its sink, and tries again for as long as that makes sense. */
#ifndef STRAYFLOW_OUTPUT_SINK_SENDER_H
#define STRAYFLOW_OUTPUT_SINK_SENDER_H

#include "output/sink/delivery_state.h"

/* The thread, whose context is the delivery. */
void *sender_run(void *context);

#endif
