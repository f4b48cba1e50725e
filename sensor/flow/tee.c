#include "flow/tee.h"

#include <stdlib.h>

#include "flow/flow_event.h"
#include "flow/socket_event.h"

/* A visitor's handshake is over before the kernel names the process that accepts it. */
#define MAX_EARLY_PACKETS 8
#define MAX_EARLY_BYTES ((size_t)4 << 20) /* of all flows */
#define HOP_LIMIT 64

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

static unsigned owner_end(const struct flow *f)
{
	return f->owner_end == END_UNKNOWN ? flow_client(f) : f->owner_end;
}

static bool is_owner_named(const struct flow *f)
{
	return f->tee.named_in && f->tee.named_end == owner_end(f);
}

/* The direction is the owner's view: on loopback the device's says nothing of who sent. */
static void record(struct flow *f, struct packet packet, unsigned sender)
{
	const struct flow_table_options *o = &f->net->options;
	bool outbound = sender == owner_end(f);

	/* A reader lets only a packet of the new owner's own overrule the last one. */
	if (!is_owner_named(f) && (outbound || packet.stand_in || !f->tee.named_in)) {
		f->tee.named_in = 0;
		f->tee.named_end = (uint8_t)owner_end(f);
	}
	packet.direction = outbound ? DIRECTION_OUTBOUND : DIRECTION_INBOUND;
	packet.process = f->tee.named_end == owner_end(f) ? f->process : NULL;
	o->record(o->record_context, &packet, &f->tee.named_in);
}

static void put(struct buffer *out, uint64_t value, unsigned size)
{
	while (size--)
		buffer_add_byte(out, (uint8_t)(value >> size * 8));
}

/* RFC 791 and RFC 8200. Checksums stay 0, as in packets whose device was to fill them in. */
static void put_ip(struct buffer *out, const struct decoded *d, size_t length)
{
	bool v4 = address_is_v4(&d->destination.address);
	size_t skipped = v4 ? 12 : 0;

	if (v4) {
		put(out, 0x4500, 2);
		put(out, length + 20 > UINT16_MAX ? 0 : length + 20, 2);
		put(out, (uint64_t)d->ip_id << 16, 4);
		put(out, HOP_LIMIT << 8 | d->transport, 2);
		put(out, 0, 2);
	} else {
		put(out, 0x60000000, 4);
		put(out, length, 2);
		put(out, d->transport << 8 | HOP_LIMIT, 2);
	}
	buffer_add(out, bytes_make(d->source.address.bytes + skipped, 16 - skipped));
	buffer_add(out, bytes_make(d->destination.address.bytes + skipped, 16 - skipped));
}

/* Gives the packet bytes that decode to `d`, borrowed until the next call. */
static void build(struct flow_table *n, const struct decoded *d, struct packet *packet)
{
	struct buffer *out = &n->tee.scratch;
	bool tcp = d->transport == TRANSPORT_TCP;
	size_t length = (tcp ? 20 : 8) + d->payload.len;

	buffer_clear(out);
	put_ip(out, d, length);
	put(out, d->source.port, 2);
	put(out, d->destination.port, 2);
	if (tcp) {
		put(out, (uint64_t)d->seq << 32 | d->ack, 8);
		put(out, 5 << 12 | d->flags, 2);
		put(out, (uint64_t)UINT16_MAX << 32, 6); /* window, checksum, urgent pointer */
	} else {
		put(out, length << 16, 4);
	}
	buffer_add(out, d->payload);
	packet->link = LINK_RAW;
	packet->data = buffer_bytes(out);
	packet->wire_length = (uint32_t)out->len;
}

static void keep_early(struct flow *f, const struct packet *packet, unsigned sender)
{
	struct early_packet **at = &f->tee.early;
	size_t count = 0, size = sizeof(**at) + packet->data.len;

	for (; *at; at = &(*at)->next)
		count++;
	if (count >= MAX_EARLY_PACKETS || f->net->tee.early_bytes + size > MAX_EARLY_BYTES ||
	    !(*at = malloc(size))) {
		net_count(f->net, NET_EARLY_UNRECORDED);
		return;
	}
	**at = (struct early_packet){ .packet = *packet, .end = sender };
	(*at)->packet.data.p = memcpy((*at)->data, packet->data.p, packet->data.len);
	f->net->tee.early_bytes += size;
}

void tee_release(struct flow *f)
{
	for (struct early_packet *p; (p = f->tee.early); free(p)) {
		f->tee.early = p->next;
		f->net->tee.early_bytes -= sizeof(*p) + p->packet.data.len;
	}
}

static void record_early(struct flow *f)
{
	for (const struct early_packet *p = f->tee.early; p && f->process; p = p->next)
		record(f, p->packet, p->end);
	tee_release(f);
}

void tee_before(struct flow *f)
{
	f->net->tee.in_hand = f;
}

void tee_after(struct flow *f, const struct arrival *a)
{
	struct flow_table *n = f->net;

	n->tee.in_hand = NULL;
	/* Recorded packets have their owner's direction, by which a replay could tell no copy. */
	n->tee.taken |= f->is_copy;
	if (!n->options.record || n->tee.taken)
		return;
	struct packet packet = *a->packet;
	/* Fragments belong to no flow until all have come, so the whole is recorded for them. */
	if (n->options.owned_only && !a->decoded.ip.len && !f->muted)
		build(n, &a->decoded, &packet);
	if (f->process) {
		record_early(f);
		record(f, packet, a->end);
		n->tee.taken = true;
	} else if (f->settled) {
		tee_release(f);
	} else if (n->options.owned_only) {
		keep_early(f, &packet, a->end);
	}
}

void tee_packet_done(struct flow_table *n, const struct packet *packet)
{
	if (n->options.record && !n->tee.taken && !n->options.owned_only)
		n->options.record(n->options.record_context, packet, NULL);
	n->tee.taken = false;
}

void tee_settled(struct flow *f)
{
	if (!f->net->options.record || f->net->tee.in_hand == f)
		return;
	record_early(f);
	unsigned client = flow_client(f);
	/* No packet shows that a client gave up, and a replay must not report that any later. */
	bool given_up = f->closed && !f->seen[!client];
	if (!f->process || (is_owner_named(f) && !given_up))
		return;
	f->tee.named_in = 0;
	const struct decoded opening = { .source = f->key.ends[client],
		                         .destination = f->key.ends[!client],
		                         .transport = f->key.transport,
		                         .flags = TCP_SYN };
	struct packet packet = { .time = f->first.time,
		                 .netns = f->netns[owner_end(f)],
		                 .stand_in = stand_ins[f->state] };

	build(f->net, &opening, &packet);
	record(f, packet, client);
}

void tee_replay_stand_in(struct flow_table *n, const struct packet *packet)
{
	struct decoded d;

	if (decode_packet(packet, &d) != DECODE_OK || !packet->process) {
		net_count(n, NET_PACKETS_MALFORMED);
		return;
	}
	bool inbound = packet->direction == DIRECTION_INBOUND;
	const struct socket_event notice = {
		.time = packet->time,
		.change = SOCKET_OPENED,
		.transport = d.transport,
		.netns = packet->netns,
		.local = inbound ? d.destination : d.source,
		.remote = inbound ? d.source : d.destination,
		.direction = inbound ? DIRECTION_INBOUND : DIRECTION_OUTBOUND,
		.process = packet->process,
		.attribution = ATTRIBUTION_CAPTURE,
	};
	struct flow_key key;
	unsigned end = flow_key_make(&key, d.transport, &notice.local, &notice.remote);
	uint64_t hash = flow_key_hash(n, &key);
	struct flow *f = NULL;

	socket_event_apply(n, &notice);
	while ((f = flow_next(n, &key, hash, f)) && f->netns[end] != packet->netns)
		continue;
	if (!f)
		return;
	for (size_t state = 0; state < COUNT_OF(stand_ins); state++)
		if (stand_ins[state] == packet->stand_in)
			f->state = (uint8_t)state;
	if (!f->seen[0] && !f->seen[1])
		f->first.origin = packet->origin;
	f->closed |= f->state == FLOW_REFUSED;
	flow_event_settle(f);
	if (f->state == FLOW_UNROUTABLE)
		flow_end(f);
	else
		flow_update(f, packet->time);
}
