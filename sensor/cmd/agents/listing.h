/* The rows that `agents` prints, as a table or as documents, and the exit status that they give. */
#ifndef STRAYFLOW_CMD_AGENTS_LISTING_H
#define STRAYFLOW_CMD_AGENTS_LISTING_H

#include "base/exit_status.h"
#include "enrich/knowledge.h"

struct listing;

struct listing_options {
	const struct knowledge *knowledge;
	bool ecs;
	bool of_files; /* the rows are packages on disk, and no processes */
	enum level fail_on;
};

int listing_open(struct listing **out, const struct listing_options *options, struct error *error);
void listing_close(struct listing *l); /* accepts NULL */

/* The event has the framework, and all else but what follows from the list of packages. */
void listing_add(struct listing *l, struct event *e, struct bytes packages);
/* Prints it. */
enum exit_status listing_finish(struct listing *l);

#endif
