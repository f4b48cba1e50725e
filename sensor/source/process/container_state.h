/* Reads a container's names from what its engine keeps on the host's disk. */
#ifndef STRAYFLOW_SOURCE_PROCESS_CONTAINER_STATE_H
#define STRAYFLOW_SOURCE_PROCESS_CONTAINER_STATE_H

#include "base/bytes.h"
#include "event/process.h"

#define CONTAINER_NAME_SIZE 384

/* By enum container_name. Each is empty, or printable ASCII without spaces. */
struct container_state {
	char names[CONTAINER_NAME_COUNT][CONTAINER_NAME_SIZE];
};

enum container_file {
	CONTAINER_FILE_DOCKER,   /* config.v2.json */
	CONTAINER_FILE_BUNDLE,   /* the config.json of containerd */
	CONTAINER_FILE_CRIO,     /* that of CRI-O */
	CONTAINER_FILE_STORAGE,  /* the containers.json of podman */
	CONTAINER_FILE_LOG_NAME, /* the name of one of kubelet's log files */
	CONTAINER_FILE_COUNT
};

/* Fills the names that are still empty. */
void container_state_parse(enum container_file kind, struct bytes text, struct bytes id,
                           struct container_state *state);
/* The same, from all engines' files below `root`, an open folder. `id` is 64 hex digits. */
void container_state_read(int root, struct bytes id, struct container_state *state);

#endif
