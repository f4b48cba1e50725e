/* A flow's events: its own, and the fields that it gives to those of its protocol. */
#ifndef STRAYFLOW_FLOW_FLOW_EVENT_H
#define STRAYFLOW_FLOW_FLOW_EVENT_H

#include "flow/flow.h"

extern const struct conversation_host report_host;

/* Makes the connection event, unless that has been done. */
void flow_event_settle(struct flow *f);
/* Lets nDPI see a packet that no protocol of ours has taken, while the flow is unsettled. */
void flow_event_label(struct flow *f, const struct arrival *a);

#endif
