/*
 * The agents that have lost the network, by strayflow.agent.id. This is only the list: its
 * listeners make it real in the kernel, and keep it on disk. For the loop's thread alone.
 */
#ifndef STRAYFLOW_ENFORCE_QUARANTINE_H
#define STRAYFLOW_ENFORCE_QUARANTINE_H

#include "base/counters.h"

/* When the list is full, the agent that was put on it first is released. */
#define QUARANTINE_MAX_AGENTS 4096
#define QUARANTINE_MAX_ID 128
#define QUARANTINE_MAX_LISTENERS 4

struct quarantine;

/* `id` holds only during the call, which must not change the list. */
typedef void quarantine_fn(void *context, struct bytes id, bool quarantined);

int quarantine_open(struct quarantine **out, struct counters *counters);
/* Accepts NULL. */
void quarantine_close(struct quarantine *q);

/*
 * -EEXIST if it is there already; -EINVAL unless the id is printable ASCII with no space.
 * `since` is in the time of events.
 */
int quarantine_add(struct quarantine *q, struct bytes id, int64_t since);
/* -ENOENT if it is not there. */
int quarantine_release(struct quarantine *q, struct bytes id);
bool quarantine_holds(const struct quarantine *q, struct bytes id);
/* Whether it covers an event of that time. Packets are read late, and may be older. */
bool quarantine_covers(const struct quarantine *q, struct bytes id, int64_t time);
/* Calls `visit` for each agent, the earliest first. */
void quarantine_each(const struct quarantine *q, quarantine_fn *visit, void *context);

/* Calls `changed` now for each agent on the list, and then after each change. */
int quarantine_listen(struct quarantine *q, quarantine_fn *changed, void *context);
/* Ends the calls that have this context. */
void quarantine_unlisten(struct quarantine *q, const void *context);

#endif
