/* Finds the process that holds a socket, by reading descriptors in /proc as seldom as it can. */
#ifndef STRAYFLOW_SOURCE_PROCESS_HOLDERS_H
#define STRAYFLOW_SOURCE_PROCESS_HOLDERS_H

#include "base/error.h"
#include "source/process/stats.h"

/* Sockets remembered. When that is full, the longest unused one goes. */
#define HOLDERS_MAX 65536

struct holders;

/* Looks only at the processes below a cgroup2 folder, or at all if it is NULL. */
int holders_open(struct holders **out, const char *cgroup, size_t max, struct counter *stats,
                 struct error *error);
void holders_close(struct holders *h); /* accepts NULL */

/* The pid, or 0. */
uint32_t holders_find(struct holders *h, uint32_t inode);

#endif
