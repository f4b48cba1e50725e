#include "flow/flow_store.h"

#include <errno.h>
#include <stdlib.h>

#include "base/timestamp.h"

/* A busy flow moves to the end of its queue only this often. */
#define LIFE_STEP SECOND

int flow_store_init(struct flow_store *s, struct counters *counters, size_t max_flows,
                    size_t max_names)
{
	s->set.reordering = &s->queues[QUEUE_REORDERING];
	s->connections.unreported = &s->queues[QUEUE_UNREPORTED];
	s->connections.encrypted = &s->queues[QUEUE_ENCRYPTED];
	s->set.counters = flow_counters_register(counters);
	if (!s->set.counters)
		return -ENOMEM;
	int err = table_init(&s->set.index, max_flows);
	return err ? err
	           : connections_init(&s->connections, counters, max_names,
	                              &s->set.counters[FLOW_NAMES_EVICTED]);
}

static void set_held(struct flow_store *s, struct flow_entry *e, size_t held)
{
	struct flow *f = &e->connection.flow;

	if (held == f->held)
		return;
	if (!held)
		timer_stop(&e->holding);
	else if (!f->held)
		timer_start(&e->holding, &s->holding, s->set.clock);
	s->held = s->held - f->held + held;
	f->held = held;
	counter_set(&s->set.counters[FLOW_HELD_BYTES], s->held);
}

static void count_held(struct flow_store *s, struct flow_entry *e)
{
	set_held(s, e, tcp_held(&e->tcp) + udp_held(&e->udp) + connection_held(&e->connection));
}

static enum flow_queue queue_of(const struct flow *f)
{
	if (f->closed)
		return QUEUE_CLOSED;
	if (f->key.transport == TRANSPORT_UDP)
		return QUEUE_UDP;
	return f->state == FLOW_ESTABLISHED ? QUEUE_ACTIVE : QUEUE_OPENING;
}

void flow_store_update(struct flow_store *s, struct flow *f, int64_t time)
{
	struct flow_entry *e = flow_entry_of(f);
	struct timer_queue *queue = &s->queues[queue_of(f)];

	f->last_time = time;
	if (e->life.queue != queue || s->set.clock - e->life.started >= LIFE_STEP)
		timer_start(&e->life, queue, s->set.clock);
	count_held(s, e);
}

/* Reports all that the flow still holds, and releases it. The flow lives on. */
static void drain(struct flow_store *s, struct flow_entry *e)
{
	if (e->connection.flow.key.transport == TRANSPORT_TCP)
		tcp_drain(&e->tcp, &e->connection);
	else
		udp_drain(&e->udp, &e->connection);
	count_held(s, e);
}

static void remove_entry(struct flow_store *s, struct flow_entry *e)
{
	struct flow *f = &e->connection.flow;

	tcp_end_bypass(&e->tcp, f, &s->tcp);
	tcp_release(&e->tcp);
	udp_release(&e->udp);
	connection_free(&e->connection);
	set_held(s, e, 0);
	timer_stop(&f->reordering);
	timer_stop(&e->life);
	table_remove(&s->set.index, &f->node);
	counter_set(&s->set.counters[FLOW_TRACKED], s->set.index.count);
	free(e);
}

static void end_entry(struct flow_store *s, struct flow_entry *e)
{
	connection_check_drops(&e->connection);
	drain(s, e);
	connection_report(&e->connection);
	if (e->connection.plaintext_due.queue)
		connection_check_plaintext(&e->connection);
	connection_check_amount(&e->connection,
	                        tcp_sent(&e->tcp, flow_client(&e->connection.flow)));
	remove_entry(s, e);
}

void flow_store_end(struct flow_store *s, struct flow *f)
{
	end_entry(s, flow_entry_of(f));
}

static void for_each_entry(struct flow_store *s,
                           void (*visit)(struct flow_store *s, struct flow_entry *e))
{
	for (struct table_node *node = s->set.index.oldest, *newer; node; node = newer) {
		newer = node->newer;
		visit(s, CONTAINER_OF(node, struct flow_entry, connection.flow.node));
	}
}

void flow_store_end_all(struct flow_store *s)
{
	for_each_entry(s, end_entry);
}

void flow_store_free(struct flow_store *s)
{
	for_each_entry(s, remove_entry);
	table_free(&s->set.index, NULL);
	connections_free(&s->connections);
}

/* Closed flows go first, then the oldest of the most common kind: a flood displaces itself. */
static void evict(struct flow_store *s)
{
	const struct timer_queue *from = &s->queues[QUEUE_CLOSED];

	if (!from->count)
		for (enum flow_queue q = QUEUE_OPENING; q <= QUEUE_IDLE; q++)
			if (s->queues[q].count > from->count)
				from = &s->queues[q];
	struct flow_entry *e = CONTAINER_OF(from->first, struct flow_entry, life);
	const struct flow *f = &e->connection.flow;
	/* Nothing is lost with a flow that has been reported and whose packets are not captured. */
	if (!f->closed && !f->suppressed && (!f->reported || flow_has_packets(f)))
		flow_count(&s->set, FLOW_EVICTED);
	connection_lose_track(&e->connection, GAP_EVICTED);
	end_entry(s, e);
}

struct flow *flow_store_add(struct flow_store *s, const struct flow_key *key, uint64_t netns,
                            unsigned client, struct mark first)
{
	if (table_full(&s->set.index))
		evict(s);
	struct flow_entry *e = malloc(sizeof(*e));
	if (!e) {
		flow_count(&s->set, FLOW_NO_MEMORY);
		return NULL;
	}
	*e = (struct flow_entry){
		.connection.flow = {
			.key = *key,
			.state = key->transport == TRANSPORT_UDP ? FLOW_ESTABLISHED : FLOW_UNANSWERED,
			.netns = { netns, netns },
			.first = first,
			.set = &s->set,
			.conversation = { .ports = { key->ends[0].port, key->ends[1].port },
			                  .transport = (uint8_t)key->transport,
			                  .client = (uint8_t)client },
		},
	};
	struct flow *f = &e->connection.flow;
	connection_init(&e->connection, &s->connections);
	table_insert(&s->set.index, &f->node, flow_key_hash(&s->set, key));
	flow_store_update(s, f, first.time);
	flow_count(&s->set, FLOW_CREATED);
	counter_set(&s->set.counters[FLOW_TRACKED], s->set.index.count);
	return f;
}

static void on_life_over(struct flow_store *s, struct timer *t)
{
	end_entry(s, CONTAINER_OF(t, struct flow_entry, life));
}

static void on_silence(struct flow_store *s, struct timer *t)
{
	struct flow_entry *e = CONTAINER_OF(t, struct flow_entry, life);

	tcp_on_silence(&e->tcp, &e->connection);
	count_held(s, e);
	timer_start(t, &s->queues[QUEUE_IDLE], s->set.clock);
}

static void on_report_due(struct flow_store *s, struct timer *t)
{
	struct flow_entry *e = CONTAINER_OF(t, struct flow_entry, connection.deadline);

	connection_check_drops(&e->connection);
	connection_report(&e->connection);
	count_held(s, e);
}

static void on_reordering_over(struct flow_store *s, struct timer *t)
{
	struct flow_entry *e = CONTAINER_OF(t, struct flow_entry, connection.flow.reordering);

	if (e->connection.flow.key.transport == TRANSPORT_TCP)
		tcp_on_reordering_over(&e->tcp, &e->connection);
	else
		udp_resume(&e->udp, &e->connection);
	count_held(s, e);
}

static void on_plaintext_due(struct flow_store *s, struct timer *t)
{
	struct flow_entry *e = CONTAINER_OF(t, struct flow_entry, connection.plaintext_due);

	connection_check_plaintext(&e->connection);
	count_held(s, e);
}

static const struct {
	int64_t duration;
	void (*expire)(struct flow_store *s, struct timer *t);
} timeouts[QUEUE_COUNT] = {
	[QUEUE_CLOSED] = { 30 * SECOND, on_life_over },
	[QUEUE_OPENING] = { 130 * SECOND, on_life_over }, /* Linux repeats a SYN within 120 s */
	[QUEUE_UDP] = { 120 * SECOND, on_life_over },
	[QUEUE_ACTIVE] = { 30 * SECOND, on_silence },
	[QUEUE_IDLE] = { 7500 * SECOND, on_life_over }, /* a keep-alive comes after 7,200 s */
	[QUEUE_UNREPORTED] = { 2 * SECOND, on_report_due },
	[QUEUE_REORDERING] = { 250 * MILLISECOND, on_reordering_over },
	[QUEUE_ENCRYPTED] = { 2 * SECOND, on_plaintext_due },
};

void flow_store_expire(struct flow_store *s)
{
	const int64_t now = s->set.clock;

	for (;;) {
		enum flow_queue due = QUEUE_COUNT;
		int64_t earliest = now + 1;

		for (enum flow_queue q = 0; q < QUEUE_COUNT; q++) {
			const struct timer *t = s->queues[q].first;

			if (t && t->started + timeouts[q].duration < earliest) {
				earliest = t->started + timeouts[q].duration;
				due = q;
			}
		}
		if (due == QUEUE_COUNT)
			break;
		/* A timer that this one starts runs from its expiry, however late that is seen. */
		struct timer *t = s->queues[due].first;
		s->set.clock = earliest;
		timer_stop(t);
		timeouts[due].expire(s, t);
	}
	s->set.clock = now;
}

void flow_store_shed(struct flow_store *s)
{
	while (s->held > s->max_held) {
		struct flow_entry *e = CONTAINER_OF(s->holding.first, struct flow_entry, holding);

		flow_count(&s->set, FLOW_SHED);
		if (dissect_held(&e->connection.flow.conversation))
			connection_lose_track(&e->connection, GAP_MEMORY);
		drain(s, e);
	}
}
