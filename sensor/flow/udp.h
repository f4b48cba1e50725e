/* UDP datagrams, each read once although it may be captured twice. */
#ifndef STRAYFLOW_FLOW_UDP_H
#define STRAYFLOW_FLOW_UDP_H

#include "flow/flow.h"

void udp_datagram(struct flow *f, const struct arrival *a);

/* A flow's first datagram may be put off until its owner is sure. This reads it. */
void udp_resume(struct flow *f);
/* Also reports a message that is not whole. */
void udp_give_up(struct flow *f);
size_t udp_held(const struct flow *f);
void udp_release(struct flow *f);

#endif
