/* What the earlier files of a rotated log told, and its later files need. */
#ifndef STRAYFLOW_SOURCE_LOGS_HISTORY_H
#define STRAYFLOW_SOURCE_LOGS_HISTORY_H

#include "base/table.h"

/* Start with all zeroes. The auditd format sets both members when it first needs the table. */
struct log_history {
	struct table processes;
	void (*release)(struct table_node *node); /* frees one of the processes */
};

/* It can be used again afterwards. */
static inline void log_history_clear(struct log_history *h)
{
	table_free(&h->processes, h->release);
}

#endif
