#include "flow/socket_event.h"

/*
 * The flow that has this socket at `end`. Or else a flow that has no known socket there: it was
 * made from its packets, or from the socket at its other end, which may be in another namespace.
 */
static struct flow *find(const struct flow_set *set, const struct flow_key *key, unsigned end,
                         uint64_t netns)
{
	uint64_t hash = flow_key_hash(set, key);
	struct flow *vacant = NULL;

	for (struct flow *f = NULL; (f = flow_next(set, key, hash, f));) {
		if (f->netns[end] == netns)
			return f;
		if (!vacant && !f->announced[end] && !flow_key_is_local(key))
			vacant = f;
	}
	return vacant;
}

/* Whether a socket that has just opened makes another flow than this, on the same ports. */
static bool is_reuse(const struct connection *c, unsigned end, const struct socket_event *event)
{
	const struct flow *f = &c->flow;

	if (f->is_nat_copy && end == flow_client(f))
		return true;
	/* A UDP socket is announced again whenever it turns back to a destination. */
	if (event->transport == TRANSPORT_UDP)
		return c->owner.end == end && !owner_is(&c->owner, event->process) &&
		       (f->announced[end] || event->time > f->last_time);
	if (f->announced[end])
		return true;
	/* A socket event may be read after its packets, but a connect is never stamped later. */
	return event->direction != DIRECTION_INBOUND && (f->reported || f->closed) &&
	       event->time > f->last_time;
}

static void announce(struct flow_store *s, struct flow *f, unsigned end,
                     const struct socket_event *event)
{
	struct owner *owner = &connection_of(f)->owner;
	struct conversation *c = &f->conversation;

	f->announced[end] = true;
	f->netns[end] = event->netns;
	/* A UDP server that answers is announced as if it were a client. */
	if (!c->roles_certain && !c->protocol &&
	    (event->transport == TRANSPORT_TCP || (!f->seen[!end] && !f->announced[!end]))) {
		c->client = (uint8_t)(event->direction == DIRECTION_INBOUND ? !end : end);
		c->roles_certain = event->transport == TRANSPORT_TCP;
	}
	if (event->direction == DIRECTION_INBOUND)
		f->state = FLOW_ESTABLISHED;
	if (event->direction == DIRECTION_INBOUND && !owner->listener)
		owner->listener = process_hold(event->process);
	owner_offer(owner, f, event->process, event->attribution, end);
	/* A flow that was suppressed for want of an owner has one now. */
	if (f->suppressed && owner->process && !f->is_nat_copy) {
		f->suppressed = f->reported = false;
		tcp_end_bypass(&flow_entry_of(f)->tcp, f, &s->tcp);
		connection_report(connection_of(f));
	}
}

/* Notes how a connect has ended. */
static void conclude(struct flow *f, enum flow_state state)
{
	if (f->state == FLOW_UNANSWERED || state == FLOW_UNROUTABLE)
		f->state = state;
	if (state == FLOW_ESTABLISHED)
		return;
	f->closed = true;
	connection_report(connection_of(f));
}

void socket_event_apply(struct flow_store *s, const struct socket_event *event)
{
	struct flow_key key;
	unsigned end = flow_key_make(&key, event->transport, &event->local, &event->remote);
	bool unroutable = event->change == SOCKET_UNROUTABLE;
	struct flow *f = unroutable ? NULL : find(&s->set, &key, end, event->netns);

	if (f && event->change == SOCKET_OPENED && is_reuse(connection_of(f), end, event)) {
		flow_store_end(s, f);
		f = NULL;
	}
	if (!f && (unroutable || event->change == SOCKET_OPENED))
		f = flow_store_add(s, &key, event->netns, end,
		                   (struct mark){ .time = event->time });
	if (!f)
		return;
	switch (event->change) {
	case SOCKET_OPENED:
		announce(s, f, end, event);
		break;
	case SOCKET_ESTABLISHED:
		conclude(f, FLOW_ESTABLISHED);
		break;
	case SOCKET_REFUSED:
		conclude(f, FLOW_REFUSED);
		break;
	case SOCKET_FAILED:
		conclude(f, FLOW_UNANSWERED);
		break;
	case SOCKET_DENIED:
		if (f->reported || flow_has_packets(f))
			return;
		connection_suppress(connection_of(f));
		flow_store_end(s, f);
		return;
	case SOCKET_UNROUTABLE:
		announce(s, f, end, event);
		conclude(f, FLOW_UNROUTABLE);
		flow_store_end(s, f);
		return;
	}
	flow_store_update(s, f, event->time);
}

void socket_event_replay(struct flow_store *s, const struct packet *stand_in)
{
	struct decoded d;

	if (decode_packet(stand_in, &d) != DECODE_OK || !stand_in->process) {
		flow_count(&s->set, FLOW_PACKETS_MALFORMED);
		return;
	}
	bool inbound = stand_in->direction == DIRECTION_INBOUND;
	const struct socket_event event = {
		.time = stand_in->time,
		.change = SOCKET_OPENED,
		.transport = d.transport,
		.netns = stand_in->netns,
		.local = inbound ? d.destination : d.source,
		.remote = inbound ? d.source : d.destination,
		.direction = inbound ? DIRECTION_INBOUND : DIRECTION_OUTBOUND,
		.process = stand_in->process,
		.attribution = ATTRIBUTION_CAPTURE,
	};
	struct flow_key key;
	unsigned end = flow_key_make(&key, d.transport, &event.local, &event.remote);

	socket_event_apply(s, &event);
	struct flow *f = find(&s->set, &key, end, event.netns);
	if (!f || f->netns[end] != event.netns)
		return;
	f->state = (uint8_t)recording_state_of(stand_in->stand_in);
	if (!flow_has_packets(f))
		f->first.origin = stand_in->origin;
	f->closed |= f->state == FLOW_REFUSED;
	connection_report(connection_of(f));
	if (f->state == FLOW_UNROUTABLE)
		flow_store_end(s, f);
	else
		flow_store_update(s, f, event.time);
}
