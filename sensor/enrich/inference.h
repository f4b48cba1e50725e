/*
 * Reads the answer to a request that has a service's shape, and settles whether the server is
 * one. The request itself goes on at once. If the answer refutes it, or is the first to confirm
 * the server, the request comes again as STAGE_VERDICT.
 */
#ifndef STRAYFLOW_ENRICH_INFERENCE_H
#define STRAYFLOW_ENRICH_INFERENCE_H

#include <sys/queue.h>

#include "base/lru.h"
#include "enrich/target.h"

struct inference {
	const struct knowledge *knowledge;
	struct event_sink next;
	struct lru servers; /* by kind and endpoint: those that have been confirmed */
	struct lru stock;   /* by endpoint and answer: what was said to requests of no shape */
	TAILQ_HEAD(, trial) open; /* oldest first */
	size_t open_count;
	struct counter *given_up;
	struct event event;
};

/* What a request would have the server be. */
struct claim {
	const struct service_kind *kind; /* NULL if the request has no shape */
	const struct place *server;
	struct bytes request; /* "METHOD /path" */
	bool declared, prompt;
};

int inference_init(struct inference *in, struct counters *counters, struct counter *evicted,
                   struct event_sink next);
/* Every body watcher must be closed before. */
void inference_free(struct inference *in);

/* Whether an exchange has shown the server to be of this kind. */
bool inference_has_passed(struct inference *in, const struct service_kind *kind,
                          const struct place *server, struct arena *arena);
/* Watches a request on the wire. The shape lasts as long as the event; NULL without memory. */
struct service_shape *inference_watch(struct inference *in, const struct claim *claim,
                                      struct event *request);
/* A log's record shows no more of the answer than its status. Returns whether that will do. */
bool inference_judge_record(struct inference *in, const struct claim *claim, struct event *record);
/* Gives up on answers that are overdue. */
void inference_advance(struct inference *in, int64_t now);

#endif
