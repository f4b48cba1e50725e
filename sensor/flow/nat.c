#include "flow/nat.h"

#include "base/cursor.h"

/* The copy may have to wait for the next hop's link address. */
#define COPY_WINDOW (3 * SECOND)
#define DIGEST_BYTES 128

static bool may_be_forwarded(const struct arrival *a)
{
	return (a->packet->link == LINK_SLL2 || a->packet->link == LINK_SLL) && !a->decoded.depth &&
	       !flow_key_is_local(&a->key);
}

/* Of what translation leaves alone. */
static uint64_t digest_of(const struct flow_table *n, const struct decoded *d)
{
	uint64_t seq = d->transport == TRANSPORT_TCP ? (uint64_t)d->seq + 1 : 0;
	const struct hash_key key = {
		n->flows.key.k0 ^ seq, n->flows.key.k1 ^ ((uint64_t)d->payload.len << 16 | d->ip_id)
	};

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
 * What a container sends first comes in on its own interface, so it cannot pass for the copy of
 * another packet. A router counts a hop. A bridge does not: it translates the destination as it
 * takes a port's packet in or sends it on, and only after that the source.
 */
static bool follows(const struct incoming *in, const struct arrival *a)
{
	const struct decoded *d = &a->decoded;
	bool bridged = endpoint_equal(&in->key.ends[in->end], &d->source);

	if (d->direction == DIRECTION_OUTBOUND)
		return bridged || in->copied || in->hops_left == hops_left(d) + 1;
	return bridged && d->direction == DIRECTION_INBOUND &&
	       in->interface != interface_of(a->packet);
}

/* The packet that this one is a later sight of. */
static const struct incoming *find_incoming(const struct flow_table *n, const struct arrival *a,
                                            uint64_t digest)
{
	const struct incoming *in = &n->incoming[digest % RECENT_INCOMING];

	return in->flow && in->digest == digest && n->clock - in->time <= COPY_WINDOW &&
	                       follows(in, a)
	               ? in
	               : NULL;
}

static struct flow *flow_of(const struct flow_table *n, const struct incoming *in)
{
	uint64_t hash = flow_key_hash(n, &in->key);

	for (struct flow *f = NULL; (f = flow_next(n, &in->key, hash, f));)
		if ((uintptr_t)f == in->flow)
			return f;
	return NULL;
}

static void mute(struct flow *f)
{
	f->settled = f->muted = f->is_copy = true;
	timer_stop(&f->unsettled);
	label_finish(&f->label);
	net_count(f->net, NET_FLOWS_TRANSLATED);
}

/*
 * Where the kernel announces each socket, a flow with none is a visitor's. One to a published
 * port is left to the container, whose listener has it under the translated address.
 */
static bool is_published(const struct flow *original, const struct incoming *in,
                         const struct arrival *copy)
{
	return original->net->sockets_announced && !original->process && !original->settled &&
	       !endpoint_equal(&in->key.ends[!in->end], &copy->decoded.destination);
}

static void mute_one_of_two(struct flow *f, const struct arrival *a, uint64_t digest)
{
	if (f->settled || f->process || f->announced[a->end])
		return;
	const struct incoming *in = find_incoming(f->net, a, digest);
	struct flow *original = in ? flow_of(f->net, in) : NULL;
	if (!original || original == f || original->muted)
		return;
	original->has_copy = f->net->incoming[digest % RECENT_INCOMING].copied = true;
	mute(is_published(original, in, a) ? original : f);
}

void nat_note(struct flow *f, const struct arrival *a)
{
	const struct decoded *d = &a->decoded;
	struct flow_table *n = f->net;
	bool telling = d->transport == TRANSPORT_TCP
	                       ? (d->flags & (TCP_SYN | TCP_ACK | TCP_RST)) == TCP_SYN
	                       : f->has_copy || a->packet->time - f->first.time <= COPY_WINDOW;

	if (!telling || !may_be_forwarded(a))
		return;
	uint64_t digest = digest_of(n, d);
	mute_one_of_two(f, a, digest);
	if (d->direction == DIRECTION_OUTBOUND || f->is_copy)
		return;
	struct incoming *in = &n->incoming[digest % RECENT_INCOMING];
	/* Seen again on a bridge, it keeps the interface that it came in on. */
	if (in->flow == (uintptr_t)f && in->digest == digest) {
		in->time = n->clock;
		return;
	}
	*in = (struct incoming){
		.digest = digest,
		.time = n->clock,
		.flow = (uintptr_t)f,
		.interface = interface_of(a->packet),
		.key = a->key,
		.end = (uint8_t)a->end,
		.hops_left = hops_left(d),
	};
}

bool nat_is_over(const struct flow *f, const struct arrival *a)
{
	return f->is_copy && !f->has_copy && a->end == flow_client(f) &&
	       !(may_be_forwarded(a) && find_incoming(f->net, a, digest_of(f->net, &a->decoded)));
}
