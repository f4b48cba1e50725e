/* The paths that a follower has met, in capped hash tables. */
#ifndef STRAYFLOW_SOURCE_LOGS_FOLLOW_NAMES_H
#define STRAYFLOW_SOURCE_LOGS_FOLLOW_NAMES_H

#include "source/logs/history.h"

/* A path under which a log is followed, or was refused. */
struct follow_name {
	struct table_node node;
	struct log_history history;
	size_t files; /* that are open under this name: the log, and its rotated files */
	bool seen;    /* since the last sweep */
	bool refused; /* a warning has said so, and it has not been opened since */
	char path[];
};

struct follow_names {
	struct table current; /* the names in use */
	struct table kept;    /* the paths that events point to, which must outlive their files */
};

int follow_names_init(struct follow_names *names, size_t max_current, size_t max_kept);
void follow_names_free(struct follow_names *names); /* accepts one of all zeroes */

/*
 * Finds or adds the name. NULL if memory runs out or the table is full. A name `for_open_file` is
 * added to a full table too, as the caller caps its open files.
 */
struct follow_name *follow_names_get(struct follow_names *names, const char *path,
                                     bool for_open_file);
/* Frees each name that has no open file and was not asked for since the last sweep. */
void follow_names_sweep(struct follow_names *names);
/* A copy of the path that lasts until follow_names_free(). NULL if there is no room for it. */
const char *follow_names_keep(struct follow_names *names, const char *path);

#endif
