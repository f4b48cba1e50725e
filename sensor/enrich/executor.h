/* Tells from a request to Docker's API which container an agent runs code in. */
#ifndef STRAYFLOW_ENRICH_EXECUTOR_H
#define STRAYFLOW_ENRICH_EXECUTOR_H

#include "event/event.h"

/* How the request names the container that it starts, or runs a command in; or empty. */
struct bytes executor_requested(const struct event *e);

/* The requests for one container, each within 30 s of the one before. */
struct executor_claim {
	int64_t first, last;
	uint64_t standing; /* how many of them the engine has not refused */
};

/* Counts such a request. False if the event is only a later stage of one, or a refused one. */
bool executor_claim_add(struct executor_claim *claim, const struct event *e);
/*
 * A refusal takes back only its own request, or an agent could disown a container by asking for
 * something that fails.
 */
void executor_claim_answer(struct executor_claim *claim, const struct event *e);

#define EXECUTOR_REFERENCES 2

/*
 * The same for a process's container, by id and by name. False unless the process came from
 * outside the container, as one does that the engine starts.
 */
bool executor_entered(const struct process_facts *f, struct bytes out[EXECUTOR_REFERENCES]);
/* Whether the process started so soon after a request that it counts as its result. */
bool executor_is_in_time(const struct process_facts *f, const struct executor_claim *claim);

#endif
