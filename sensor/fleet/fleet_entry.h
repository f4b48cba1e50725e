/* Makes the event that rules see of a document that a sensor published. */
#ifndef STRAYFLOW_FLEET_FLEET_ENTRY_H
#define STRAYFLOW_FLEET_FLEET_ENTRY_H

#include "output/sink/shard.h"
#include "source/logs/record.h"

/* Start with all zeroes. It keeps its memory from one entry to the next. */
struct fleet_entry {
	struct record record; /* the result: its event */
	struct json_parser parser;
	struct record whole;
	char site[SHARD_SITE_SIZE];
};

/*
 * NULL if it is not one of Strayflow's ECS documents. The event borrows the document. `shard_by` is
 * one more path for rules to see, or empty.
 */
struct event *fleet_entry_read(struct fleet_entry *entry, struct bytes document,
                               struct origin origin, struct bytes shard_by);
/* The document's own value at this path, whether rules see it or not. */
struct bytes fleet_entry_value(const struct fleet_entry *entry, struct bytes path);
void fleet_entry_free(struct fleet_entry *entry);

#endif
