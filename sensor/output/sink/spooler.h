/* Moves a destination's records from memory to its spool, and syncs those that stay there. */
#ifndef STRAYFLOW_OUTPUT_SINK_SPOOLER_H
#define STRAYFLOW_OUTPUT_SINK_SPOOLER_H

#include "output/sink/delivery_state.h"

/* The thread, whose context is the delivery. Once `ending` is set, it stores and syncs what it can.
 */
void *spooler_run(void *context);

/* These two are called with the delivery's lock. */

/* Whether the spool holds a record that a power cut could take. */
bool spooler_has_unsafe(const struct delivery *d);
/* Below this number, no record in the spool is unsafe. */
uint64_t spooler_safe_below(const struct delivery *d);

#endif
