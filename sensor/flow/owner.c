#include "flow/owner.h"

#include "base/timestamp.h"

/* A loopback packet is captured twice, as sent and as received, within this time. */
#define COPY_GAP (10 * MILLISECOND)
/* After this much silence, a UDP port may have changed hands. */
#define IDLE_GAP SECOND
/* After this much silence, a datagram is no retry of the last one. */
#define STALE_GAP (10 * SECOND)

bool owner_is(const struct owner *o, const struct process *process)
{
	return o->process == process ||
	       (o->process && process && strcmp(o->process->guid, process->guid) == 0);
}

void owner_offer(struct owner *o, const struct flow *f, struct process *process,
                 enum attribution attribution, unsigned end)
{
	bool better = end == flow_client(f) && o->end == !end;

	if (!process || (f->reported && !f->suppressed) || (o->process && !better))
		return;
	process_hold(process);
	process_release(o->process);
	o->process = process;
	o->attribution = attribution;
	o->end = (uint8_t)end;
}

void owner_from_packet(struct owner *o, const struct flow *f, const struct flow_packet *p)
{
	const struct packet *packet = p->packet;
	bool opening = !flow_has_packets(f);

	if (f->reported && !f->suppressed)
		return;
	/*
	 * Loopback and bridges show a packet both coming in and going out. If a client's packet
	 * goes out at all, the client is on this host.
	 */
	if (p->decoded.direction == DIRECTION_OUTBOUND &&
	    (o->host_end == END_UNKNOWN || p->end == flow_client(f)))
		o->host_end = (uint8_t)p->end;
	else if (p->decoded.direction == DIRECTION_INBOUND && o->host_end == END_UNKNOWN)
		o->host_end = !p->end;

	/*
	 * Capture tools name a flow's process on packets of both directions, so an inbound packet
	 * never replaces a known owner.
	 */
	if (packet->direction == DIRECTION_OUTBOUND)
		owner_offer(o, f, packet->process, ATTRIBUTION_CAPTURE, p->end);
	else if (!o->process && packet->direction == DIRECTION_INBOUND)
		owner_offer(o, f, packet->process, ATTRIBUTION_CAPTURE, !p->end);
	else if (!o->process)
		owner_offer(o, f, packet->process, ATTRIBUTION_CAPTURE,
		            opening ? END_UNKNOWN : p->end);
}

static bool look_up(const struct flow *f, const struct owner_options *options,
                    struct socket_owner *owner)
{
	const struct conversation *c = &f->conversation;

	return options->lookup &&
	       options->lookup(options->lookup_context, f->set->now, f->key.transport,
	                       f->netns[c->client], &f->key.ends[c->client],
	                       &f->key.ends[!c->client], c->roles_certain, owner);
}

/* Whether the process in a packet's comments is a new client, after so long a silence. */
static bool names_another(const struct owner *o, const struct flow *f, const struct packet *packet,
                          int64_t silence)
{
	if (owner_is(o, packet->process) || packet->direction == DIRECTION_INBOUND)
		return false;
	/* The client was not known. It may have been this one, unless the flow had gone quiet. */
	if (!o->process || o->end == !flow_client(f))
		return silence >= IDLE_GAP;
	/* Without a direction, this may be the listener's copy of the last packet. */
	return packet->direction == DIRECTION_OUTBOUND || silence > COPY_GAP ||
	       !flow_key_is_local(&f->key);
}

bool owner_has_changed(const struct owner *o, const struct flow *f, const struct flow_packet *p,
                       const struct owner_options *options)
{
	int64_t silence = p->packet->time - f->last_time;
	struct socket_owner found = { 0 };

	/* If a socket event told of this client, another will tell of the next one. */
	if (!f->reported || p->end != flow_client(f) || f->announced[p->end])
		return false;
	if (p->packet->process)
		return names_another(o, f, p->packet, silence);
	if (silence < IDLE_GAP || !options->lookup)
		return false;
	if (look_up(f, options, &found) && found.process)
		return !owner_is(o, found.process);
	/* The socket is gone already. No owner is better than a wrong one. */
	return o->process && silence >= STALE_GAP;
}

void owner_look_up(struct owner *o, struct flow *f, const struct owner_options *options)
{
	struct conversation *c = &f->conversation;
	struct socket_owner found = { 0 };

	if (o->process || !look_up(f, options, &found))
		return;
	unsigned client = found.reversed ? !c->client : c->client;
	/* The look-up may have guessed the roles too, so they stay open to correction. */
	if (!c->roles_certain && !c->protocol)
		c->client = (uint8_t)client;
	if (found.direction == DIRECTION_UNKNOWN)
		owner_offer(o, f, found.process, found.attribution, END_UNKNOWN);
	else
		owner_offer(o, f, found.process, found.attribution,
		            found.direction == DIRECTION_INBOUND ? !client : client);
}

enum direction owner_direction(const struct owner *o, const struct flow *f,
                               const struct owner_options *options)
{
	unsigned end = o->process ? o->end : o->host_end;

	/* A flow within this host that has no known listener is seen from its client. */
	if (!o->process && flow_key_is_local(&f->key))
		return DIRECTION_OUTBOUND;
	if (end == END_UNKNOWN)
		return o->process || options->assumed ? DIRECTION_OUTBOUND : DIRECTION_UNKNOWN;
	return end == flow_client(f) ? DIRECTION_OUTBOUND : DIRECTION_INBOUND;
}

void owner_release(struct owner *o)
{
	process_release(o->process);
	process_release(o->listener);
	*o = OWNER_UNKNOWN;
}
