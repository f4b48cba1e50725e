/* Finds the TLS in the files whose code a process has mapped. It needs TLS_FILES_CAPABILITIES. */
#ifndef STRAYFLOW_SOURCE_TLS_TLS_FILES_H
#define STRAYFLOW_SOURCE_TLS_TLS_FILES_H

#include "source/process/inspect.h"
#include "source/tls/probe_plan.h"

/* Either of the last two opens /proc/PID/map_files. A perf event may need the first of them. */
#define TLS_FILES_CAPABILITIES                                                                     \
	(INSPECT_CAPABILITIES | 1ULL << CAP_SYS_ADMIN | 1ULL << CAP_CHECKPOINT_RESTORE)

bool tls_files_are_in_reach(void); /* whether this thread has enough of them */

/* Why a process's TLS, or some of it, is not read. */
enum tls_cause {
	TLS_CAUSE_NONE,
	TLS_CAUSE_NO_LIBRARY,
	TLS_CAUSE_STRIPPED,
	TLS_CAUSE_FUSE,
	TLS_CAUSE_BAD_FILE,
	TLS_CAUSE_DENIED,
	TLS_CAUSE_SLOW,
	TLS_CAUSE_TOO_MANY,
	TLS_CAUSE_ENDED,
	TLS_CAUSE_REFUSED,
	TLS_CAUSE_UNMARKED,
};

const char *tls_cause_text(enum tls_cause cause); /* NULL for TLS_CAUSE_NONE */
enum tls_cause tls_cause_of_error(int err);

/* As fstat() has it. */
struct tls_file_id {
	uint64_t device, inode;
};

struct tls_file {
	int fd; /* O_PATH */
	struct tls_file_id id;
	struct probe_plan plan;
};

/*
 * Calls `visit`, unless that is NULL, for each file that has sites to probe. It may see a file
 * twice. Gives the first cause that a file or a visit had. It forks, and a mount can make it hang.
 */
enum tls_cause tls_files_walk(uint32_t pid, bool may_probe_returns,
                              enum tls_cause (*visit)(void *context, const struct tls_file *file),
                              void *context);

/* Why a daemon could not read this running process's TLS; NULL if it could. It needs no daemon. */
const char *tls_files_unread_cause(uint32_t pid);

#endif
