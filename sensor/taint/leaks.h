/*
 * Follows an agent's requests and their answers, to prove that what came from inside has left.
 * A request or connection whose data holds a leak is handed on again, as STAGE_BODY.
 */
#ifndef STRAYFLOW_TAINT_LEAKS_H
#define STRAYFLOW_TAINT_LEAKS_H

#include "enrich/stage_type.h"

extern const struct stage_type leaks_stage;

#endif
