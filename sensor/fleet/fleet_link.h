/* Runs a worker's Redis requests on their own thread, so that the daemon's loop never waits. */
#ifndef STRAYFLOW_FLEET_FLEET_LINK_H
#define STRAYFLOW_FLEET_FLEET_LINK_H

#include "fleet/leases.h"

struct fleet_link;

/* The round must outlive the link. */
int fleet_link_open(struct fleet_link **out, struct lease_round *round, struct error *error);
/* Breaks off an exchange that is under way. Accepts NULL. */
void fleet_link_close(struct fleet_link *link);

/* Starts an exchange. The thread owns the round until fleet_link_wait() returns true. */
void fleet_link_start(struct fleet_link *link);
/* Whether the exchange ended within the time. `failure` then gets its message, or NULL. */
bool fleet_link_wait(struct fleet_link *link, int64_t time, const char **failure);

#endif
