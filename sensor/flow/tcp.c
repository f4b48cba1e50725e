/*
 * The sensor cannot know which segments an end accepts, so no flag makes it stop reading: data
 * after a FIN or a reset is read like any other.
 */
#include "flow/tcp.h"

static struct stream_output output_of(struct flow *f, unsigned end)
{
	return (struct stream_output){ &f->conversation, end, f->set->counters };
}

static void skip(struct tcp_flow *t, struct flow *f, unsigned end, enum stream_skip how)
{
	struct stream_output out = output_of(f, end);

	stream_skip(&t->streams[end], how, &out);
}

/* A flow that makes no events, or is encrypted from here on, is only watched for its end. */
static bool is_read(const struct flow *f)
{
	return !f->suppressed && !f->conversation.finished;
}

static bool is_opening(const struct decoded *d)
{
	return (d->flags & (TCP_SYN | TCP_RST)) == TCP_SYN;
}

uint32_t tcp_distance(const struct tcp_flow *t, const struct flow_packet *p)
{
	const struct decoded *d = &p->decoded;
	bool by_ack = !t->streams[p->end].anchored && d->flags & TCP_ACK;
	const struct stream *s = &t->streams[by_ack ? !p->end : p->end];
	uint32_t ahead = (by_ack ? d->ack : d->seq) - s->next;

	/* A flow that is known only from a socket event is second only to a close match. */
	if (!s->anchored)
		return is_opening(d) && !by_ack ? 2 : UINT32_MAX;
	return ahead <= INT32_MAX ? ahead : -ahead;
}

bool tcp_starts_anew(const struct tcp_flow *t, const struct flow *f, const struct flow_packet *p)
{
	const struct decoded *d = &p->decoded;
	const struct stream *own = &t->streams[p->end], *peer = &t->streams[!p->end];

	if (!is_opening(d))
		return false;
	if (d->flags & TCP_ACK) {
		/* It may also acknowledge data that came with the SYN (RFC 7413). */
		bool fast_open = peer->has_syn && d->ack - peer->start <= peer->next - peer->start;

		return !stream_may_start_at(peer, d->ack) &&
		       !(fast_open && stream_may_start_at(own, d->seq + 1));
	}
	/* A NAT copy is never read, so only watch_segment() has seen its SYN. */
	if (f->is_nat_copy && !own->has_syn)
		return own->next != d->seq;
	if (stream_may_start_at(own, d->seq + 1)) {
		if (own->has_syn)
			return t->ended[0] && t->ended[1] && own->has_data;
		return !own->has_data && f->reported && flow_has_packets(f);
	}
	/* An open connection ignores a stray SYN (RFC 5961, 4), so wait for a SYN-ACK. */
	return f->closed || f->state != FLOW_ESTABLISHED || !f->seen[!p->end] || own->has_fin ||
	       peer->has_fin;
}

void tcp_note_roles(struct flow *f, const struct flow_packet *p)
{
	struct conversation *c = &f->conversation;

	if (!is_opening(&p->decoded) || c->roles_certain || c->protocol)
		return;
	c->client = (uint8_t)(p->decoded.flags & TCP_ACK ? !p->end : p->end);
	c->roles_certain = true;
}

static void note_state(struct flow *f, const struct flow_packet *p)
{
	uint8_t flags = p->decoded.flags;

	if (flags & TCP_RST) {
		if (f->state == FLOW_UNANSWERED && p->end != flow_client(f))
			f->state = FLOW_REFUSED;
	} else if (flags & TCP_ACK || (!(flags & TCP_SYN) && p->decoded.payload.len)) {
		f->state = FLOW_ESTABLISHED;
	}
}

static void note_syn(struct tcp_flow *t, struct flow *f, const struct flow_packet *p)
{
	const struct decoded *d = &p->decoded;
	struct stream *peer = &t->streams[!p->end];
	struct stream_output out = output_of(f, p->end), peer_out = output_of(f, !p->end);

	if (d->flags & TCP_ACK && stream_may_start_at(peer, d->ack))
		stream_start(peer, d->ack, &peer_out);
	stream_start(&t->streams[p->end], d->seq + 1, &out);
}

/*
 * A reply proves that what it acknowledges will not come again, and must be read after it. The
 * client's bytes are skipped only for something that waits behind them, since a capture may
 * store a request after its answer.
 */
static void catch_up(struct tcp_flow *t, struct flow *f, unsigned end)
{
	bool is_server = f->conversation.roles_certain && end != flow_client(f);

	if (stream_overtaken(&t->streams[end]))
		skip(t, f, end, is_server && f->seen[end] ? SKIP_TO_ACKED : SKIP_ACKED);
}

/*
 * Keeps what a stream holds within its caps. If the peer still lacks the missing bytes, they will
 * be sent again, so the segment furthest ahead is dropped. Otherwise the gap is skipped.
 */
static void enforce_cap(struct tcp_flow *t, struct flow *f, unsigned end, size_t max_bytes)
{
	struct stream *s = &t->streams[end];

	while (s->held_bytes > max_bytes || s->held_count > STREAM_MAX_SEGMENTS) {
		if (!s->anchored || !f->seen[!end] || stream_overtaken(s)) {
			skip(t, f, end, SKIP_ONE);
		} else {
			stream_drop_last(s);
			flow_count(f->set, FLOW_TCP_DROPPED);
		}
	}
}

static void read_segment(struct tcp_flow *t, struct flow *f, const struct flow_packet *p,
                         size_t max_bytes)
{
	const struct decoded *d = &p->decoded;
	struct stream *s = &t->streams[p->end];
	struct stream_piece piece = { d->seq + is_opening(d), d->payload, d->missing,
		                      flow_packet_mark(p) };
	uint32_t length = (uint32_t)d->payload.len + d->missing;

	if (is_opening(d) && (!s->has_syn || s->start == piece.seq))
		note_syn(t, f, p);
	else if (is_opening(d))
		return;
	if (d->flags & TCP_ACK)
		stream_note_ack(&t->streams[!p->end], d->ack);
	if (length) {
		struct stream_output out = output_of(f, p->end);

		catch_up(t, f, !p->end);
		stream_push(s, &piece, &out);
		enforce_cap(t, f, p->end, max_bytes);
	}
	if (d->flags & TCP_FIN)
		stream_note_fin(s, piece.seq + length);
}

/* Waits no longer for missing bytes, or for the rest of a message. */
static void give_up(struct tcp_flow *t, struct flow *f)
{
	if (!is_read(f) && !f->conversation.protocol)
		return;
	unsigned first = flow_client(f);
	skip(t, f, first, SKIP_ALL);
	skip(t, f, !first, SKIP_ALL);
	dissect_flush(&f->conversation, flow_client(f), true);
	dissect_flush(&f->conversation, !flow_client(f), true);
}

void tcp_release(struct tcp_flow *t)
{
	stream_release(&t->streams[0]);
	stream_release(&t->streams[1]);
}

void tcp_drain(struct tcp_flow *t, struct connection *c)
{
	give_up(t, &c->flow);
	tcp_release(t);
	connection_release_held(c);
	timer_stop(&c->flow.reordering);
}

/* Whether the stream waits for bytes that will not be sent again, but may be captured late. */
static bool is_reordering(const struct stream *s)
{
	return stream_waits(s) && (!s->anchored || stream_overtaken(s));
}

static void note_ends(struct tcp_flow *t, struct connection *c)
{
	struct flow *f = &c->flow;

	for (unsigned i = 0; i < 2; i++) {
		unsigned end = i ^ flow_client(f);

		if (t->ended[end] || !stream_ended(&t->streams[end]))
			continue;
		t->ended[end] = true;
		dissect_flush(&f->conversation, end, true);
		if (end == flow_client(f))
			connection_report(c);
		if (t->ended[!end]) {
			f->closed = true;
			tcp_drain(t, c);
			connection_end_watch(c);
		}
	}
}

static void watch_segment(struct tcp_flow *t, struct flow *f, const struct flow_packet *p)
{
	const struct decoded *d = &p->decoded;
	struct stream *s = &t->streams[p->end];

	/* tcp_distance() needs to know how far the stream has come. */
	s->next = d->seq;
	if (d->flags & TCP_FIN)
		t->ended[p->end] = true;
	f->closed |= t->ended[0] && t->ended[1];
}

/*
 * We cannot see where the first message of an unknown protocol ends. The flow is reported once
 * nDPI has named the protocol, or the server has answered.
 */
static void report_if_unclaimed(struct connection *c, const struct flow_packet *p)
{
	const struct conversation *conversation = &c->flow.conversation;

	if (conversation->unclaimed && !conversation->protocol && conversation->roles_certain &&
	    (c->label.name || (p->end != conversation->client && p->decoded.payload.len)))
		connection_report(c);
}

static void on_reset(const struct tcp_flow *t, struct connection *c)
{
	struct flow *f = &c->flow;

	f->closed = true;
	if (!stream_waits(&t->streams[flow_client(f)]) && !dissect_held(&f->conversation))
		connection_report(c);
}

void tcp_segment(struct tcp_flow *t, struct connection *c, const struct flow_packet *p,
                 const struct tcp_options *options)
{
	struct flow *f = &c->flow;
	bool reset = p->decoded.flags & TCP_RST;

	t->untunnelled[p->end] |= !p->decoded.tunnelled;
	note_state(f, p);
	if (reset) {
		on_reset(t, c);
	} else if (is_read(f)) {
		read_segment(t, f, p, options->max_stream_bytes);
		note_ends(t, c);
	} else {
		watch_segment(t, f, p);
		bypass_offer(&t->bypass, f, p, &options->bypass);
	}
	if (!f->reported && !reset) {
		connection_label(c, p);
		report_if_unclaimed(c, p);
	}
	connection_report_if_urgent(c);
	if (!is_read(f)) {
		if (f->held || t->streams[p->end].first)
			tcp_drain(t, c);
	} else if (reset || is_reordering(&t->streams[0]) || is_reordering(&t->streams[1])) {
		if (!f->reordering.queue)
			flow_await_reordering(f);
	} else if (!f->closed) {
		timer_stop(&f->reordering);
	}
}

void tcp_settle(struct tcp_flow *t, struct connection *c, unsigned end)
{
	struct flow *f = &c->flow;

	if (is_read(f) && t->streams[end].first)
		skip(t, f, end, SKIP_ALL);
	if (end == flow_client(f))
		dissect_flush(&f->conversation, end, false);
	connection_report(c);
}

void tcp_on_reordering_over(struct tcp_flow *t, struct connection *c)
{
	struct flow *f = &c->flow;

	if (f->closed) {
		give_up(t, f);
		connection_report(c);
		connection_end_watch(c);
		return;
	}
	skip(t, f, flow_client(f), SKIP_ACKED);
	skip(t, f, !flow_client(f), SKIP_ACKED);
	note_ends(t, c);
}

void tcp_on_silence(struct tcp_flow *t, struct connection *c)
{
	struct flow *f = &c->flow;

	for (unsigned i = 0; i < 2; i++) {
		unsigned end = i ^ flow_client(f);

		/* With no acknowledgements in sight, nothing else would end the wait. */
		if (!f->seen[!end])
			skip(t, f, end, SKIP_ALL);
		dissect_flush(&f->conversation, end, false);
	}
	note_ends(t, c);
}

void tcp_end_bypass(struct tcp_flow *t, const struct flow *f, const struct tcp_options *options)
{
	bypass_end(&t->bypass, f, &options->bypass);
}
