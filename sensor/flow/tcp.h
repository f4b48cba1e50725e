/* What TCP's flags and numbers mean for a flow. */
#ifndef STRAYFLOW_FLOW_TCP_H
#define STRAYFLOW_FLOW_TCP_H

#include "flow/flow.h"

/* How far a segment lies from the flow's own numbers: to choose among flows with one key. */
uint32_t tcp_distance(const struct flow *f, const struct arrival *a);
/* Whether the segment opens another connection on the flow's ports. */
bool tcp_starts_anew(const struct flow *f, const struct arrival *a);
/* Takes the roles from a SYN or its answer. */
void tcp_note_roles(struct flow *f, const struct arrival *a);
void tcp_segment(struct flow *f, const struct arrival *a);

void tcp_on_reordering_over(struct flow *f);
void tcp_on_silence(struct flow *f);
/* Waits no longer for anything: reports what lies behind gaps, and what is unfinished. */
void tcp_give_up(struct flow *f);

#endif
