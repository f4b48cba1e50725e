/* nDPI's name for a flow's protocol. Nothing else comes from nDPI, and no other file uses it. */
#ifndef STRAYFLOW_FLOW_LABEL_H
#define STRAYFLOW_FLOW_LABEL_H

#include "base/bytes.h"

struct labeller;

/* One flow's. Start with all zeroes. */
struct label {
	struct ndpi_flow_struct *work;
	const char *name; /* lower case, owned by the labeller; NULL until it is known */
	unsigned packets;
};

int labeller_open(struct labeller **out);
void labeller_close(struct labeller *l); /* accepts NULL */

/* Shows nDPI a packet, from its IP header on, unless labelling is finished. */
void label_packet(struct labeller *l, struct label *label, struct bytes ip, int64_t time);
/* The memory that nDPI has for the flow, about. */
size_t label_held(const struct label *label);
/* Finishes labelling: releases that memory, and keeps the name. */
void label_finish(struct label *label);

#endif
