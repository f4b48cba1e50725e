#include "flow/nat.h"

#include "base/cursor.h"
#include "base/timestamp.h"

/* The copy may have to wait for the next hop's link address. */
#define COPY_WINDOW (3 * SECOND)
#define DIGEST_BYTES 128

static bool may_be_forwarded(const struct flow_packet *p)
{
	return (p->packet->link == LINK_SLL2 || p->packet->link == LINK_SLL) && !p->decoded.depth &&
	       !flow_key_is_local(&p->key);
}

/* A digest of the parts of a packet that address translation leaves alone. */
static uint64_t digest_of(const struct flow_set *set, const struct decoded *d)
{
	uint64_t seq = d->transport == TRANSPORT_TCP ? (uint64_t)d->seq + 1 : 0;
	const struct hash_key key = { set->index.key.k0 ^ seq,
		                      set->index.key.k1 ^
		                              ((uint64_t)d->payload.len << 16 | d->ip_id) };

	return hash_bytes(&key, bytes_first(d->payload, DIGEST_BYTES));
}

static uint8_t hops_left(const struct decoded *d)
{
	return d->ip.p[d->ip.p[0] >> 4 == 4 ? 8 : 7];
}

/* 0 if the link header does not tell. */
static uint32_t interface_of(const struct packet *packet)
{
	struct cursor c = cursor_over(packet->data);

	cursor_skip(&c, 4);
	return packet->link == LINK_SLL2 ? cursor_be32(&c) : 0;
}

/*
 * Whether a packet can be the forwarded form of `in`. What a container sends first comes in on its
 * own interface, so it cannot pass for the copy of another packet. A router counts a hop. A bridge
 * does not: it translates the destination as it takes a packet in or sends it on, and only after
 * that the source.
 */
static bool follows(const struct nat_incoming *in, const struct flow_packet *p)
{
	const struct decoded *d = &p->decoded;
	bool bridged = endpoint_equal(&in->key.ends[in->end], &d->source);

	if (d->direction == DIRECTION_OUTBOUND)
		return bridged || in->copied || in->hops_left == hops_left(d) + 1;
	return bridged && d->direction == DIRECTION_INBOUND &&
	       in->interface != interface_of(p->packet);
}

/* The incoming packet of which this one is the forwarded copy, or NULL. */
static const struct nat_incoming *find_incoming(const struct nat *nat, const struct flow_set *set,
                                                const struct flow_packet *p, uint64_t digest)
{
	const struct nat_incoming *in = &nat->incoming[digest % NAT_RECENT_PACKETS];

	return in->flow && in->digest == digest && set->clock - in->time <= COPY_WINDOW &&
	                       follows(in, p)
	               ? in
	               : NULL;
}

static struct flow *flow_of(const struct flow_set *set, const struct nat_incoming *in)
{
	uint64_t hash = flow_key_hash(set, &in->key);

	for (struct flow *f = NULL; (f = flow_next(set, &in->key, hash, f));)
		if ((uintptr_t)f == in->flow)
			return f;
	return NULL;
}

/*
 * Whether the original is a remote client's flow to a port that a container publishes: it has no
 * socket here, and its destination was translated. Then the copy is the flow to keep, since the
 * container's listener has the translated address.
 */
static bool is_published(const struct nat *nat, const struct connection *original,
                         const struct nat_incoming *in, const struct flow_packet *copy)
{
	return nat->sockets_announced && !original->owner.process && !original->flow.reported &&
	       !endpoint_equal(&in->key.ends[!in->end], &copy->decoded.destination);
}

static void suppress_if_copy(struct nat *nat, struct connection *c, const struct flow_packet *p,
                             uint64_t digest)
{
	struct flow *f = &c->flow;

	if (f->reported || c->owner.process || f->announced[p->end])
		return;
	const struct nat_incoming *in = find_incoming(nat, f->set, p, digest);
	struct flow *original = in ? flow_of(f->set, in) : NULL;
	if (!original || original == f || original->suppressed)
		return;
	original->has_nat_copy = nat->incoming[digest % NAT_RECENT_PACKETS].copied = true;
	struct flow *copy = is_published(nat, connection_of(original), in, p) ? original : f;
	copy->is_nat_copy = true;
	connection_suppress(connection_of(copy));
	flow_count(f->set, FLOW_TRANSLATED);
}

void nat_note(struct nat *nat, struct connection *c, const struct flow_packet *p)
{
	const struct decoded *d = &p->decoded;
	const struct flow *f = &c->flow;
	const struct flow_set *set = f->set;
	bool is_early = d->transport == TRANSPORT_TCP
	                        ? (d->flags & (TCP_SYN | TCP_ACK | TCP_RST)) == TCP_SYN
	                        : f->has_nat_copy || p->packet->time - f->first.time <= COPY_WINDOW;

	if (!is_early || !may_be_forwarded(p))
		return;
	uint64_t digest = digest_of(set, d);
	suppress_if_copy(nat, c, p, digest);
	if (d->direction == DIRECTION_OUTBOUND || f->is_nat_copy)
		return;
	struct nat_incoming *in = &nat->incoming[digest % NAT_RECENT_PACKETS];
	/* Seen again on a bridge, it keeps the interface that it came in on. */
	if (in->flow == (uintptr_t)f && in->digest == digest) {
		in->time = set->clock;
		return;
	}
	*in = (struct nat_incoming){
		.digest = digest,
		.time = set->clock,
		.flow = (uintptr_t)f,
		.interface = interface_of(p->packet),
		.key = p->key,
		.end = (uint8_t)p->end,
		.hops_left = hops_left(d),
	};
}

bool nat_is_over(const struct nat *nat, const struct flow *f, const struct flow_packet *p)
{
	return f->is_nat_copy && !f->has_nat_copy && p->end == flow_client(f) &&
	       !(may_be_forwarded(p) &&
	         find_incoming(nat, f->set, p, digest_of(f->set, &p->decoded)));
}
