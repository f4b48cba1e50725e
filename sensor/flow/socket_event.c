#include "flow/socket_event.h"

#include "flow/bypass.h"
#include "flow/flow_event.h"
#include "flow/owner.h"

/*
 * The flow that this socket announced; or else one whose end it can be, known from its packets
 * or from the socket at its other end, which may be in another namespace.
 */
static struct flow *find(const struct flow_table *n, const struct flow_key *key, unsigned end,
                         uint64_t netns)
{
	uint64_t hash = flow_key_hash(n, key);
	struct flow *vacant = NULL;

	for (struct flow *f = NULL; (f = flow_next(n, key, hash, f));) {
		if (f->netns[end] == netns)
			return f;
		if (!vacant && !f->announced[end] && !flow_key_is_local(key))
			vacant = f;
	}
	return vacant;
}

/* Whether a socket that has just opened makes another flow than this, on the same ports. */
static bool is_reuse(const struct flow *f, unsigned end, const struct socket_event *notice)
{
	if (f->is_copy && end == flow_client(f))
		return true;
	/* A UDP socket is announced again whenever it turns back to a destination. */
	if (notice->transport == TRANSPORT_UDP)
		return f->owner_end == end && !owner_is(f, notice->process) &&
		       (f->announced[end] || notice->time > f->last_time);
	if (f->announced[end])
		return true;
	/* A notice may be read after its packets, but a connect is never stamped after them. */
	return notice->direction != DIRECTION_INBOUND && (f->settled || f->closed) &&
	       notice->time > f->last_time;
}

static void announce(struct flow *f, unsigned end, const struct socket_event *notice)
{
	struct conversation *c = &f->conversation;

	f->announced[end] = true;
	f->netns[end] = notice->netns;
	/* A UDP server that answers is announced as if it were a client. */
	if (!c->roles_certain && !c->protocol &&
	    (notice->transport == TRANSPORT_TCP || (!f->seen[!end] && !f->announced[!end]))) {
		c->client = (uint8_t)(notice->direction == DIRECTION_INBOUND ? !end : end);
		c->roles_certain = notice->transport == TRANSPORT_TCP;
	}
	if (notice->direction == DIRECTION_INBOUND)
		f->state = FLOW_ESTABLISHED;
	owner_offer(f, notice->process, notice->attribution, end);
	if (f->muted && f->process && !f->is_copy) {
		f->muted = f->settled = false;
		bypass_end(f);
		flow_event_settle(f);
	}
}

static void conclude(struct flow *f, enum flow_state state)
{
	if (f->state == FLOW_UNANSWERED || state == FLOW_UNROUTABLE)
		f->state = state;
	if (state == FLOW_ESTABLISHED)
		return;
	f->closed = true;
	flow_event_settle(f);
}

void socket_event_apply(struct flow_table *n, const struct socket_event *notice)
{
	struct flow_key key;
	unsigned end = flow_key_make(&key, notice->transport, &notice->local, &notice->remote);
	bool unroutable = notice->change == SOCKET_UNROUTABLE;
	struct flow *f = unroutable ? NULL : find(n, &key, end, notice->netns);

	if (f && notice->change == SOCKET_OPENED && is_reuse(f, end, notice)) {
		flow_end(f);
		f = NULL;
	}
	if (!f && (unroutable || notice->change == SOCKET_OPENED))
		f = flow_new(n, &key, notice->netns, end, (struct mark){ .time = notice->time });
	if (!f)
		return;
	switch (notice->change) {
	case SOCKET_OPENED:
		announce(f, end, notice);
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
	case SOCKET_UNROUTABLE:
		announce(f, end, notice);
		conclude(f, FLOW_UNROUTABLE);
		flow_end(f);
		return;
	}
	flow_update(f, notice->time);
}
