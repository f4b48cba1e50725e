/* Tells the packet source which TCP flows are no longer read, so the kernel can skip them. */
#ifndef STRAYFLOW_FLOW_BYPASS_H
#define STRAYFLOW_FLOW_BYPASS_H

#include "flow/flow.h"
#include "flow/hooks.h"

struct bypass_hook {
	flow_table_bypass_fn *call; /* may be NULL */
	void *context;
};

/* One flow's. Start with all zeroes. */
struct bypass {
	int64_t since;  /* when the source was last told, or 0 */
	uint64_t netns; /* the namespace that it was told of */
	size_t cost;    /* of the segments that came in vain, in bytes */
};

/* Call for each segment of a flow that is not read. */
void bypass_offer(struct bypass *b, const struct flow *f, const struct flow_packet *p,
                  const struct bypass_hook *hook);
/* Call when a flow ends, or is to be read after all. */
void bypass_end(struct bypass *b, const struct flow *f, const struct bypass_hook *hook);

#endif
