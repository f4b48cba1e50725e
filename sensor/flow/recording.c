#include "flow/recording.h"

#include <stdlib.h>

#include "flow/encode.h"

/* An inbound handshake is over before the kernel names the process that accepts it. */
#define MAX_EARLY_PACKETS 8
#define MAX_EARLY_BYTES ((size_t)4 << 20) /* of all flows */

struct early_packet {
	struct early_packet *next;
	struct packet packet;
	unsigned end;
	uint8_t data[];
};

static const enum stand_in stand_ins[] = {
	[FLOW_UNANSWERED] = STAND_IN_UNANSWERED,
	[FLOW_ESTABLISHED] = STAND_IN_ESTABLISHED,
	[FLOW_REFUSED] = STAND_IN_REFUSED,
	[FLOW_UNROUTABLE] = STAND_IN_UNROUTABLE,
};

enum flow_state recording_state_of(enum stand_in stand_in)
{
	for (size_t state = 0; state < COUNT_OF(stand_ins); state++)
		if (stand_ins[state] == stand_in)
			return (enum flow_state)state;
	return FLOW_UNANSWERED;
}

void recording_free(struct recording *r)
{
	buffer_free(&r->scratch);
}

static unsigned end_of(const struct flow *f, const struct owner *owner)
{
	return owner->end == END_UNKNOWN ? flow_client(f) : owner->end;
}

static bool is_named(const struct recording_flow *part, unsigned end)
{
	return part->named_in && part->named_end == end;
}

/* The recorded direction is the owner's view: on loopback the device's does not say who sent. */
static void record(const struct recording *r, struct recording_flow *part, const struct flow *f,
                   const struct owner *owner, struct packet packet, unsigned sender)
{
	unsigned end = end_of(f, owner);
	bool outbound = sender == end;

	/* A replay accepts a change of owner only from a packet that the new owner sent. */
	if (!is_named(part, end) && (outbound || packet.stand_in || !part->named_in)) {
		part->named_in = 0;
		part->named_end = (uint8_t)end;
	}
	packet.direction = outbound ? DIRECTION_OUTBOUND : DIRECTION_INBOUND;
	packet.process = part->named_end == end ? owner->process : NULL;
	r->record(r->context, &packet, &part->named_in);
}

/* False if there is no room. */
static bool keep_early(struct recording *r, struct recording_flow *part,
                       const struct packet *packet, unsigned sender)
{
	struct early_packet **at = &part->early;
	size_t count = 0, size = sizeof(**at) + packet->data.len;

	for (; *at; at = &(*at)->next)
		count++;
	if (count >= MAX_EARLY_PACKETS || r->early_bytes + size > MAX_EARLY_BYTES ||
	    !(*at = malloc(size)))
		return false;
	**at = (struct early_packet){ .packet = *packet, .end = sender };
	(*at)->packet.data.p = memcpy((*at)->data, packet->data.p, packet->data.len);
	r->early_bytes += size;
	return true;
}

void recording_release(struct recording *r, struct recording_flow *part)
{
	for (struct early_packet *p; (p = part->early); free(p)) {
		part->early = p->next;
		r->early_bytes -= sizeof(*p) + p->packet.data.len;
	}
}

static void record_early(struct recording *r, struct recording_flow *part, const struct flow *f,
                         const struct owner *owner)
{
	for (const struct early_packet *p = part->early; p && owner->process; p = p->next)
		record(r, part, f, owner, p->packet, p->end);
	recording_release(r, part);
}

void recording_after_read(struct recording *r, struct recording_flow *part, const struct flow *f,
                          const struct owner *owner, const struct flow_packet *p)
{
	r->reading = NULL;
	/* A replay could not recognise a NAT copy, since the device's direction is not recorded. */
	r->packet_taken |= f->is_nat_copy;
	if (r->packet_taken)
		return;
	struct packet packet = *p->packet;
	/* Fragments belong to no flow until all have come, so the whole is recorded for them. */
	if (r->owned_only && !p->decoded.ip.len && !f->suppressed)
		encode_packet(&r->scratch, &p->decoded, &packet);
	if (owner->process) {
		record_early(r, part, f, owner);
		record(r, part, f, owner, packet, p->end);
		r->packet_taken = true;
	} else if (f->reported) {
		recording_release(r, part);
	} else if (r->owned_only && !keep_early(r, part, &packet, p->end)) {
		flow_count(f->set, FLOW_EARLY_UNRECORDED);
	}
}

void recording_packet_done(struct recording *r, const struct packet *packet)
{
	if (!r->packet_taken && !r->owned_only)
		r->record(r->context, packet, NULL);
	r->packet_taken = false;
}

void recording_before_report(struct recording *r, struct recording_flow *part, const struct flow *f,
                             const struct owner *owner)
{
	/* The packet that the flow is reading will be recorded next, and names the owner. */
	if (!r->record || r->reading == f)
		return;
	record_early(r, part, f, owner);
	unsigned client = flow_client(f), end = end_of(f, owner);
	/* No packet shows that a client gave up, so a replay would report it only at a timeout. */
	bool given_up = f->closed && !f->seen[!client];
	if (!owner->process || (is_named(part, end) && !given_up))
		return;
	part->named_in = 0;
	const struct decoded opening = { .source = f->key.ends[client],
		                         .destination = f->key.ends[!client],
		                         .transport = f->key.transport,
		                         .flags = TCP_SYN };
	struct packet packet = { .time = f->first.time,
		                 .netns = f->netns[end],
		                 .stand_in = stand_ins[f->state] };

	encode_packet(&r->scratch, &opening, &packet);
	record(r, part, f, owner, packet, client);
}
