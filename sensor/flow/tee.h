/*
 * Hands packets to a recorder, each with the process that owns its flow, so that a replay knows
 * what only the kernel's notices told the live run. All of it does nothing without a recorder.
 */
#ifndef STRAYFLOW_FLOW_TEE_H
#define STRAYFLOW_FLOW_TEE_H

#include "base/buffer.h"
#include "event/packet.h"

struct arrival;
struct early_packet;
struct flow;
struct flow_table;

struct tee_flow {
	struct early_packet *early; /* what came before the owner was known, the oldest first */
	uint32_t named_in;          /* see flow_table_record_fn */
	uint8_t named_end;          /* of the owner that was named there */
};

struct tee {
	const struct flow *in_hand; /* its packet is being read, and will be recorded next */
	bool taken;                 /* that packet has been recorded */
	size_t early_bytes;
	struct buffer scratch;
};

/* Before and after a flow has read a packet. */
void tee_before(struct flow *f);
void tee_after(struct flow *f, const struct arrival *a);
/* The packet has passed all flows that it belongs to, if any. */
void tee_packet_done(struct flow_table *n, const struct packet *packet);
/* The flow's connection event is next. */
void tee_settled(struct flow *f);
void tee_release(struct flow *f);

/* Does to the flow table what the notices did for which a recording has this packet. */
void tee_replay_stand_in(struct flow_table *n, const struct packet *packet);

#endif
