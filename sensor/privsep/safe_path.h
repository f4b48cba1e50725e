/* Walks a path as root, through folders that others may write to. */
#ifndef STRAYFLOW_PRIVSEP_SAFE_PATH_H
#define STRAYFLOW_PRIVSEP_SAFE_PATH_H

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

/* Both descriptors are O_PATH ones. */
struct walked {
	int folder, fd; /* fd is -1 if only the last name is missing */
	char name[NAME_MAX + 1];
	struct stat info; /* of fd, or else of the folder */
};

/*
 * A symbolic link counts if root owns it, or if its owner also owns what the path ends at;
 * otherwise the result is -ELOOP. -EMLINK for a file with several names in a folder where another
 * user could have given it this one. -ENXIO for whatever is in /proc or /sys.
 * Call walked_close() after a failure too.
 */
int safe_path_walk(const char *path, bool follow_last, struct walked *out);
/* Opens the very file that was found. A descriptor or a negative errno. */
int walked_open(const struct walked *w, int flags);
void walked_close(struct walked *w);

#endif
