/* Live capture through libpcap. Only opening needs privileges. Not thread-safe. */
#ifndef STRAYFLOW_SOURCE_CAPTURE_LIVE_H
#define STRAYFLOW_SOURCE_CAPTURE_LIVE_H

#include "base/counters.h"
#include "base/error.h"
#include "event/packet.h"

/* The kernel hands over packets in batches, and holds one back for about this long. */
#define CAPTURE_LIVE_DELAY_MS 10

/* All zeroes gives the defaults. */
struct capture_live_options {
	const char *interface; /* default: "any" */
	const char *filter;    /* in the syntax of pcap-filter(7); default: none */
	size_t buffer_size;    /* of the kernel's ring, in bytes */
};

struct capture_live;

/* -EPERM without privileges, -ENODEV for an unknown interface, -EINVAL for a bad filter. */
int capture_live_open(struct capture_live **out, const struct capture_live_options *options,
                      struct counters *counters, struct error *error);
/* Accepts NULL. */
void capture_live_close(struct capture_live *live);

/* The same until the close. Read when it polls as readable, or as in error. */
int capture_live_fd(const struct capture_live *live);

/*
 * 1 with a packet, which is borrowed until the next call; 0 if none waits; or a negative errno if
 * capture cannot go on. It never blocks. An interface that goes down is no failure: that is logged
 * and counted, and capture resumes when it is back.
 */
int capture_live_next(struct capture_live *live, struct packet *packet, struct error *error);

/*
 * Call about once a second, and before the counters are read at exit. Adds the kernel's drops
 * to `capture_dropped`, and looks for an interface that went away.
 */
void capture_live_tick(struct capture_live *live);

#endif
