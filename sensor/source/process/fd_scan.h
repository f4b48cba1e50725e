/* Finds the process that holds a socket, by reading descriptors in /proc as seldom as it can. */
#ifndef STRAYFLOW_SOURCE_PROCESS_FD_SCAN_H
#define STRAYFLOW_SOURCE_PROCESS_FD_SCAN_H

#include "base/error.h"
#include "source/process/stats.h"

/* Sockets remembered. When that is full, the longest unused one goes. */
#define FD_SCAN_CACHE_MAX 65536

struct fd_scan;

/* Looks only at the processes below a cgroup2 folder, or at all if it is NULL. */
int fd_scan_open(struct fd_scan **out, const char *cgroup, size_t max, struct counter *stats,
                 struct error *error);
void fd_scan_close(struct fd_scan *scan); /* accepts NULL */

/* The pid, or 0. */
uint32_t fd_scan_find(struct fd_scan *scan, uint32_t inode);

#endif
