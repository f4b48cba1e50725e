/* Lists the frameworks in environments and lock files. */
#ifndef STRAYFLOW_CMD_AGENTS_ON_DISK_H
#define STRAYFLOW_CMD_AGENTS_ON_DISK_H

#include "cmd/agents/listing.h"

/* Searches a folder, or reads a file. It logs what it cannot read, goes on, and returns false. */
bool on_disk_list(struct listing *listing, const struct knowledge *k, const char *path);

#endif
