/* The query values of links in public pages. An agent that follows one has encoded nothing. */
#ifndef STRAYFLOW_TAINT_LINKS_H
#define STRAYFLOW_TAINT_LINKS_H

#include "base/table.h"
#include "event/event.h"

#define LINK_SLOTS 16384
#define LINK_QUERY_BYTES 512

/* Start with all zeroes. A later value takes an earlier one's slot. */
struct links {
	uint64_t slots[LINK_SLOTS];
};

/* One page on its way in. Start with all zeroes. */
struct link_reader {
	bool in_query;
	size_t len;
	uint8_t query[LINK_QUERY_BYTES];
};

void links_read(struct links *all, const struct table *hasher, struct link_reader *r,
                struct bytes page);
/* Sets the event's Encoded fields anew, as if its query lacked the values that pages gave. */
void links_excuse(const struct links *all, const struct table *hasher, struct event *e);

#endif
