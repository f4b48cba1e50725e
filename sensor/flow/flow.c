#include "flow/flow.h"

#include <stdlib.h>

#include "flow/bypass.h"
#include "flow/flow_event.h"
#include "flow/tcp.h"
#include "flow/udp.h"

/* A busy flow moves to the end of its queue only this often. */
#define LIFE_STEP SECOND

unsigned flow_key_make(struct flow_key *key, enum transport transport, const struct endpoint *from,
                       const struct endpoint *to)
{
	unsigned end = from->port != to->port ? from->port > to->port
	                                      : memcmp(from->address.bytes, to->address.bytes,
	                                               sizeof(to->address.bytes)) > 0;

	key->ends[end] = *from;
	key->ends[!end] = *to;
	key->transport = transport;
	return end;
}

uint64_t flow_key_hash(const struct flow_table *n, const struct flow_key *key)
{
	return table_hash(&n->flows, bytes_make(key, sizeof(*key)));
}

bool flow_key_is_local(const struct flow_key *key)
{
	const struct address *a = &key->ends[0].address, *b = &key->ends[1].address;

	return address_is_loopback(a) || address_is_loopback(b) || address_equal(a, b);
}

struct flow *flow_next(const struct flow_table *n, const struct flow_key *key, uint64_t hash,
                       const struct flow *after)
{
	for (struct table_node *node = after ? table_find_next(&after->node)
	                                     : table_find(&n->flows, hash);
	     node; node = table_find_next(node)) {
		struct flow *f = CONTAINER_OF(node, struct flow, node);

		if (memcmp(&f->key, key, sizeof(*key)) == 0)
			return f;
	}
	return NULL;
}

/* Closed flows go first, then the oldest of the most common kind: a flood displaces itself. */
static void evict(struct flow_table *n)
{
	const struct timer_queue *from = &n->queues[QUEUE_CLOSED];

	if (!from->count)
		for (enum queue q = QUEUE_OPENING; q <= QUEUE_IDLE; q++)
			if (n->queues[q].count > from->count)
				from = &n->queues[q];
	struct flow *f = CONTAINER_OF(from->first, struct flow, life);
	/* Of a flow whose packets are out of sight, nothing was left to see. */
	if (!f->closed && !f->muted && (!f->settled || f->seen[0] || f->seen[1]))
		net_count(n, NET_FLOWS_EVICTED);
	flow_end(f);
}

struct flow *flow_new(struct flow_table *n, const struct flow_key *key, uint64_t netns,
                      unsigned client, struct mark first)
{
	if (table_full(&n->flows))
		evict(n);
	struct flow *f = malloc(sizeof(*f));
	if (!f) {
		net_count(n, NET_NO_MEMORY);
		return NULL;
	}
	*f = (struct flow){
		.key = *key,
		.state = key->transport == TRANSPORT_UDP ? FLOW_ESTABLISHED : FLOW_UNANSWERED,
		.owner_end = END_UNKNOWN,
		.host_end = END_UNKNOWN,
		.netns = { netns, netns },
		.conversation = { .shared = &n->conversations,
		                  .ports = { key->ends[0].port, key->ends[1].port },
		                  .transport = (uint8_t)key->transport,
		                  .client = (uint8_t)client },
		.first = first,
		.net = n,
	};
	table_insert(&n->flows, &f->node, flow_key_hash(n, key));
	timer_start(&f->unsettled, &n->queues[QUEUE_UNSETTLED], n->clock);
	flow_update(f, first.time);
	net_count(n, NET_FLOWS);
	counter_set(&n->counters[NET_FLOWS_OPEN], n->flows.count);
	return f;
}

static void account(struct flow *f)
{
	struct flow_table *n = f->net;
	size_t held = (size_t)f->streams[0].held_bytes + f->streams[1].held_bytes +
	              conversation_held(&f->conversation) + label_held(&f->label) + udp_held(f);

	if (held == f->held)
		return;
	if (!held)
		timer_stop(&f->holding);
	else if (!f->held)
		timer_start(&f->holding, &n->holding, n->clock);
	n->held = n->held - f->held + held;
	f->held = held;
	counter_set(&n->counters[NET_HELD_BYTES], n->held);
}

static enum queue queue_of(const struct flow *f)
{
	if (f->closed)
		return QUEUE_CLOSED;
	if (f->key.transport == TRANSPORT_UDP)
		return QUEUE_UDP;
	return f->state == FLOW_ESTABLISHED ? QUEUE_ACTIVE : QUEUE_OPENING;
}

void flow_update(struct flow *f, int64_t time)
{
	struct flow_table *n = f->net;
	struct timer_queue *queue = &n->queues[queue_of(f)];

	f->last_time = time;
	if (f->life.queue != queue || n->clock - f->life.started >= LIFE_STEP)
		timer_start(&f->life, queue, n->clock);
	account(f);
}

static void release_held(struct flow *f)
{
	stream_release(&f->streams[0]);
	stream_release(&f->streams[1]);
	conversation_release(&f->conversation);
	label_finish(&f->label);
	udp_release(f);
	timer_stop(&f->reordering);
	account(f);
}

void flow_drain(struct flow *f)
{
	if (f->key.transport == TRANSPORT_TCP)
		tcp_give_up(f);
	else
		udp_give_up(f);
	release_held(f);
}

static void flow_free(struct flow *f)
{
	struct flow_table *n = f->net;

	release_held(f);
	bypass_end(f);
	timer_stop(&f->life);
	timer_stop(&f->unsettled);
	table_remove(&n->flows, &f->node);
	counter_set(&n->counters[NET_FLOWS_OPEN], n->flows.count);
	tee_release(f);
	process_release(f->process);
	free(f->server_name);
	free(f);
}

void flow_end(struct flow *f)
{
	flow_drain(f);
	flow_event_settle(f);
	flow_free(f);
}

static void on_life_over(struct timer *t)
{
	flow_end(CONTAINER_OF(t, struct flow, life));
}

static void on_silence(struct timer *t)
{
	struct flow *f = CONTAINER_OF(t, struct flow, life);

	tcp_on_silence(f);
	account(f);
	timer_start(t, &f->net->queues[QUEUE_IDLE], f->net->clock);
}

static void on_unsettled(struct timer *t)
{
	struct flow *f = CONTAINER_OF(t, struct flow, unsettled);

	flow_event_settle(f);
	account(f);
}

static void on_reordering_over(struct timer *t)
{
	struct flow *f = CONTAINER_OF(t, struct flow, reordering);

	if (f->key.transport == TRANSPORT_TCP)
		tcp_on_reordering_over(f);
	else
		udp_resume(f);
	account(f);
}

static const struct {
	int64_t duration;
	void (*expire)(struct timer *t);
} timeouts[QUEUE_COUNT] = {
	[QUEUE_CLOSED] = { 30 * SECOND, on_life_over },
	[QUEUE_OPENING] = { 130 * SECOND, on_life_over }, /* Linux repeats a SYN within 120 s */
	[QUEUE_UDP] = { 120 * SECOND, on_life_over },
	[QUEUE_ACTIVE] = { 30 * SECOND, on_silence },
	[QUEUE_IDLE] = { 7500 * SECOND, on_life_over }, /* and sends a keep-alive after 7,200 s */
	[QUEUE_UNSETTLED] = { 2 * SECOND, on_unsettled },
	[QUEUE_REORDERING] = { 250 * MILLISECOND, on_reordering_over },
};

void flows_expire(struct flow_table *n)
{
	const int64_t now = n->clock;

	for (;;) {
		enum queue due = QUEUE_COUNT;
		int64_t earliest = now + 1;

		for (enum queue q = 0; q < QUEUE_COUNT; q++) {
			const struct timer *t = n->queues[q].first;

			if (t && t->started + timeouts[q].duration < earliest) {
				earliest = t->started + timeouts[q].duration;
				due = q;
			}
		}
		if (due == QUEUE_COUNT)
			break;
		/* A timer that this one starts runs from its expiry, however late that is seen. */
		struct timer *t = n->queues[due].first;
		n->clock = earliest;
		timer_stop(t);
		timeouts[due].expire(t);
	}
	n->clock = now;
}

void flows_shed(struct flow_table *n)
{
	while (n->held > n->options.limits.total_bytes) {
		net_count(n, NET_FLOWS_SHED);
		flow_drain(CONTAINER_OF(n->holding.first, struct flow, holding));
	}
}

void flows_free(struct flow_table *n)
{
	for (struct table_node *node = n->flows.oldest, *newer; node; node = newer) {
		newer = node->newer;
		flow_free(CONTAINER_OF(node, struct flow, node));
	}
	table_free(&n->flows, NULL);
}
