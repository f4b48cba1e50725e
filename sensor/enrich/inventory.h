/*
 * What is known of each agent: the packages that it has loaded, and where it has connected. As a
 * stage, it gives an agent's events its version and advisories. A recording states the packages,
 * and a daemon reads them when it is told of a new agent.
 */
#ifndef STRAYFLOW_ENRICH_INVENTORY_H
#define STRAYFLOW_ENRICH_INVENTORY_H

#include "base/table.h"
#include "enrich/exposure.h"
#include "enrich/stage_type.h"

#define INVENTORY_MAX_AGENTS 4096
#define INVENTORY_MAX_PLACES 64 /* of an agent's services, and of its destinations */

struct inventory;

struct inventory_agent {
	struct table_node node;
	struct buffer id, framework, evidence;
	struct process *process; /* its first, or else the first that was seen */
	struct buffer packages;  /* a list as packages/package.h has it */
	struct exposure exposure;
	struct buffer services, destinations; /* each ended by a NUL */

	/* The daemon's. */
	struct buffer members; /* the GUIDs of its live processes, one after the other */
	int64_t first_seen;
	unsigned readings;
	bool put_off; /* a reading that is due had no time */
	bool ended;
};

/* Its stage is a struct inventory. */
extern const struct stage_type inventory_stage;

typedef void inventory_fn(void *context, struct inventory_agent *agent);

/* `found` is called for each new agent, and may set its packages. NULL takes it away. */
void inventory_watch(struct inventory *inv, inventory_fn *found, void *context);
/* The agent of an event that has a process and the agent's fields, or NULL. It may be added. */
struct inventory_agent *inventory_note(struct inventory *inv, const struct event *e);
/* Call it when an agent's packages have changed. */
void inventory_judge(const struct inventory *inv, struct inventory_agent *agent);
/* `visit` must not add an agent. */
void inventory_each(struct inventory *inv, inventory_fn *visit, void *context);

#endif
