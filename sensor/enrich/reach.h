/*
 * Which declarations an agent's connection or request lacks, for enforcement. Inference counts for
 * nothing here. Nor do a row's limits to some agents and requests, since the kernel has one set of
 * address rules for all agents, and judges a connection before it has a request.
 */
#ifndef STRAYFLOW_ENRICH_REACH_H
#define STRAYFLOW_ENRICH_REACH_H

#include "enrich/names.h"

/*
 * Sets FIELD_LACKS_INSIDE, FIELD_LACKS_OUTSIDE and FIELD_AS_DESTINATION. Each is NAME=PLACE as
 * --define takes it, or empty if no declaration can spell the place.
 */
void reach_judge(struct names *names, const struct knowledge *k, const struct target *t,
                 struct event *e);

#endif
