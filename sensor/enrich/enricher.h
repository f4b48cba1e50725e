/* Adds to each event what the shipped rules ask: whose agent, which target, and which service. */
#ifndef STRAYFLOW_ENRICH_ENRICHER_H
#define STRAYFLOW_ENRICH_ENRICHER_H

#include "enrich/stage_type.h"

struct enricher;

/* Its stage is a struct enricher. */
extern const struct stage_type enricher_stage;

/* Whether the event's process belongs to an agent. It sets the agent's fields. */
bool enricher_identify(struct enricher *en, struct event *e);
/* Learns the process of an event that an earlier run has handled. */
void enricher_recall(struct enricher *en, struct event *e);

#endif
