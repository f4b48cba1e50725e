/* Whose a flow is, and which way it goes. The owner is fixed once an event has named it. */
#ifndef STRAYFLOW_FLOW_OWNER_H
#define STRAYFLOW_FLOW_OWNER_H

#include "flow/flow.h"

/* Takes a process that has one end. The client's wins over the listener's. */
void owner_offer(struct flow *f, struct process *process, enum attribution attribution,
                 unsigned end);
/* Reads the packet's flags and comments. Call it before the flow counts the packet as seen. */
void owner_from_packet(struct flow *f, const struct arrival *a);
/* Asks the look-up callback, if the flow has no owner. */
void owner_look_up(struct flow *f);
/* Whether a datagram comes from a later socket on the flow's ports, which UDP does not show. */
bool owner_has_changed(const struct flow *f, const struct arrival *a);
bool owner_is(const struct flow *f, const struct process *process);
enum direction owner_direction(const struct flow *f);

#endif
