/*
 * The sensor cannot know which segments an end accepts, so no flag makes it stop reading: data
 * after a FIN or a reset is read like any other.
 */
#include "flow/tcp.h"

#include "flow/bypass.h"
#include "flow/flow_event.h"

static struct stream_output output_of(struct flow *f, unsigned end)
{
	return (struct stream_output){ &f->conversation, end, f->net->counters };
}

static void skip(struct flow *f, unsigned end, enum stream_skip how)
{
	struct stream_output out = output_of(f, end);

	stream_skip(&f->streams[end], how, &out);
}

/* A muted flow, or one that is encrypted from here on, is only watched for its end. */
static bool is_read(const struct flow *f)
{
	return !f->muted && !f->conversation.finished;
}

static bool is_opening(const struct decoded *d)
{
	return (d->flags & (TCP_SYN | TCP_RST)) == TCP_SYN;
}

uint32_t tcp_distance(const struct flow *f, const struct arrival *a)
{
	const struct decoded *d = &a->decoded;
	bool by_ack = !f->streams[a->end].anchored && d->flags & TCP_ACK;
	const struct stream *s = &f->streams[by_ack ? !a->end : a->end];
	uint32_t ahead = (by_ack ? d->ack : d->seq) - s->next;

	/* A flow that was announced and has no packet yet is second only to a close match. */
	if (!s->anchored)
		return is_opening(d) && !by_ack ? 2 : UINT32_MAX;
	return ahead <= INT32_MAX ? ahead : -ahead;
}

bool tcp_starts_anew(const struct flow *f, const struct arrival *a)
{
	const struct decoded *d = &a->decoded;
	const struct stream *own = &f->streams[a->end], *peer = &f->streams[!a->end];

	if (!is_opening(d))
		return false;
	if (d->flags & TCP_ACK) {
		/* It may also acknowledge data that came with the SYN (RFC 7413). */
		bool fast_open = peer->has_syn && d->ack - peer->start <= peer->next - peer->start;

		return !stream_may_start_at(peer, d->ack) &&
		       !(fast_open && stream_may_start_at(own, d->seq + 1));
	}
	/* A translated copy is never read, so only watch_segment() has seen its SYN. */
	if (f->is_copy && !own->has_syn)
		return own->next != d->seq;
	if (stream_may_start_at(own, d->seq + 1)) {
		if (own->has_syn)
			return f->ended[0] && f->ended[1] && own->has_data;
		return !own->has_data && f->settled && (f->seen[0] || f->seen[1]);
	}
	/* An open connection ignores a stray SYN (RFC 5961, 4), so wait for the server's word. */
	return f->closed || f->state != FLOW_ESTABLISHED || !f->seen[!a->end] || own->has_fin ||
	       peer->has_fin;
}

void tcp_note_roles(struct flow *f, const struct arrival *a)
{
	struct conversation *c = &f->conversation;

	if (!is_opening(&a->decoded) || c->roles_certain || c->protocol)
		return;
	c->client = (uint8_t)(a->decoded.flags & TCP_ACK ? !a->end : a->end);
	c->roles_certain = true;
}

static void note_state(struct flow *f, const struct arrival *a)
{
	uint8_t flags = a->decoded.flags;

	if (flags & TCP_RST) {
		if (f->state == FLOW_UNANSWERED && a->end != flow_client(f))
			f->state = FLOW_REFUSED;
	} else if (flags & TCP_ACK || (!(flags & TCP_SYN) && a->decoded.payload.len)) {
		f->state = FLOW_ESTABLISHED;
	}
}

static void note_syn(struct flow *f, const struct arrival *a)
{
	const struct decoded *d = &a->decoded;
	struct stream *peer = &f->streams[!a->end];
	struct stream_output out = output_of(f, a->end), peer_out = output_of(f, !a->end);

	if (d->flags & TCP_ACK && stream_may_start_at(peer, d->ack))
		stream_start(peer, d->ack, &peer_out);
	stream_start(&f->streams[a->end], d->seq + 1, &out);
}

/*
 * A reply proves that what it acknowledges will not come again, and must be read after it. The
 * client's bytes are skipped only for something that waits behind them, since a capture may
 * store a request after its answer.
 */
static void catch_up(struct flow *f, unsigned end)
{
	bool is_server = f->conversation.roles_certain && end != flow_client(f);

	if (stream_overtaken(&f->streams[end]))
		skip(f, end, is_server && f->seen[end] ? SKIP_TO_ACKED : SKIP_ACKED);
}

/* Bytes that the peer still lacks will be sent again, so then the furthest segment goes. */
static void enforce_cap(struct flow *f, unsigned end)
{
	struct stream *s = &f->streams[end];

	while (s->held_bytes > f->net->options.limits.stream_bytes ||
	       s->held_count > STREAM_MAX_SEGMENTS) {
		if (!s->anchored || !f->seen[!end] || stream_overtaken(s)) {
			skip(f, end, SKIP_ONE);
		} else {
			stream_drop_last(s);
			net_count(f->net, NET_TCP_DROPPED);
		}
	}
}

static void read_segment(struct flow *f, const struct arrival *a)
{
	const struct decoded *d = &a->decoded;
	struct stream *s = &f->streams[a->end];
	struct stream_piece piece = { d->seq + is_opening(d), d->payload, d->missing,
		                      arrival_mark(a) };
	uint32_t length = (uint32_t)d->payload.len + d->missing;

	if (is_opening(d) && (!s->has_syn || s->start == piece.seq))
		note_syn(f, a);
	else if (is_opening(d))
		return;
	if (d->flags & TCP_ACK)
		stream_note_ack(&f->streams[!a->end], d->ack);
	if (length) {
		struct stream_output out = output_of(f, a->end);

		catch_up(f, !a->end);
		stream_push(s, &piece, &out);
		enforce_cap(f, a->end);
	}
	if (d->flags & TCP_FIN)
		stream_note_fin(s, piece.seq + length);
}

/* Whether time alone can release what the stream holds. */
static bool is_reordering(const struct stream *s)
{
	return stream_waits(s) && (!s->anchored || stream_overtaken(s));
}

static void note_ends(struct flow *f)
{
	for (unsigned i = 0; i < 2; i++) {
		unsigned end = i ^ flow_client(f);

		if (f->ended[end] || !stream_ended(&f->streams[end]))
			continue;
		f->ended[end] = true;
		conversation_flush(&f->conversation, end, true);
		if (end == flow_client(f))
			flow_event_settle(f);
		if (f->ended[!end]) {
			f->closed = true;
			flow_drain(f);
		}
	}
}

static void watch_segment(struct flow *f, const struct arrival *a)
{
	const struct decoded *d = &a->decoded;
	struct stream *s = &f->streams[a->end];

	/* tcp_distance() needs to know how far the stream has come. */
	s->next = d->seq;
	if (d->flags & TCP_FIN)
		f->ended[a->end] = true;
	f->closed |= f->ended[0] && f->ended[1];
}

/* Where a message of an unknown protocol ends shows only by its label, or by an answer. */
static void settle_if_unclaimed(struct flow *f, const struct arrival *a)
{
	const struct conversation *c = &f->conversation;

	if (c->unclaimed && !c->protocol && c->roles_certain &&
	    (f->label.name || (a->end != flow_client(f) && a->decoded.payload.len)))
		flow_event_settle(f);
}

static void on_reset(struct flow *f)
{
	f->closed = true;
	if (!stream_waits(&f->streams[flow_client(f)]) && !conversation_held(&f->conversation))
		flow_event_settle(f);
}

void tcp_segment(struct flow *f, const struct arrival *a)
{
	bool reset = a->decoded.flags & TCP_RST;

	note_state(f, a);
	if (reset) {
		on_reset(f);
	} else if (is_read(f)) {
		read_segment(f, a);
		note_ends(f);
	} else {
		watch_segment(f, a);
		bypass_offer(f, a);
	}
	if (!f->settled && !reset) {
		flow_event_label(f, a);
		settle_if_unclaimed(f, a);
	}
	if (!is_read(f)) {
		if (f->held || f->streams[a->end].first)
			flow_drain(f);
	} else if (reset || is_reordering(&f->streams[0]) || is_reordering(&f->streams[1])) {
		if (!f->reordering.queue)
			timer_start(&f->reordering, &f->net->queues[QUEUE_REORDERING],
			            f->net->clock);
	} else if (!f->closed) {
		timer_stop(&f->reordering);
	}
}

void tcp_on_reordering_over(struct flow *f)
{
	if (f->closed) {
		tcp_give_up(f);
		flow_event_settle(f);
		return;
	}
	skip(f, flow_client(f), SKIP_ACKED);
	skip(f, !flow_client(f), SKIP_ACKED);
	note_ends(f);
}

void tcp_on_silence(struct flow *f)
{
	for (unsigned i = 0; i < 2; i++) {
		unsigned end = i ^ flow_client(f);

		/* With no acknowledgements in sight, nothing else would end the wait. */
		if (!f->seen[!end])
			skip(f, end, SKIP_ALL);
		conversation_flush(&f->conversation, end, false);
	}
	note_ends(f);
}

void tcp_give_up(struct flow *f)
{
	if (!is_read(f) && !f->conversation.protocol)
		return;
	unsigned first = flow_client(f);
	skip(f, first, SKIP_ALL);
	skip(f, !first, SKIP_ALL);
	conversation_flush(&f->conversation, flow_client(f), true);
	conversation_flush(&f->conversation, !flow_client(f), true);
}
