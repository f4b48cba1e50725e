/*
 * Holds an agent's silent connection to loopback for a moment. A client that is refused on ::1 and
 * served on 127.0.0.1, or that waits for its executor to start, shows what it wanted only with
 * its next request. If the same agent then asks an expected service at the same address and port,
 * the held connection counts as one to that service.
 */
#ifndef STRAYFLOW_ENRICH_RETRY_WAIT_H
#define STRAYFLOW_ENRICH_RETRY_WAIT_H

#include "enrich/stage_type.h"

extern const struct stage_type retry_wait_stage;

#endif
