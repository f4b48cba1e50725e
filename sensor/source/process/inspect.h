/*
 * Reads the parts of /proc that only root may read of another user's process. Each call is a
 * request to the privileged process, if there is one.
 */
#ifndef STRAYFLOW_SOURCE_PROCESS_INSPECT_H
#define STRAYFLOW_SOURCE_PROCESS_INSPECT_H

#include <linux/capability.h>

#include "privsep/privsep.h"

/* What it takes to read the /proc folder of another user's process. */
#define INSPECT_CAPABILITIES (1ULL << CAP_DAC_READ_SEARCH | 1ULL << CAP_SYS_PTRACE)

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
/* The privileged halves of the four functions above. */
extern const struct privsep_handler inspect_link_handler, inspect_sockets_handler,
	inspect_facts_handler, inspect_list_handler;

/* For handlers: opens /proc/PID/name. A descriptor, or a negative errno. */
int inspect_open(uint64_t pid, const char *name, int flags);

#endif
