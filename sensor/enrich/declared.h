/*
 * What the knowledge says of a place. Nothing here depends on traffic seen earlier, so a place's
 * name must be one that the caller has reason to believe: see names.h.
 */
#ifndef STRAYFLOW_ENRICH_DECLARED_H
#define STRAYFLOW_ENRICH_DECLARED_H

#include "enrich/knowledge.h"

/* Who asks, and for what. A row may be limited to some agents and requests; NULL ignores that. */
struct use {
	struct bytes framework, command_line;
	struct bytes request; /* "METHOD /path"; empty if there is none */
};

/* The first row of `services` that covers the use, or NULL. */
const struct service *declared_service(const struct knowledge *k, const struct place *p,
                                       const struct use *use);
bool declared_destination(const struct knowledge *k, const struct place *p, const struct use *use);
/* The row of `model_providers`, or NULL. */
const struct model_provider *declared_provider(const struct knowledge *k, const struct place *p);
/* The row of `system_sockets`, or NULL. */
const struct system_socket *declared_system_socket(const struct knowledge *k,
                                                   const struct place *p);
bool declared_resolver(const struct knowledge *k, const struct place *p);
/* Whether a service or destination is declared by a pattern that fits this name, on any port. */
bool declared_name(const struct knowledge *k, struct bytes name);

#endif
