#include "proto/http2.h"

#include <stdlib.h>

#include "proto/exchange.h"
#include "proto/http2_reader.h"

#define PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
#define MAX_STREAMS 256

struct stream {
	struct stream *next; /* an older one */
	uint32_t id;
	struct exchange exchange;
	struct body_watcher *sent;
	unsigned status;
	bool answered; /* the exchange is over, but the client may go on sending */
	bool asked;    /* the client has ended its half */
	bool masked;   /* it carries WebSocket frames (RFC 8441), which are not read here */
	uint64_t body_bytes;
};

struct http2 {
	struct http2_reader readers[2];
	bool lost[2];
	size_t preface_len;
	uint32_t last_id; /* headers on a lower one are trailers */
	struct stream *streams;
	size_t stream_count, stream_bytes;
};

/* The link to the stream, or to NULL. Id 0 finds the oldest. */
static struct stream **find(struct http2 *h, uint32_t id)
{
	struct stream **link = &h->streams;

	while (*link && (id ? (*link)->id != id : (*link)->next != NULL))
		link = &(*link)->next;
	return link;
}

/* A server that ends its half early still takes the rest of the request (RFC 9113, 5.1). */
static void end_answer(struct conversation *c, struct http2 *h, struct stream *s)
{
	h->stream_bytes -= s->exchange.event.capacity;
	exchange_finish(&s->exchange, c, s->status, s->body_bytes);
	s->answered = true;
}

/* With no conversation, it is released and not reported. */
static void end_stream(struct conversation *c, struct http2 *h, struct stream **link)
{
	struct stream *s = *link;

	*link = s->next;
	h->stream_count--;
	h->stream_bytes -= sizeof(*s) + s->exchange.event.capacity;
	body_watcher_close(&s->sent);
	if (c)
		exchange_finish(&s->exchange, c, s->status, s->body_bytes);
	else
		exchange_release(&s->exchange);
	free(s);
}

/* A pseudo-header that is repeated takes the place of the first, which is then in no event. */
static void set_pseudo(const struct http2_reader *reader, struct bytes *slot, struct bytes value)
{
	conversation_pass(reader->conversation, SIDE_CLIENT, *slot);
	*slot = value;
}

/* True if the request opens a WebSocket. */
static bool read_request(const struct http2_reader *reader, struct arena *arena, struct request *r)
{
	struct http_header header;
	bool websocket = false;

	arena_reset(arena);
	r->line.version = BYTES("2");
	r->headers = arena_array(arena, reader->header_count, sizeof(*r->headers));
	for (struct bytes rest = buffer_bytes(&reader->block); http2_next_header(&rest, &header);) {
		if (bytes_equal(header.name, BYTES(":method")))
			set_pseudo(reader, &r->line.method, header.value);
		else if (bytes_equal(header.name, BYTES(":path")))
			set_pseudo(reader, &r->line.target, header.value);
		else if (bytes_equal(header.name, BYTES(":authority")))
			set_pseudo(reader, &r->host, header.value);
		else if (r->headers && !bytes_starts(header.name, BYTES(":")))
			r->headers[r->header_count++] = header.line;
		else if (!bytes_equal(header.line, BYTES(":scheme: http")) &&
		         !bytes_equal(header.line, BYTES(":scheme: https")))
			conversation_pass(reader->conversation, SIDE_CLIENT, header.line);
		websocket |= bytes_equal_nocase(header.line, BYTES(":protocol: websocket"));
		request_note_header(r, &header);
	}
	if (!r->line.target.p) /* CONNECT has no path (RFC 9113, 8.5) */
		r->line.target = r->host;
	/* Frames delimit the body, as chunks would. */
	r->framing.chunked = !reader->block_ends_stream && !r->framing.length;
	return websocket;
}

static void on_request(struct conversation *c, struct http2 *h, uint32_t id)
{
	struct request r = { 0 };
	bool websocket = read_request(&h->readers[SIDE_CLIENT], &c->shared->arena, &r);

	if (!r.line.method.len || !r.line.target.len) {
		http2_reader_pass_block(&h->readers[SIDE_CLIENT]);
		if (id > h->last_id)
			protocol_count(c, PROTO_HTTP_MALFORMED);
		return;
	}
	h->last_id = id;
	if (h->streams && h->stream_count == MAX_STREAMS) {
		protocol_count(c, PROTO_HTTP_UNPAIRED);
		watcher_gap((*find(h, 0))->sent, GAP_PIPELINE);
		conversation_gap(c, SIDE_SERVER, GAP_PIPELINE);
		end_stream(c, h, find(h, 0));
	}
	struct stream *s = calloc(1, sizeof(*s));
	struct body_watcher *sent = exchange_start(s ? &s->exchange : NULL, c, &r);
	if (!s) {
		protocol_count(c, PROTO_NO_MEMORY);
		body_watcher_close(&sent);
		return;
	}
	s->id = id;
	s->sent = sent;
	s->masked = websocket;
	s->next = h->streams;
	h->streams = s;
	h->stream_count++;
	h->stream_bytes += sizeof(*s) + s->exchange.event.capacity;
}

/* `s` is NULL if the request is not known. */
static void on_response(const struct http2_reader *reader, struct stream *s)
{
	struct response_head head = { 0 };
	struct http_header header;
	uint64_t status = 0;

	for (struct bytes rest = buffer_bytes(&reader->block); http2_next_header(&rest, &header);) {
		if (bytes_equal(header.name, BYTES(":status")))
			bytes_to_number(header.value, 999, &status);
		response_note_header(reader->conversation, &head, &header);
	}
	if (!s || s->status || status < 200)
		return;
	s->status = head.status = (unsigned)status;
	if (s->exchange.watcher)
		s->exchange.watcher->head(s->exchange.watcher, &head);
}

/* Data that is no part of a request's body or of its answer's goes to the connection's watchers. */
static void on_body(struct conversation *c, struct stream *s, enum side side, struct bytes body)
{
	if (!s || (side == SIDE_CLIENT ? s->asked : !s->status || s->answered)) {
		conversation_pass(c, side, body);
		return;
	}
	struct body_watcher *watcher = side == SIDE_CLIENT ? s->sent : s->exchange.watcher;
	if (watcher)
		watcher->data(watcher, body);
	if (s->masked)
		watcher_gap(watcher, GAP_WEBSOCKET);
}

static void on_step(struct conversation *c, struct http2 *h, enum side side,
                    const struct http2_step *step)
{
	if (!(step->has_block || step->body.len || step->ended || step->reset))
		return;
	if (!step->stream) {
		if (step->has_block)
			http2_reader_pass_block(&h->readers[side]);
		conversation_pass(c, side, step->body);
		return;
	}
	if (step->has_block && h->readers[side].overlong)
		protocol_count(c, PROTO_HTTP_OVERLONG);
	if (step->has_block && side == SIDE_CLIENT)
		on_request(c, h, step->stream);
	struct stream **link = find(h, step->stream), *s = *link;
	if (step->has_block && side == SIDE_SERVER)
		on_response(&h->readers[side], s);
	if (step->body.len)
		on_body(c, s, side, step->body);
	if (!s)
		return;
	s->asked |= step->ended && side == SIDE_CLIENT;
	s->body_bytes += side == SIDE_SERVER ? step->body.len : 0;
	if (step->ended && side == SIDE_CLIENT)
		body_watcher_close(&s->sent);
	if (step->ended && side == SIDE_SERVER)
		end_answer(c, h, s);
	if (step->reset || (s->answered && !s->sent))
		end_stream(c, h, link);
}

static void http2_flush(struct conversation *c, enum side side, bool ended)
{
	struct http2 *h = c->state;

	struct stream *oldest_first[MAX_STREAMS];
	size_t count = 0;

	/* HPACK may hold the start of a header, which it gives out only whole. */
	if (h->readers[side].in_block) {
		http2_reader_pass_block(&h->readers[side]);
		conversation_gap(c, side, GAP_HTTP2);
	}
	for (struct stream *s = h->streams; s && ended; s = s->next)
		oldest_first[h->stream_count - ++count] = s;
	for (size_t i = 0; i < count; i++) {
		if (side == SIDE_CLIENT)
			body_watcher_close(&oldest_first[i]->sent);
		else
			end_answer(c, h, oldest_first[i]);
	}
	for (struct stream **link = &h->streams; count && *link;) {
		if ((*link)->answered && !(*link)->sent)
			end_stream(c, h, link);
		else
			link = &(*link)->next;
	}
}

/*
 * Gives up one direction. HPACK makes each header depend on earlier ones, so it cannot be resumed.
 */
static void lose(struct conversation *c, struct http2 *h, enum side side)
{
	if (!h->lost[side])
		protocol_count(c, PROTO_HTTP2_LOST);
	h->lost[side] = true;
	http2_flush(c, side, true);
	http2_reader_free(&h->readers[side]);
}

/* A server may refuse the preface and go on in HTTP/1, so what follows a fault is probed anew. */
static struct bytes http2_data(struct conversation *c, enum side side, struct bytes data)
{
	struct http2 *h = c->state;
	struct bytes segment = data;

	h->readers[side].conversation = c;
	h->readers[side].side = side;
	if (side == SIDE_CLIENT) {
		size_t preface = bytes_first(data, strlen(PREFACE) - h->preface_len).len;

		if (!bytes_starts(bytes_after(BYTES(PREFACE), h->preface_len),
		                  bytes_first(data, preface)))
			conversation_pass(c, side, bytes_first(data, preface));
		h->preface_len += preface;
		data = bytes_after(data, preface);
		if (data.len && (h->lost[side] || !h->readers[side].head_len) &&
		    http_probe_request(data, POSITION_SEGMENT) == VERDICT_CLIENT) {
			protocol_leave(c, false);
			return preface ? data : segment;
		}
	}
	while (data.len && !h->lost[side]) {
		struct http2_step step = http2_reader_step(&h->readers[side], &data);

		on_step(c, h, side, &step);
		if (step.lost)
			lose(c, h, side);
	}
	if (h->lost[side]) {
		conversation_pass(c, side, segment);
		conversation_gap(c, side, GAP_HTTP2);
	}
	return bytes_make(NULL, 0);
}

static bool http2_gap(struct conversation *c, enum side side, size_t length)
{
	struct http2 *h = c->state;

	if (!http2_reader_skip(&h->readers[side], length))
		lose(c, h, side);
	return false;
}

static enum verdict http2_probe(const struct conversation *c, struct bytes data, enum position at)
{
	(void)c;
	(void)at;
	if (bytes_starts(data, BYTES(PREFACE)))
		return VERDICT_CLIENT;
	return bytes_starts(BYTES(PREFACE), data) ? VERDICT_WAIT : VERDICT_NO;
}

static size_t http2_held(const void *state)
{
	const struct http2 *h = state;

	return http2_reader_held(&h->readers[0]) + http2_reader_held(&h->readers[1]) +
	       h->stream_bytes;
}

static void http2_release(void *state)
{
	struct http2 *h = state;

	while (h->streams)
		end_stream(NULL, h, &h->streams);
	http2_reader_free(&h->readers[SIDE_CLIENT]);
	http2_reader_free(&h->readers[SIDE_SERVER]);
}

const struct protocol http2_protocol = {
	.transport = TRANSPORT_TCP,
	.state_size = sizeof(struct http2),
	.probe = http2_probe,
	.data = http2_data,
	.gap = http2_gap,
	.flush = http2_flush,
	.held = http2_held,
	.release = http2_release,
};
