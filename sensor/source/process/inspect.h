/*
 * What only root may learn of another user's process. Each question goes to the privileged process
 * if there is one, and the inspect_serve functions are what it runs. They trust no argument.
 */
#ifndef STRAYFLOW_SOURCE_PROCESS_INSPECT_H
#define STRAYFLOW_SOURCE_PROCESS_INSPECT_H

#include "privsep/privsep.h"
#include "source/process/markers.h"

enum inspect_link {
	INSPECT_EXECUTABLE,
	INSPECT_DIRECTORY
};

/* Files of /proc/PID that anyone may read, unless it is mounted with hidepid. */
enum inspect_facts {
	INSPECT_STAT,
	INSPECT_STATUS,
	INSPECT_ARGUMENTS,
	INSPECT_CGROUP
};

#define INSPECT_ALL_FDS UINT32_MAX

struct inspect_socket {
	uint32_t fd, inode;
};

/* The reply's data is the path. */
int inspect_link(uint32_t pid, enum inspect_link link, struct privsep_reply *reply);
/*
 * The reply's data is an array of struct inspect_socket, for one descriptor or all. It ends with
 * the wanted inode if that is there, and may leave out others.
 */
int inspect_sockets(uint32_t pid, uint32_t fd, uint32_t wanted, struct privsep_reply *reply);
/* The reply's data is the file's start; of stat and status, only as far as the sensor needs. */
int inspect_facts(uint32_t pid, enum inspect_facts file, struct privsep_reply *reply);
/* The reply's data is an array of the next uint32_t pids above `after`; full if more follow. */
int inspect_list(uint32_t after, struct privsep_reply *reply);
/* As markers_find(), within LOOK_MAX_BYTES and LOOK_MAX_TIME. */
struct markers_result inspect_markers(uint32_t pid, const struct framework_signs *markers);

privsep_serve_fn inspect_serve_link, inspect_serve_sockets, inspect_serve_markers,
	inspect_serve_facts, inspect_serve_list;

/* For those who serve: /proc/PID/name, opened, or a negative errno. */
int inspect_open(uint64_t pid, const char *name, int flags);

#endif
