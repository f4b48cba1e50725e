#include "flow/bypass.h"

/* A short flow is over before the kernel could be told. A packet costs about as much as 1 KiB. */
#define WORTH_TELLING 16384
#define PACKET_COST 1024
/* Packets that were on their way still come. Later ones show that the kernel has forgotten. */
#define REPEAT_AFTER (50 * MILLISECOND)

/* On the host's devices, the kernel cannot tell apart two containers with equal addresses. */
static bool has_twin(const struct flow *f, const struct arrival *a)
{
	if (a->packet->netns != NETNS_HOST || flow_key_is_local(&f->key))
		return false;
	for (const struct flow *other = NULL; (other = flow_next(f->net, &f->key, a->hash, other));)
		if (!other->muted && !other->conversation.finished)
			return true;
	return false;
}

void flow_table_set_bypass(struct flow_table *n, flow_table_bypass_fn *bypass, void *context)
{
	n->bypass = bypass;
	n->bypass_context = context;
}

void bypass_offer(struct flow *f, const struct arrival *a)
{
	const struct flow_table *n = f->net;
	int64_t time = a->packet->time;

	/* The kernel does not look into tunnels. */
	if (!n->bypass || !f->settled || a->decoded.depth ||
	    a->decoded.flags & (TCP_SYN | TCP_FIN | TCP_RST))
		return;
	if (f->bypass.cost < WORTH_TELLING)
		f->bypass.cost += PACKET_COST + a->decoded.payload.len;
	if (f->bypass.cost < WORTH_TELLING || time - f->bypass.since < REPEAT_AFTER ||
	    has_twin(f, a))
		return;
	if (f->bypass.netns != a->packet->netns)
		bypass_end(f);
	f->bypass.since = time;
	f->bypass.netns = a->packet->netns;
	n->bypass(n->bypass_context, f->bypass.netns, f->key.ends, time);
}

void bypass_end(struct flow *f)
{
	const struct flow_table *n = f->net;

	if (f->bypass.since && n->bypass)
		n->bypass(n->bypass_context, f->bypass.netns, f->key.ends, 0);
	f->bypass.since = 0;
}
