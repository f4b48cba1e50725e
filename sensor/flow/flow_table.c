#include "flow/flow_table.h"

#include <stdlib.h>

#include "base/timestamp.h"
#include "flow/fragments.h"
#include "flow/nat.h"
#include "flow/socket_event.h"

#define DEFAULT_NAMES 16384
#define DEFAULT_STREAM_BYTES ((size_t)1 << 20)
#define MAX_STREAM_BYTES ((size_t)1 << 30)

/* Input that is later than this is not out of order: its clock was set back. */
#define MAX_LATENESS (60 * SECOND)
/* Longer than any timeout or lifetime. */
#define MAX_STEP (SECOND * 3600 * 48)
#define FIRST_EPHEMERAL_PORT 32768
#define FIRST_USER_PORT 1024

struct flow_table {
	struct flow_store store;
	int64_t next_expiry; /* when the timers are next looked at */
	struct fragments fragments;
	struct udp_dedup udp_dedup;
	struct nat nat;
	struct flow *held; /* of the last held packet, until the table is next fed */
	unsigned held_end;
};

static void default_limits(struct flow_limits *limits)
{
	if (!limits->flows)
		limits->flows = FLOW_TABLE_DEFAULT_FLOWS;
	if (!limits->names)
		limits->names = DEFAULT_NAMES;
	if (!limits->stream_bytes)
		limits->stream_bytes = DEFAULT_STREAM_BYTES;
	if (limits->stream_bytes > MAX_STREAM_BYTES)
		limits->stream_bytes = MAX_STREAM_BYTES;
	if (!limits->total_bytes)
		limits->total_bytes = FLOW_TABLE_DEFAULT_TOTAL_BYTES;
}

static int open_parts(struct flow_table *table, const struct flow_table_options *o)
{
	struct flow_store *s = &table->store;
	struct flow_limits limits = o->limits;

	default_limits(&limits);
	s->max_held = limits.total_bytes;
	s->tcp.max_stream_bytes = limits.stream_bytes;
	s->connections.events = o->events;
	s->connections.owned_only = o->owned_only;
	s->connections.lazy_labeller = o->lazy_labeller;
	s->connections.owners = (struct owner_options){ o->lookup, o->lookup_context, o->assumed };
	s->connections.recording = (struct recording){ .record = o->record,
		                                       .context = o->record_context,
		                                       .owned_only = o->owned_only };
	int err = flow_store_init(s, o->counters, limits.flows, limits.names);
	return err ? err : fragments_init(&table->fragments, s->set.counters);
}

int flow_table_open(struct flow_table **out, const struct flow_table_options *options,
                    struct error *error)
{
	struct flow_table *table = calloc(1, sizeof(*table));

	if (!table)
		return error_no_memory(error);
	process_hold(options->assumed);
	flow_table_set_want_responses(table, options->want_responses);
	int err = open_parts(table, options);
	if (err) {
		flow_table_close(table);
		return error_set(error, err, "cannot set up the flow table: %s", strerror(-err));
	}
	*out = table;
	return 0;
}

void flow_table_close(struct flow_table *table)
{
	if (!table)
		return;
	flow_store_free(&table->store);
	fragments_free(&table->fragments);
	process_release(table->store.connections.owners.assumed);
	free(table);
}

void flow_table_set_want_responses(struct flow_table *table, bool wanted)
{
	table->store.connections.conversations.want_responses = wanted;
}

void flow_table_expect_socket_events(struct flow_table *table)
{
	table->nat.sockets_announced = true;
}

void flow_table_set_bypass(struct flow_table *table, flow_table_bypass_fn *bypass, void *context)
{
	table->store.tcp.bypass = (struct bypass_hook){ bypass, context };
}

void flow_table_set_unread(struct flow_table *table, flow_table_unread_fn *unread, void *context)
{
	table->store.connections.unread = unread;
	table->store.connections.unread_context = context;
}

void flow_table_note_drops(struct flow_table *table, int64_t time)
{
	table->store.set.dropped_at = time;
}

struct flow_facts flow_table_facts(struct flow_table *table, const struct process *process,
                                   const struct endpoint *local, const struct endpoint *remote)
{
	struct flow_store *s = &table->store;
	struct flow_facts facts = { DIRECTION_UNKNOWN };
	struct flow_key key;
	unsigned end = flow_key_make(&key, TRANSPORT_TCP, local, remote);
	uint64_t hash = flow_key_hash(&s->set, &key);
	struct flow *newest = flow_next(&s->set, &key, hash, NULL), *f = newest;

	while (f && !owner_is(&connection_of(f)->owner, process))
		f = flow_next(&s->set, &key, hash, f);
	f = f ? f : newest;
	if (f && f->conversation.roles_certain)
		facts.direction = flow_client(f) == end ? DIRECTION_OUTBOUND : DIRECTION_INBOUND;
	if (f && f->reported)
		facts.server_name = bytes_of(connection_of(f)->server_name);
	else if (facts.direction != DIRECTION_INBOUND)
		facts.server_name = dns_cache_find(&s->connections.names, &local->address,
		                                   &remote->address, s->set.clock);
	return facts;
}

void flow_table_advance(struct flow_table *table, int64_t now)
{
	struct flow_set *set = &table->store.set;
	int64_t step = now - set->now;

	table->held = NULL;
	if (step > 0 || step < -MAX_LATENESS)
		set->now = now;
	if (step <= 0)
		return;
	/* Times that leap to and fro for ever must not overflow the clock. */
	if (set->clock < TIMESTAMP_MAX)
		set->clock += step < MAX_STEP ? step : MAX_STEP;
	if (set->clock >= table->next_expiry) {
		table->next_expiry = set->clock + MILLISECOND;
		flow_store_expire(&table->store);
		fragments_expire(&table->fragments, set->clock);
	}
}

void flow_table_finish(struct flow_table *table)
{
	table->held = NULL;
	flow_store_end_all(&table->store);
	fragments_expire(&table->fragments, INT64_MAX);
	memset(&table->udp_dedup, 0, sizeof(table->udp_dedup));
}

void flow_table_socket_event(struct flow_table *table, const struct socket_event *event)
{
	flow_table_advance(table, event->time);
	socket_event_apply(&table->store, event);
}

/* The host's devices also carry the traffic of other namespaces, but never their loopback. */
static bool may_carry(const struct flow *f, uint64_t netns)
{
	return f->netns[0] == netns || f->netns[1] == netns ||
	       (netns == NETNS_HOST && !flow_key_is_local(&f->key));
}

static struct flow *find_flow(const struct flow_set *set, const struct flow_packet *p)
{
	struct flow *best = NULL;

	for (struct flow *f = NULL; (f = flow_next(set, &p->key, p->hash, f));) {
		if (!may_carry(f, p->packet->netns))
			continue;
		/* On a tie the oldest wins: sockets send in the order in which they were opened. */
		if (!best || (p->key.transport == TRANSPORT_TCP &&
		              tcp_distance(&flow_entry_of(f)->tcp, p) <=
		                      tcp_distance(&flow_entry_of(best)->tcp, p)))
			best = f;
	}
	return best;
}

static unsigned port_rank(uint16_t port)
{
	return (port >= FIRST_USER_PORT) + (port >= FIRST_EPHEMERAL_PORT);
}

/* A SYN, a socket event or a message of a known protocol overrules this guess. */
static unsigned guess_client(const struct flow_packet *p)
{
	unsigned from = port_rank(p->decoded.source.port);
	unsigned to = port_rank(p->decoded.destination.port);

	/* A first datagram is seldom a reply, so only a well-known port speaks against it. */
	if (p->key.transport == TRANSPORT_UDP && from)
		return p->end;
	return from < to ? !p->end : p->end;
}

/* Whether a packet belongs to a later flow that reuses this one's addresses and ports. */
static bool starts_anew(const struct flow_table *table, struct flow *f, const struct flow_packet *p)
{
	const struct flow_entry *e = flow_entry_of(f);

	if (p->key.transport == TRANSPORT_TCP)
		return tcp_starts_anew(&e->tcp, f, p);
	return nat_is_over(&table->nat, f, p) ||
	       owner_has_changed(&e->connection.owner, f, p, &table->store.connections.owners);
}

/* Takes a packet through the layers of its flow. */
static void read_packet(struct flow_table *table, struct flow *f, const struct flow_packet *p)
{
	struct flow_store *s = &table->store;
	struct flow_entry *e = flow_entry_of(f);
	struct connection *c = &e->connection;
	struct recording *recording = &s->connections.recording;
	bool tcp = p->key.transport == TRANSPORT_TCP;

	if (tcp)
		tcp_note_roles(f, p);
	owner_from_packet(&c->owner, f, p);
	if (!flow_has_packets(f) && !f->reported)
		owner_look_up(&c->owner, f, &s->connections.owners);
	nat_note(&table->nat, c, p);
	recording_before_read(recording, f);
	if (tcp)
		tcp_segment(&e->tcp, c, p, &s->tcp);
	else
		udp_datagram(&e->udp, c, p, &table->udp_dedup);
	if (recording_is_on(recording))
		recording_after_read(recording, &c->recording, f, &c->owner, p);
	f->seen[p->end] = true;
	if (p->packet->held) {
		if (tcp)
			tcp_settle(&e->tcp, c, p->end);
		table->held = f;
		table->held_end = p->end;
	}
	flow_store_update(s, f, p->packet->time);
	/* The flow of a held packet must outlast the call. The next packet sheds. */
	if (!p->packet->held)
		flow_store_shed(s);
}

/* Finds or makes the packet's flow, and lets it read the packet. */
static void dispatch(struct flow_table *table, const struct flow_packet *p)
{
	struct flow_store *s = &table->store;
	struct flow *f = find_flow(&s->set, p);

	if (f && tcp_is_tunnelled_copy(&flow_entry_of(f)->tcp, f, p)) {
		flow_count(&s->set, FLOW_PACKETS_DUPLICATE);
		return;
	}
	if (f && starts_anew(table, f, p)) {
		flow_store_end(s, f);
		f = NULL;
	}
	/* A reset that belongs to nothing is no connection. */
	if (!f && !(p->decoded.flags & TCP_RST))
		f = flow_store_add(s, &p->key, p->packet->netns, guess_client(p),
		                   flow_packet_mark(p));
	if (f)
		read_packet(table, f, p);
}

/*
 * Handles one decoded layer of a packet, and decodes the next: a reassembled datagram, or what
 * VXLAN or GENEVE carries. Such a tunnel's own datagram is a flow too, or sending to its port would
 * hide a connection.
 */
static enum decode_result take_layer(struct flow_table *table, struct flow_packet *p,
                                     enum decode_result result)
{
	const struct flow_set *set = &table->store.set;
	struct decoded *d = &p->decoded;

	if (result == DECODE_FRAGMENT) {
		flow_count(set, FLOW_PACKETS_FRAGMENTS);
		return fragments_add(&table->fragments, d, p->packet->netns, set->clock)
		               ? decode_reassembled(d)
		               : DECODE_OTHER;
	}
	if (d->missing)
		flow_count(set, FLOW_PACKETS_SNAPPED);
	p->end = flow_key_make(&p->key, d->transport, &d->source, &d->destination);
	p->hash = flow_key_hash(set, &p->key);
	dispatch(table, p);
	/* Making the inner packet's flow could evict that of the held one. Capture shows it. */
	return p->packet->held ? DECODE_OTHER : decode_overlay(d);
}

void flow_table_packet(struct flow_table *table, const struct packet *packet)
{
	const struct flow_set *set = &table->store.set;
	struct flow_packet p;

	flow_count(set, FLOW_PACKETS);
	flow_table_advance(table, packet->time);
	if (packet->stand_in) {
		socket_event_replay(&table->store, packet);
		return;
	}
	p.packet = packet;
	enum decode_result result = decode_packet(packet, &p.decoded);
	while (result == DECODE_OK || result == DECODE_FRAGMENT)
		result = take_layer(table, &p, result);
	if (recording_is_on(&table->store.connections.recording))
		recording_packet_done(&table->store.connections.recording, packet);
	if (result == DECODE_MALFORMED)
		flow_count(set, FLOW_PACKETS_MALFORMED);
	else if (result == DECODE_SNAPPED)
		flow_count(set, FLOW_PACKETS_SNAPPED);
	else if (result == DECODE_UNSUPPORTED_LINK)
		flow_count(set, FLOW_PACKETS_UNSUPPORTED);
}

struct held_flow flow_table_held_packet(struct flow_table *table, const struct packet *packet)
{
	flow_table_packet(table, packet);
	struct flow *f = table->held;

	if (!f)
		return (struct held_flow){ 0 };
	return (struct held_flow){
		.process = connection_of(f)->owner.process,
		.answers = f->conversation.roles_certain && flow_client(f) != table->held_end,
		.is_opaque = f->conversation.finished,
	};
}

void flow_table_check_held(struct flow_table *table, bool may_change)
{
	struct flow *f = table->held;

	if (!f || flow_client(f) != table->held_end)
		return;
	if (may_change)
		conversation_gap(&f->conversation, SIDE_CLIENT, GAP_MAY_CHANGE);
	if (f->conversation.has_encrypted)
		connection_check_plaintext(connection_of(f));
}
