/* The names of this host's containers. The privileged process is asked once for each. */
#ifndef STRAYFLOW_SOURCE_PROCESS_CONTAINERS_H
#define STRAYFLOW_SOURCE_PROCESS_CONTAINERS_H

#include "base/lru.h"
#include "event/process.h"
#include "privsep/privsep.h"

#define CONTAINERS_MAX 2048

struct containers {
	struct lru known; /* by id */
	struct counter *stats;
	int64_t paid_at; /* when the time spent on asking is within its share again */
};

int containers_init(struct containers *c, struct counter *stats);
void containers_free(struct containers *c); /* accepts a zeroed one */

/* Sets the names of the container that a cgroup lies in. They hold until the next call. */
void containers_name(struct containers *c, struct bytes cgroup,
                     struct bytes names[CONTAINER_NAME_COUNT]);

/* The privileged half. */
extern const struct privsep_handler container_names_handler;

#endif
