/* Finds the route of each event, and remembers it for the next event of that kind. */
#ifndef STRAYFLOW_DETECT_ROUTER_H
#define STRAYFLOW_DETECT_ROUTER_H

#include "detect/route.h"

struct router;

int router_open(struct router **out, const struct rulebase *rules, const struct routing *routing);
/* Borrowed until the next call. NULL when memory runs out. */
const struct route *router_find(struct router *r, const struct event *e);
/* Whether some rule could take some event of this action and stage that comes from no log. */
bool router_wants(const struct router *r, enum event_action action, enum event_stage stage);
void router_close(struct router *r);

#endif
