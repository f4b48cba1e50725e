/* Takes each event through the table of stages (event/stage.h), and then to a sink. */
#ifndef STRAYFLOW_ENGINE_STAGES_H
#define STRAYFLOW_ENGINE_STAGES_H

#include "enrich/stage_type.h"

struct stages;

int stages_open(struct stages **out, const struct stage_settings *settings,
                struct counters *counters, struct event_sink sink);
/* Close the sources first, since they hold the stages' body watchers. Accepts NULL. */
void stages_close(struct stages *s);
/* For a reload. What the stages know of agents and their data stays. */
void stages_configure(struct stages *s, const struct stage_settings *settings);

struct event_sink stages_sink(struct stages *s);
void stages_advance(struct stages *s, int64_t now);
/* Whether an event that came in has yet to reach the sink. */
bool stages_hold_events(const struct stages *s);
/* Hands on the events that are held back. */
void stages_flush(struct stages *s);
void stages_hurry(struct stages *s);

/* For questions about a process that are no events: see enrich/enricher.h. */
struct enricher *stages_enricher(struct stages *s);
/* See enrich/causes.h. */
struct causes *stages_causes(struct stages *s);
/* See enforce/policy.h. */
struct inventory *stages_inventory(struct stages *s);
struct policy *stages_policy(struct stages *s);

#endif
