/* The settings of process attribution, which its back ends read too. */
#ifndef STRAYFLOW_SOURCE_PROCESS_OPTIONS_H
#define STRAYFLOW_SOURCE_PROCESS_OPTIONS_H

#include "base/counters.h"
#include "event/packet.h"
#include "source/process/frameworks.h"

enum proc_backend {
	PROC_AUTO, /* eBPF if it can be had, else procfs */
	PROC_EBPF,
	PROC_PROCFS,
};

struct proc_options {
	const char *cgroup; /* a cgroup2 folder, whose subtree is watched; NULL: the whole host */
	enum proc_backend backend;
	/* Only eBPF reports socket events and execs. The callbacks may call proc_lookup(). */
	void (*on_socket_event)(void *context, const struct socket_event *event);
	void *socket_event_context;
	struct event_sink events; /* gets a `process` event for each exec */
	bool exec_events;         /* false: none is made */
	struct counters *counters;
	/* Copied. A process that imports several is named after the first. */
	const struct proc_framework *frameworks;
	size_t framework_count;
};

#endif
