/* Keeps the inventory of a daemon up to date, and writes its events. */
#ifndef STRAYFLOW_DAEMON_SOURCES_INVENTORY_SOURCE_H
#define STRAYFLOW_DAEMON_SOURCES_INVENTORY_SOURCE_H

#include "daemon/sources/source_type.h"

/* Adds the running agents as a JSON array, for `strayflow agents`. Accepts NULL. */
void inventory_source_answer(struct inventory_source *s, struct buffer *answer);

#endif
