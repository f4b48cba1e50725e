/* User names from a passwd file. NSS is not asked: it may wait for a directory server. */
#ifndef STRAYFLOW_SOURCE_PROCESS_USERS_H
#define STRAYFLOW_SOURCE_PROCESS_USERS_H

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/timestamp.h"

#define USERS_MAX_FILE ((size_t)4 << 20) /* users beyond it have no name */
#define USERS_RECHECK (5 * SECOND)

/* Start with { .path = ... }. */
struct users {
	const char *path;
	struct buffer text;
	struct user_entry *entries; /* by uid */
	size_t count;
	struct stat read_from;
	int64_t next_check;
};

/* Empty if unknown; borrowed until the next call. `now` is of any clock that never jumps. */
struct bytes users_name(struct users *u, uint32_t uid, int64_t now);
void users_free(struct users *u);

#endif
