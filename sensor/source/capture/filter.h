/* A pcap-filter(7) expression, applied in user space to packets of any link type. */
#ifndef STRAYFLOW_SOURCE_CAPTURE_FILTER_H
#define STRAYFLOW_SOURCE_CAPTURE_FILTER_H

#include "base/counters.h"
#include "base/error.h"
#include "event/packet.h"

struct capture_filter;

/* With no text, *out stays as it is. -EINVAL if the expression suits no link type. */
int capture_filter_open(struct capture_filter **out, const char *text, struct counters *counters,
                        struct error *error);
void capture_filter_close(struct capture_filter *f); /* accepts NULL */

/*
 * Counts what it refuses. All packets pass a NULL filter. So do those of a link type that the
 * expression does not suit, which is logged once.
 */
bool capture_filter_passes(struct capture_filter *f, const struct packet *packet);

#endif
