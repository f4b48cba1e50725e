/* Tells the source of packets which TCP flows it need not hand over. */
#ifndef STRAYFLOW_FLOW_BYPASS_H
#define STRAYFLOW_FLOW_BYPASS_H

#include "flow/flow.h"

/* Call for each segment of a flow that is not read. */
void bypass_offer(struct flow *f, const struct arrival *a);
/* Call when a flow ends, or is to be read after all. */
void bypass_end(struct flow *f);

#endif
