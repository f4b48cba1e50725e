#include "flow/bypass.h"

#include "base/timestamp.h"

/*
 * A short flow is over before the kernel could be told, so a flow must first have cost this many
 * bytes. Handling a packet costs about as much as copying 1 KiB.
 */
#define MIN_COST 16384
#define PACKET_COST 1024
/*
 * Packets that were queued still come for a while. One that comes later than this shows that the
 * kernel has forgotten the flow, so it is told again.
 */
#define REPEAT_AFTER (50 * MILLISECOND)

/* On the host's devices, the kernel cannot tell apart two containers with equal addresses. */
static bool shares_key_with_read_flow(const struct flow *f, const struct flow_packet *p)
{
	if (p->packet->netns != NETNS_HOST || flow_key_is_local(&f->key))
		return false;
	for (const struct flow *other = NULL; (other = flow_next(f->set, &f->key, p->hash, other));)
		if (!other->suppressed && !other->conversation.finished)
			return true;
	return false;
}

void bypass_offer(struct bypass *b, const struct flow *f, const struct flow_packet *p,
                  const struct bypass_hook *hook)
{
	int64_t time = p->packet->time;

	/* The kernel does not look into tunnels. */
	if (!hook->call || !f->reported || p->decoded.depth ||
	    p->decoded.flags & (TCP_SYN | TCP_FIN | TCP_RST))
		return;
	if (b->cost < MIN_COST)
		b->cost += PACKET_COST + p->decoded.payload.len;
	if (b->cost < MIN_COST || time - b->since < REPEAT_AFTER || shares_key_with_read_flow(f, p))
		return;
	if (b->netns != p->packet->netns)
		bypass_end(b, f, hook);
	b->since = time;
	b->netns = p->packet->netns;
	hook->call(hook->context, b->netns, f->key.ends, time);
}

void bypass_end(struct bypass *b, const struct flow *f, const struct bypass_hook *hook)
{
	if (b->since && hook->call)
		hook->call(hook->context, b->netns, f->key.ends, 0);
	b->since = 0;
}
