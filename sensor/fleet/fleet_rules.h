/* What a worker must know of the rules that its entries feed. */
#ifndef STRAYFLOW_FLEET_FLEET_RULES_H
#define STRAYFLOW_FLEET_FLEET_RULES_H

#include "detect/route.h"
#include "redis/url.h"

/* An entry has this log source only: the sensors have run every other rule. */
extern const struct routing fleet_routing;

/* Whether entries reach this detection. */
bool fleet_rules_feed(const struct rulebase *rules, const struct sigma_rule *rule);
/* How far back a correlation on the fleet's entries can look; 0 if there is none. */
int64_t fleet_rules_span(const struct rulebase *rules);
/* Warns of each correlation whose groups the URL's shards would split, or that no rule applies. */
void fleet_rules_check(const struct rulebase *rules, const struct redis_url *url);

#endif
