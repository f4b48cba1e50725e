/*
 * Remembers where outside servers redirect agents to, so that an internal request can name the
 * page that caused it.
 */
#ifndef STRAYFLOW_ENRICH_REDIRECTS_H
#define STRAYFLOW_ENRICH_REDIRECTS_H

#include "base/lru.h"
#include "event/event.h"

struct redirects {
	struct lru seen; /* by agent and destination */
};

int redirects_init(struct redirects *r, struct counters *counters);
/* Every body watcher must be closed before. */
void redirects_free(struct redirects *r);

/* Watches the answer to an agent's request to the outside. */
void redirects_watch(struct redirects *r, struct event *request);
/* The outside URL that has just redirected the event's agent to this place; or empty. */
struct bytes redirects_find(struct redirects *r, const struct place *to, struct event *e);

#endif
