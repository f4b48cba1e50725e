/* The state that the eBPF and procfs back ends share, and the answer that each gives. */
#ifndef STRAYFLOW_SOURCE_PROCESS_BACKEND_H
#define STRAYFLOW_SOURCE_PROCESS_BACKEND_H

#include "source/process/frameworks.h"
#include "source/process/memory_scan.h"
#include "source/process/netlink.h"
#include "source/process/options.h"
#include "source/process/processes.h"
#include "source/process/sockets.h"

struct backend_context {
	struct proc_options options;
	struct counter *stats;
	struct netlink *netlink;
	struct processes processes;
	struct frameworks frameworks;
	struct memory_scan memory_scan;
};

/* The watched process at one end of a flow. */
struct end_owner {
	struct process *process; /* borrowed until the next call; NULL if there is none */
	/* Unknown for a UDP socket that both sends and answers. */
	enum direction direction;
};

#endif
