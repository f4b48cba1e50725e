/* The internal services that an agent is expected to use: declared, or inferred from a request. */
#ifndef STRAYFLOW_ENRICH_SERVICES_H
#define STRAYFLOW_ENRICH_SERVICES_H

#include "base/lru.h"
#include "enrich/target.h"

struct services {
	struct lru inferred; /* by endpoint */
	struct lru inside;   /* the internal address that DNS gave a name */
	struct lru resolved; /* the declared names that DNS gave an address */
};

/* Sets the fields of a connection to a resolver, and returns whether it is one. */
bool services_judge_resolver(const struct target *t, struct event *e);
/*
 * For an agent's event: sets the service's fields, or InternalAccess. If the agent uses an internal
 * proxy that is not expected, that proxy becomes the target.
 */
void services_judge(struct services *s, const struct knowledge *k, struct target *t,
                    struct event *e);
/* Gives a name behind a proxy the internal address that DNS was seen to give it. */
void services_resolve(struct services *s, const struct knowledge *k, struct target *t);
/* Learns where internal and declared names are, from a DNS answer. */
void services_note_answer(struct services *s, const struct knowledge *k, struct event *e);

#endif
