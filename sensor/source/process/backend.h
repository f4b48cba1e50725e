/* What the two back ends share, and what each must answer. */
#ifndef STRAYFLOW_SOURCE_PROCESS_BACKEND_H
#define STRAYFLOW_SOURCE_PROCESS_BACKEND_H

#include "source/process/frameworks.h"
#include "source/process/looks.h"
#include "source/process/netlink.h"
#include "source/process/proc.h"
#include "source/process/processes.h"
#include "source/process/sockets.h"

struct backend_context {
	struct proc_options options;
	struct counter *stats;
	struct netlink *netlink;
	struct processes processes;
	struct frameworks frameworks;
	struct looks looks;
};

/* The watched process at one end of a flow. */
struct end_owner {
	struct process *process; /* borrowed until the next call; NULL if there is none */
	/* Unknown for a UDP socket that both sends and answers. */
	enum direction direction;
};

#endif
