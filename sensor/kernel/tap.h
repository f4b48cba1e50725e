/*
 * The eBPF side of packet capture: it hands over the loopback traffic of other network namespaces,
 * and holds back the packets of flows that are no longer read. Not thread-safe.
 */
#ifndef STRAYFLOW_KERNEL_TAP_H
#define STRAYFLOW_KERNEL_TAP_H

#include "base/counters.h"
#include "base/error.h"
#include "event/packet.h"

struct tap_options {
	const char *cgroup; /* a cgroup2 folder, whose subtree is watched; NULL: the whole host */
	/* The packet is borrowed. The callback may call tap_bypass(). */
	void (*packet)(void *context, const struct packet *packet);
	void *context;
	struct counters *counters;
};

struct tap;

/* Only this and tap_sift() need privileges. */
int tap_open(struct tap **out, const struct tap_options *options, struct error *error);
void tap_close(struct tap *t); /* accepts NULL */

/* Makes tap_bypass() apply to a packet socket too. Its present filter stays in force. */
int tap_sift(struct tap *t, int socket, struct error *error);

/* Readable when many packets wait: call tap_poll() with the present time. */
int tap_fd(const struct tap *t);
/* The time of the oldest packet that waits, or INT64_MAX. It makes no system call. */
int64_t tap_next_time(struct tap *t);
/* Hands on, in order, the packets whose time is at most `until`. It makes no system call. */
void tap_poll(struct tap *t, int64_t until);
/* Brings the counters up to date. */
void tap_count(struct tap *t);

/*
 * Holds back the packets of the TCP flow that had these ends at the time `since`, but for SYN, FIN,
 * RST and one packet every 10 s. A `since` of 0 ends that. ends[0] has the lower port or, with
 * equal ports, the lower address.
 */
void tap_bypass(struct tap *t, uint64_t netns, const struct endpoint ends[2], int64_t since);

#endif
