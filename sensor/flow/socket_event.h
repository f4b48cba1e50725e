/* What the kernel's notices mean for flows. */
#ifndef STRAYFLOW_FLOW_SOCKET_EVENT_H
#define STRAYFLOW_FLOW_SOCKET_EVENT_H

#include "flow/flow.h"

void socket_event_apply(struct flow_table *n, const struct socket_event *notice);

#endif
