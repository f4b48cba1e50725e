/* Whether an agent may reach its target, as an expected service, and what it may send there. */
#ifndef STRAYFLOW_ENRICH_SERVICES_H
#define STRAYFLOW_ENRICH_SERVICES_H

#include "enrich/inference.h"
#include "enrich/names.h"

struct services {
	struct names names;
	struct inference inference;
};

/*
 * For an agent's connection, request or ClientHello: fills in the target's name, permission and
 * shape. On the first two it sets the service's fields, or InternalAccess. If the agent uses an
 * internal proxy that is not expected, that proxy becomes the target.
 */
void services_judge(struct services *s, const struct knowledge *k, struct target *t,
                    struct event *e);
/* The permission for the name in a question to one of the host's resolvers. */
void services_judge_lookup(const struct knowledge *k, struct target *t, const struct event *e);

#endif
