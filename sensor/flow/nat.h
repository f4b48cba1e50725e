/*
 * A capture of all interfaces shows a forwarded packet as it comes in, and again as it goes out.
 * If an address was translated in between, that makes two flows, of which one is muted.
 */
#ifndef STRAYFLOW_FLOW_NAT_H
#define STRAYFLOW_FLOW_NAT_H

#include "flow/flow.h"

/* Call for each packet, before its flow reads it. */
void nat_note(struct flow *f, const struct arrival *a);
/* Whether a UDP flow that was muted as a copy has a datagram of its own, and so is another now. */
bool nat_is_over(const struct flow *f, const struct arrival *a);

#endif
