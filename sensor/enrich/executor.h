/* Tells from a request to Docker's API which container an agent runs code in. */
#ifndef STRAYFLOW_ENRICH_EXECUTOR_H
#define STRAYFLOW_ENRICH_EXECUTOR_H

#include "event/event.h"

/* How the request names the container that it starts, or runs a command in; or empty. */
struct bytes executor_requested(const struct event *e);

#define EXECUTOR_REFERENCES 2

/*
 * The same for a process's container, by id and by name. False unless the process came from
 * outside the container, as one does that the engine starts.
 */
bool executor_entered(const struct process_facts *f, struct bytes out[EXECUTOR_REFERENCES]);
/* Whether the process started so soon after a request that it counts as its result. */
bool executor_is_in_time(const struct process_facts *f, int64_t requested);

#endif
