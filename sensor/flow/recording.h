/*
 * Hands packets to a recorder, each with the process that owns its flow, so that a replay knows
 * what the live run learned from socket events.
 */
#ifndef STRAYFLOW_FLOW_RECORDING_H
#define STRAYFLOW_FLOW_RECORDING_H

#include "base/buffer.h"
#include "flow/owner.h"

/* One table's. Set the first three members, and zero the rest. */
struct recording {
	flow_table_record_fn *record; /* may be NULL */
	void *context;
	bool owned_only;            /* record only flows that have an owner */
	bool packet_taken;          /* the current packet has been recorded, or must not be */
	const struct flow *reading; /* the flow that is reading the current packet */
	size_t early_bytes;         /* in the `early` lists of all flows */
	struct buffer scratch;
};

/* One flow's. Start with all zeroes. */
struct recording_flow {
	struct early_packet *early; /* what came before the owner was known, the oldest first */
	uint32_t named_in;          /* the file in which the recorder last named the owner, or 0 */
	uint8_t named_end;          /* the end of the owner that was named there */
};

void recording_free(struct recording *r);

static inline bool recording_is_on(const struct recording *r)
{
	return r->record;
}

/* Call before a flow reads a packet. */
static inline void recording_before_read(struct recording *r, const struct flow *f)
{
	r->reading = f;
}

/* Call after that, if recording is on. */
void recording_after_read(struct recording *r, struct recording_flow *part, const struct flow *f,
                          const struct owner *owner, const struct flow_packet *p);
/* If recording is on, call when a packet has passed all flows that it belongs to, if any. */
void recording_packet_done(struct recording *r, const struct packet *packet);
/*
 * Call before a flow's connection event. If no recorded packet would give a replay that event,
 * this records a stand-in: a made-up opening packet that states the flow's owner and outcome.
 */
void recording_before_report(struct recording *r, struct recording_flow *part, const struct flow *f,
                             const struct owner *owner);
/* Drops the packets that wait for the flow's owner. */
void recording_release(struct recording *r, struct recording_flow *part);

/* The outcome that a stand-in states. */
enum flow_state recording_state_of(enum stand_in stand_in);

#endif
