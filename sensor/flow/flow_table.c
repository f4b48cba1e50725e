#include "flow/flow_table.h"

#include <stdlib.h>

#include "flow/flow_event.h"
#include "flow/nat.h"
#include "flow/owner.h"
#include "flow/socket_event.h"
#include "flow/tcp.h"
#include "flow/udp.h"

#define DEFAULT_NAMES 16384
#define DEFAULT_STREAM_BYTES ((size_t)1 << 20)
#define MAX_STREAM_BYTES ((size_t)1 << 30)

/* Input that is later than this is not out of order: its clock was set back. */
#define MAX_LATENESS (60 * SECOND)
/* Longer than any timeout or lifetime. */
#define MAX_STEP (SECOND * 3600 * 48)
#define FIRST_EPHEMERAL_PORT 32768
#define FIRST_USER_PORT 1024

static void default_limits(struct net_limits *limits)
{
	if (!limits->flows)
		limits->flows = NET_DEFAULT_FLOWS;
	if (!limits->names)
		limits->names = DEFAULT_NAMES;
	if (!limits->stream_bytes)
		limits->stream_bytes = DEFAULT_STREAM_BYTES;
	if (limits->stream_bytes > MAX_STREAM_BYTES)
		limits->stream_bytes = MAX_STREAM_BYTES;
	if (!limits->total_bytes)
		limits->total_bytes = NET_DEFAULT_TOTAL_BYTES;
}

static int open_parts(struct flow_table *n)
{
	const struct flow_table_options *o = &n->options;

	n->counters = net_counters_register(o->counters);
	if (!n->counters)
		return -ENOMEM;
	int err = conversations_init(&n->conversations, &report_host, o->counters);
	if (!err)
		err = table_init(&n->flows, o->limits.flows);
	if (!err)
		err = fragments_init(&n->fragments, n->counters);
	if (!err)
		err = dns_cache_init(&n->names, o->limits.names, &n->counters[NET_NAMES_EVICTED]);
	return err ? err : labeller_open(&n->labeller);
}

int flow_table_open(struct flow_table **out, const struct flow_table_options *options,
                    struct error *error)
{
	struct flow_table *n = calloc(1, sizeof(*n));

	if (!n)
		return error_no_memory(error);
	n->options = *options;
	process_hold(options->assumed);
	default_limits(&n->options.limits);
	flow_table_set_want_responses(n, options->want_responses);
	int err = open_parts(n);
	if (err) {
		flow_table_close(n);
		return error_set(error, err, "cannot set up the flow table: %s", strerror(-err));
	}
	*out = n;
	return 0;
}

void flow_table_close(struct flow_table *n)
{
	if (!n)
		return;
	flows_free(n);
	fragments_free(&n->fragments);
	dns_cache_free(&n->names);
	labeller_close(n->labeller);
	conversations_free(&n->conversations);
	event_free(&n->event);
	buffer_free(&n->tee.scratch);
	process_release(n->options.assumed);
	free(n);
}

void flow_table_set_want_responses(struct flow_table *n, bool wanted)
{
	n->conversations.want_responses = wanted;
}

void flow_table_expect_socket_events(struct flow_table *n)
{
	n->sockets_announced = true;
}

void flow_table_advance(struct flow_table *n, int64_t now)
{
	int64_t step = now - n->now;

	if (step > 0 || step < -MAX_LATENESS)
		n->now = now;
	if (step <= 0)
		return;
	/* Times that leap to and fro for ever must not overflow the clock. */
	if (n->clock < TIMESTAMP_MAX)
		n->clock += step < MAX_STEP ? step : MAX_STEP;
	if (n->clock >= n->next_run) {
		n->next_run = n->clock + MILLISECOND;
		flows_expire(n);
		fragments_expire(&n->fragments, n->clock);
	}
}

void flow_table_finish(struct flow_table *n)
{
	while (n->flows.oldest)
		flow_end(CONTAINER_OF(n->flows.oldest, struct flow, node));
	fragments_expire(&n->fragments, INT64_MAX);
	memset(n->recent, 0, sizeof(n->recent));
}

void flow_table_socket_event(struct flow_table *n, const struct socket_event *notice)
{
	flow_table_advance(n, notice->time);
	socket_event_apply(n, notice);
}

/* The host's devices also carry the traffic of other namespaces, but never their loopback. */
static bool may_carry(const struct flow *f, uint64_t netns)
{
	return f->netns[0] == netns || f->netns[1] == netns ||
	       (netns == NETNS_HOST && !flow_key_is_local(&f->key));
}

static struct flow *find_flow(const struct flow_table *n, const struct arrival *a)
{
	struct flow *best = NULL;

	for (struct flow *f = NULL; (f = flow_next(n, &a->key, a->hash, f));) {
		if (!may_carry(f, a->packet->netns))
			continue;
		/* Of equals the oldest is taken, as packets come in the order of their notices. */
		if (!best || (a->key.transport == TRANSPORT_TCP &&
		              tcp_distance(f, a) <= tcp_distance(best, a)))
			best = f;
	}
	return best;
}

static unsigned port_rank(uint16_t port)
{
	return (port >= FIRST_USER_PORT) + (port >= FIRST_EPHEMERAL_PORT);
}

/* A SYN, a notice or a message of a known protocol overrules this guess. */
static unsigned guess_client(const struct arrival *a)
{
	unsigned from = port_rank(a->decoded.source.port);
	unsigned to = port_rank(a->decoded.destination.port);

	/* A first datagram is seldom a reply, so only a well-known port speaks against it. */
	if (a->key.transport == TRANSPORT_UDP && from)
		return a->end;
	return from < to ? !a->end : a->end;
}

/*
 * Any process can wrap a made-up segment in a datagram to an overlay's port. It must not restart
 * or advance a stream whose real segments are in sight, and a true copy adds nothing to those.
 */
static bool is_shadow(const struct flow *f, const struct arrival *a)
{
	return a->decoded.tunnelled && f->bare[a->end] && !f->closed;
}

static void route(struct flow_table *n, const struct arrival *a)
{
	bool tcp = a->key.transport == TRANSPORT_TCP;
	struct flow *f = find_flow(n, a);

	if (f && tcp && is_shadow(f, a)) {
		net_count(n, NET_PACKETS_DUPLICATE);
		return;
	}
	if (f && (tcp ? tcp_starts_anew(f, a) : nat_is_over(f, a) || owner_has_changed(f, a))) {
		flow_end(f);
		f = NULL;
	}
	/* A reset that belongs to nothing is no connection. */
	if (!f && !(a->decoded.flags & TCP_RST))
		f = flow_new(n, &a->key, a->packet->netns, guess_client(a), arrival_mark(a));
	if (!f)
		return;
	if (tcp)
		tcp_note_roles(f, a);
	owner_from_packet(f, a);
	if (!f->seen[0] && !f->seen[1] && !f->settled)
		owner_look_up(f);
	nat_note(f, a);
	tee_before(f);
	(tcp ? tcp_segment : udp_datagram)(f, a);
	tee_after(f, a);
	f->seen[a->end] = true;
	f->bare[a->end] |= !a->decoded.tunnelled;
	flow_update(f, a->packet->time);
	flows_shed(n);
}

/* An overlay's own datagram is a flow too, or sending to its port would hide a connection. */
static enum decode_result take_layer(struct flow_table *n, struct arrival *a,
                                     enum decode_result result)
{
	struct decoded *d = &a->decoded;

	if (result == DECODE_FRAGMENT) {
		net_count(n, NET_PACKETS_FRAGMENTS);
		return fragments_add(&n->fragments, d, a->packet->netns, n->clock)
		               ? decode_reassembled(d)
		               : DECODE_OTHER;
	}
	if (d->missing)
		net_count(n, NET_PACKETS_SNAPPED);
	a->end = flow_key_make(&a->key, d->transport, &d->source, &d->destination);
	a->hash = flow_key_hash(n, &a->key);
	route(n, a);
	return decode_overlay(d);
}

void flow_table_packet(struct flow_table *n, const struct packet *packet)
{
	struct arrival a;

	net_count(n, NET_PACKETS);
	flow_table_advance(n, packet->time);
	if (packet->stand_in) {
		tee_replay_stand_in(n, packet);
		return;
	}
	a.packet = packet;
	enum decode_result result = decode_packet(packet, &a.decoded);
	while (result == DECODE_OK || result == DECODE_FRAGMENT)
		result = take_layer(n, &a, result);
	tee_packet_done(n, packet);
	if (result == DECODE_MALFORMED)
		net_count(n, NET_PACKETS_MALFORMED);
	else if (result == DECODE_SNAPPED)
		net_count(n, NET_PACKETS_SNAPPED);
	else if (result == DECODE_UNSUPPORTED_LINK)
		net_count(n, NET_PACKETS_UNSUPPORTED);
}
