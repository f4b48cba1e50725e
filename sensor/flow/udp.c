#include "flow/udp.h"

#include <stdlib.h>

#include "base/oom.h"
#include "base/timestamp.h"

/* Copies of a packet lie closer together than this, and no resolver asks again so soon. */
#define COPY_WINDOW (10 * MILLISECOND)
/* A held datagram is sent again and captured within this time. */
#define HELD_WINDOW SECOND
#define DIGEST_BYTES 512
/* A digest has this many places in the table of recent datagrams. */
#define RECENT_WAYS 4

struct deferred {
	struct mark mark;
	unsigned end;
	size_t len;
	uint8_t data[];
};

/*
 * Notes a datagram. True if it was captured just before. One that was really sent twice has an IPv4
 * id of its own, or comes later.
 */
static bool seen_before(struct udp_dedup *dedup, const struct flow_set *flows,
                        const struct flow_packet *p, const struct conversation *conversation)
{
	const struct decoded *d = &p->decoded;
	const struct hash_key key = { p->hash ^ p->packet->netns,
		                      flows->index.key.k1 ^ ((uint64_t)d->payload.len << 32 |
		                                             (uint64_t)d->ip_id << 1 | p->end) };
	/* A watcher must get a datagram that differs from the last only near its end. */
	size_t digested = conversation_is_watched(conversation) ? SIZE_MAX : DIGEST_BYTES;
	uint64_t digest = hash_bytes(&key, bytes_first(d->payload, digested));
	struct recent_datagram *set =
		&dedup->recent[digest % (UDP_RECENT_DATAGRAMS / RECENT_WAYS) * RECENT_WAYS];

	for (size_t i = 0; i < RECENT_WAYS; i++)
		if (set[i].digest == digest && flows->clock - set[i].time <= COPY_WINDOW)
			return true;
	memmove(set + 1, set, (RECENT_WAYS - 1) * sizeof(*set));
	set[0] = (struct recent_datagram){ digest, flows->clock };
	return false;
}

/* Notes a datagram that is held or early. True for a later copy of such a one. */
static bool was_held(struct udp_dedup *dedup, const struct flow_set *flows,
                     const struct flow_packet *p)
{
	bool comes_again = p->packet->held || p->packet->is_early;

	if (comes_again)
		dedup->held_until = flows->clock + HELD_WINDOW;
	if (flows->clock >= dedup->held_until)
		return false;
	const struct hash_key key = { p->hash, flows->index.key.k1 ^ p->end };
	uint64_t digest = hash_bytes(&key, p->decoded.payload);
	struct recent_datagram *slot = &dedup->held[digest % UDP_RECENT_DATAGRAMS];
	bool is_copy = !p->packet->held && slot->digest == digest &&
	               flows->clock - slot->time <= HELD_WINDOW;

	if (comes_again && !is_copy)
		*slot = (struct recent_datagram){ digest, flows->clock };
	return is_copy;
}

/*
 * A capture of loopback holds a datagram twice, and may store the copy that names the listener
 * first. The flow belongs to the sender, so that copy waits for the other. True if it waits.
 */
static bool defer(struct udp_flow *u, struct flow *f, const struct flow_packet *p)
{
	const struct bytes payload = p->decoded.payload;

	if (f->reported || f->seen[p->end] || p->packet->direction != DIRECTION_INBOUND ||
	    f->announced[p->end] || !p->packet->process || !flow_key_is_local(&f->key))
		return false;
	u->deferred = oom_check(malloc(sizeof(*u->deferred) + payload.len));
	if (!u->deferred)
		return false;
	*u->deferred = (struct deferred){ flow_packet_mark(p), p->end, payload.len };
	memcpy(u->deferred->data, payload.p, payload.len);
	flow_await_reordering(f);
	return true;
}

/* Only what a protocol or a watcher reads can count twice, so other flows are spared the hash. */
static bool minds_copies(const struct conversation *conversation)
{
	return conversation->protocol || conversation_is_watched(conversation);
}

void udp_datagram(struct udp_flow *u, struct connection *c, const struct flow_packet *p,
                  struct udp_dedup *dedup)
{
	struct flow *f = &c->flow;
	struct mark mark = flow_packet_mark(p);

	udp_resume(u, c);
	if (f->suppressed)
		return;
	if (was_held(dedup, f->set, p)) {
		flow_count(f->set, FLOW_PACKETS_DUPLICATE);
		return;
	}
	if (defer(u, f, p)) {
		seen_before(dedup, f->set, p, &f->conversation);
		connection_label(c, p);
		return;
	}
	bool known = f->reported && minds_copies(&f->conversation);
	if (known && !p->packet->held && seen_before(dedup, f->set, p, &f->conversation)) {
		flow_count(f->set, FLOW_PACKETS_DUPLICATE);
		return;
	}
	dissect_data(&f->conversation, p->end, p->decoded.payload, &mark);
	if (p->decoded.missing)
		conversation_gap(&f->conversation,
		                 p->end == flow_client(f) ? SIDE_CLIENT : SIDE_SERVER,
		                 GAP_NOT_CAPTURED);
	connection_label(c, p);
	connection_report(c);
	if (!known && minds_copies(&f->conversation))
		seen_before(dedup, f->set, p, &f->conversation);
}

void udp_resume(struct udp_flow *u, struct connection *c)
{
	const struct deferred *d = u->deferred;

	if (!d)
		return;
	dissect_data(&c->flow.conversation, d->end, bytes_make(d->data, d->len), &d->mark);
	connection_report(c);
	udp_release(u);
}

void udp_drain(struct udp_flow *u, struct connection *c)
{
	udp_resume(u, c);
	dissect_flush(&c->flow.conversation, flow_client(&c->flow), true);
	connection_release_held(c);
	timer_stop(&c->flow.reordering);
}

size_t udp_held(const struct udp_flow *u)
{
	return u->deferred ? sizeof(*u->deferred) + u->deferred->len : 0;
}

void udp_release(struct udp_flow *u)
{
	free(u->deferred);
	u->deferred = NULL;
}
