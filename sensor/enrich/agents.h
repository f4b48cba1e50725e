/* Tells which agent an event's process is, or belongs to. */
#ifndef STRAYFLOW_ENRICH_AGENTS_H
#define STRAYFLOW_ENRICH_AGENTS_H

#include "base/lru.h"
#include "enrich/knowledge.h"
#include "event/event.h"

/* Sets the agent's fields, and returns whether there is one. `members` remembers its processes. */
bool agents_identify(struct lru *members, const struct knowledge *k, struct event *e);
/* For a request at STAGE_RESPONSE: a container that the engine refused to run is not the agent's.
 */
void agents_note_response(struct lru *members, struct event *e);
/* Whether the tables alone make the process an agent: it is declared, or runs a launcher. */
bool agents_fit(const struct knowledge *k, const struct process_facts *facts, struct arena *arena);

#endif
