/* Finds the master, as in Redis's guidelines for Sentinel clients. */
#ifndef STRAYFLOW_REDIS_SENTINEL_H
#define STRAYFLOW_REDIS_SENTINEL_H

#include "redis/node.h"

/* Asks one Sentinel. `watch` gets a connection that hears of failovers, if it allows that. */
int sentinel_ask(struct redis_node **watch, struct redis_address *master,
                 const struct redis_url *url, const struct transport_peer *sentinel,
                 struct transport_limits limits, struct error *error);
/* Asks the node itself whether it is the master, as a Sentinel's answer may be out of date. */
int sentinel_confirm_master(struct redis_node *node, struct error *error);
/* Whether a failover was announced. Does not wait. A watch that has broken becomes NULL. */
bool sentinel_switched(struct redis_node **watch, const struct redis_url *url);

#endif
