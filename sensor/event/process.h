/* What is known of a process, as of one exec. Counted references; one thread at a time. */
#ifndef STRAYFLOW_EVENT_PROCESS_H
#define STRAYFLOW_EVENT_PROCESS_H

#include "base/bytes.h"

/* Ancestors kept behind a process. A longer chain is cut, so a fork loop cannot grow one. */
#define PROCESS_MAX_DEPTH 32
#define PROCESS_GUID_SIZE sizeof("01234567-0123-0123-0123-0123456789ab")

/* How the process of an event is known. */
enum attribution {
	ATTRIBUTION_NONE,
	ATTRIBUTION_EBPF,
	ATTRIBUTION_PROCFS,
	ATTRIBUTION_CAPTURE,
	ATTRIBUTION_LOG,
	ATTRIBUTION_ASSUMED,
};

/* What a container's engine calls it. */
enum container_name {
	CONTAINER_NAME,
	CONTAINER_IMAGE,
	CONTAINER_POD,
	CONTAINER_NAMESPACE, /* the pod's */
	CONTAINER_NAME_COUNT
};

/* Zero and empty stand for unknown. */
struct process_facts {
	uint32_t pid;
	int64_t start;
	/*
	 * Bytes that tell this process from every other, on any host and at any time, such as
	 * boot id, pid and start ticks. The GUID is their hash. If empty: pid and start.
	 */
	struct bytes identity;
	struct bytes guid; /* where a recording states it; the identity is then not needed */
	struct bytes executable;
	struct bytes command_line; /* the arguments, joined by spaces */
	bool truncated;            /* the command line was longer */
	struct bytes directory;
	bool has_uid;
	uint32_t uid;
	struct bytes user;
	struct bytes cgroup;
	struct bytes container_id;
	struct bytes container[CONTAINER_NAME_COUNT];
	struct bytes framework; /* the agent framework, where the source states it */
	struct bytes evidence;  /* and how it knows: "imported smolagents" */
	struct bytes agent_id, agent_command_line; /* where a recording states its agent */
	struct bytes agent_packages;               /* and what that has loaded */
	struct process *parent;
};

struct process {
	struct process_facts facts; /* owns its text, and a reference to the parent */
	char guid[PROCESS_GUID_SIZE];
	unsigned depth; /* ancestors kept */
	unsigned references;
};

/* Copies the facts. The caller holds one reference. NULL when memory runs out. */
struct process *process_new(const struct process_facts *facts);
/* Both accept NULL. */
struct process *process_hold(struct process *p);
void process_release(struct process *p);

/* The GUID that belongs to these bytes. */
void process_make_guid(struct bytes identity, char guid[PROCESS_GUID_SIZE]);
const char *attribution_name(enum attribution attribution);

#endif
