#include "flow/udp.h"

#include <stdlib.h>

#include "base/oom.h"
#include "flow/flow_event.h"

/* Copies of a packet lie closer together than this, and no resolver asks again so soon. */
#define COPY_WINDOW (10 * MILLISECOND)
#define DIGEST_BYTES 512

struct deferred {
	struct mark mark;
	unsigned end;
	size_t len;
	uint8_t data[];
};

/* A repeat has an IPv4 id of its own, or comes later. */
static bool is_copy(struct flow_table *n, const struct arrival *a)
{
	const struct decoded *d = &a->decoded;
	const struct hash_key key = { a->hash ^ a->packet->netns,
		                      n->flows.key.k1 ^ ((uint64_t)d->payload.len << 32 |
		                                         (uint64_t)d->ip_id << 1 | a->end) };
	uint64_t digest = hash_bytes(&key, bytes_first(d->payload, DIGEST_BYTES));
	struct recent_datagram *set =
		&n->recent[digest % (RECENT_DATAGRAMS / RECENT_WAYS) * RECENT_WAYS];

	for (size_t i = 0; i < RECENT_WAYS; i++)
		if (set[i].digest == digest && n->clock - set[i].time <= COPY_WINDOW)
			return true;
	memmove(set + 1, set, (RECENT_WAYS - 1) * sizeof(*set));
	set[0] = (struct recent_datagram){ digest, n->clock };
	return false;
}

/* On loopback the listener's copy may be stored first, and it is the sender's that decides. */
static bool defer(struct flow *f, const struct arrival *a)
{
	const struct bytes payload = a->decoded.payload;

	if (f->settled || f->seen[a->end] || a->packet->direction != DIRECTION_INBOUND ||
	    f->announced[a->end] || !a->packet->process || !flow_key_is_local(&f->key))
		return false;
	f->deferred = oom_check(malloc(sizeof(*f->deferred) + payload.len));
	if (!f->deferred)
		return false;
	*f->deferred = (struct deferred){ arrival_mark(a), a->end, payload.len };
	memcpy(f->deferred->data, payload.p, payload.len);
	timer_start(&f->reordering, &f->net->queues[QUEUE_REORDERING], f->net->clock);
	return true;
}

void udp_datagram(struct flow *f, const struct arrival *a)
{
	struct conversation *c = &f->conversation;
	struct mark mark = arrival_mark(a);

	udp_resume(f);
	if (f->muted)
		return;
	if (defer(f, a)) {
		is_copy(f->net, a);
		flow_event_label(f, a);
		return;
	}
	/* Only what a protocol reads can be reported twice, so other flows are spared the hash. */
	bool known = c->protocol;
	if (known && is_copy(f->net, a)) {
		net_count(f->net, NET_PACKETS_DUPLICATE);
		return;
	}
	conversation_data(c, a->end, a->decoded.payload, &mark);
	if (!known && c->protocol)
		is_copy(f->net, a);
	flow_event_label(f, a);
	flow_event_settle(f);
}

void udp_resume(struct flow *f)
{
	const struct deferred *d = f->deferred;

	if (!d)
		return;
	conversation_data(&f->conversation, d->end, bytes_make(d->data, d->len), &d->mark);
	flow_event_settle(f);
	udp_release(f);
}

void udp_give_up(struct flow *f)
{
	udp_resume(f);
	conversation_flush(&f->conversation, flow_client(f), true);
}

size_t udp_held(const struct flow *f)
{
	return f->deferred ? sizeof(*f->deferred) + f->deferred->len : 0;
}

void udp_release(struct flow *f)
{
	free(f->deferred);
	f->deferred = NULL;
}
