/* Where a connection, request or look-up really goes. */
#ifndef STRAYFLOW_ENRICH_TARGET_H
#define STRAYFLOW_ENRICH_TARGET_H

#include "enrich/knowledge.h"
#include "event/event.h"

/* False if the event says nothing of its destination. */
bool target_find(struct target *t, const struct knowledge *k, struct event *e);
/* Empty for a public place. */
struct bytes target_class_of(const struct knowledge *k, const struct place *p);
/* Sets the fields of the target. */
void target_describe(const struct target *t, const struct knowledge *k, struct event *e);
/* The same, for a request whose peer has turned out to be no proxy. */
void target_describe_peer(const struct knowledge *k, struct event *e);
/* The path as a server may read it: unescaped, and without empty and dot segments. */
struct bytes target_plain_path(const struct target *t, struct arena *arena);

#endif
