#include "flow/owner.h"

/* The two copies of a loopback packet lie closer together than this. */
#define COPY_GAP (10 * MILLISECOND)
/* After this much silence, a UDP port may have changed hands. */
#define IDLE_GAP SECOND
/* And after this much, a datagram is no retry of the last one. */
#define STALE_GAP (10 * SECOND)

bool owner_is(const struct flow *f, const struct process *process)
{
	return f->process == process ||
	       (f->process && process && strcmp(f->process->guid, process->guid) == 0);
}

void owner_offer(struct flow *f, struct process *process, enum attribution attribution,
                 unsigned end)
{
	bool better = end == flow_client(f) && f->owner_end == !end;

	if (!process || (f->settled && !f->muted) || (f->process && !better))
		return;
	process_hold(process);
	process_release(f->process);
	f->process = process;
	f->attribution = attribution;
	f->owner_end = (uint8_t)end;
}

void owner_from_packet(struct flow *f, const struct arrival *a)
{
	const struct packet *p = a->packet;
	bool opening = !f->seen[0] && !f->seen[1];

	if (f->settled && !f->muted)
		return;
	/* A packet that came in and went out again, on loopback or a bridge, is no visitor's. */
	if (a->decoded.direction == DIRECTION_OUTBOUND &&
	    (f->host_end == END_UNKNOWN || a->end == flow_client(f)))
		f->host_end = (uint8_t)a->end;
	else if (a->decoded.direction == DIRECTION_INBOUND && f->host_end == END_UNKNOWN)
		f->host_end = !a->end;

	/* Writers put a flow's process on its packets both ways, so a reply overrules nothing. */
	if (p->direction == DIRECTION_OUTBOUND)
		owner_offer(f, p->process, ATTRIBUTION_CAPTURE, a->end);
	else if (!f->process && p->direction == DIRECTION_INBOUND)
		owner_offer(f, p->process, ATTRIBUTION_CAPTURE, !a->end);
	else if (!f->process)
		owner_offer(f, p->process, ATTRIBUTION_CAPTURE, opening ? END_UNKNOWN : a->end);
}

static bool ask(const struct flow *f, struct socket_owner *owner)
{
	const struct flow_table *n = f->net;
	const struct conversation *c = &f->conversation;

	return n->options.lookup &&
	       n->options.lookup(n->options.lookup_context, n->now, f->key.transport,
	                         f->netns[c->client], &f->key.ends[c->client],
	                         &f->key.ends[!c->client], c->roles_certain, owner);
}

static bool names_another(const struct flow *f, const struct packet *p, int64_t silence)
{
	if (owner_is(f, p->process) || p->direction == DIRECTION_INBOUND)
		return false;
	/* The client was not known. It may have been this one, unless the flow had gone quiet. */
	if (!f->process || f->owner_end == !flow_client(f))
		return silence >= IDLE_GAP;
	/* Without a direction, this may be the listener's copy of the last packet. */
	return p->direction == DIRECTION_OUTBOUND || silence > COPY_GAP ||
	       !flow_key_is_local(&f->key);
}

bool owner_has_changed(const struct flow *f, const struct arrival *a)
{
	int64_t silence = a->packet->time - f->last_time;
	struct socket_owner owner = { 0 };

	/* Where the kernel announces sockets, it announces the next one too. */
	if (!f->settled || a->end != flow_client(f) || f->announced[a->end])
		return false;
	if (a->packet->process)
		return names_another(f, a->packet, silence);
	if (silence < IDLE_GAP || !f->net->options.lookup)
		return false;
	if (ask(f, &owner) && owner.process)
		return !owner_is(f, owner.process);
	/* The socket is gone already. No owner is better than a wrong one. */
	return f->process && silence >= STALE_GAP;
}

void owner_look_up(struct flow *f)
{
	struct conversation *c = &f->conversation;
	struct socket_owner owner = { 0 };

	if (f->process || !ask(f, &owner))
		return;
	unsigned client = owner.reversed ? !c->client : c->client;
	/* The answer may be a guess too, so what is said in the flow still overrules it. */
	if (!c->roles_certain && !c->protocol)
		c->client = (uint8_t)client;
	if (owner.direction == DIRECTION_UNKNOWN)
		owner_offer(f, owner.process, owner.attribution, END_UNKNOWN);
	else
		owner_offer(f, owner.process, owner.attribution,
		            owner.direction == DIRECTION_INBOUND ? !client : client);
}

enum direction owner_direction(const struct flow *f)
{
	unsigned end = f->process ? f->owner_end : f->host_end;

	/* With both ends on this host, and no listener to speak for, the flow is its client's. */
	if (!f->process && flow_key_is_local(&f->key))
		return DIRECTION_OUTBOUND;
	if (end == END_UNKNOWN)
		return f->process || f->net->options.assumed ? DIRECTION_OUTBOUND
		                                             : DIRECTION_UNKNOWN;
	return end == flow_client(f) ? DIRECTION_OUTBOUND : DIRECTION_INBOUND;
}
