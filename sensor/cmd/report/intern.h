/* Numbers distinct texts from 0, in the order in which they first come. The caller sets the cap. */
#ifndef STRAYFLOW_CMD_REPORT_INTERN_H
#define STRAYFLOW_CMD_REPORT_INTERN_H

#include "base/arena.h"
#include "base/table.h"

struct intern_entry {
	struct table_node node;
	uint32_t number;
	uint32_t tag; /* equal texts with different tags are different entries */
	size_t len;
	uint8_t text[];
};

struct intern {
	struct table table;
	struct arena arena;
	size_t count, bytes;
	bool failed; /* memory ran out; sticky */
};

int intern_init(struct intern *p);
void intern_free(struct intern *p); /* accepts a zeroed one */
/* Returns the text's number. A new text gets the value that `count` had before the call. */
uint32_t intern_add(struct intern *p, uint32_t tag, struct bytes text);
bool intern_holds(const struct intern *p, uint32_t tag, struct bytes text);

/* In order of number: start with NULL, and get NULL after the last. */
static inline const struct intern_entry *intern_next(const struct intern *p,
                                                     const struct intern_entry *entry)
{
	struct table_node *next = entry ? entry->node.newer : p->table.oldest;

	return next ? CONTAINER_OF(next, struct intern_entry, node) : NULL;
}

#endif
