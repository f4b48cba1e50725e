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

static void read_request(const struct http2_reader *reader, struct arena *arena, struct request *r)
{
	struct http_header header;

	arena_reset(arena);
	r->line.version = BYTES("2");
	r->headers = arena_array(arena, reader->header_count, sizeof(*r->headers));
	for (struct bytes rest = buffer_bytes(&reader->block); http2_next_header(&rest, &header);) {
		if (bytes_equal(header.name, BYTES(":method")))
			r->line.method = header.value;
		else if (bytes_equal(header.name, BYTES(":path")))
			r->line.target = header.value;
		else if (bytes_equal(header.name, BYTES(":authority")))
			r->host = header.value;
		else if (r->headers && !bytes_starts(header.name, BYTES(":")))
			r->headers[r->header_count++] = header.line;
		request_note_header(r, &header);
	}
	if (!r->line.target.p) /* CONNECT has no path (RFC 9113, 8.5) */
		r->line.target = r->host;
	/* Frames delimit the body, as chunks would. */
	r->framing.chunked = !reader->block_ends_stream && !r->framing.length;
}

static void on_request(struct conversation *c, struct http2 *h, uint32_t id)
{
	struct request r = { 0 };

	read_request(&h->readers[SIDE_CLIENT], &c->shared->arena, &r);
	if (!r.line.method.len || !r.line.target.len) {
		if (id > h->last_id)
			protocol_count(c, PROTO_HTTP_MALFORMED);
		return;
	}
	h->last_id = id;
	if (h->streams && h->stream_count == MAX_STREAMS) {
		protocol_count(c, PROTO_HTTP_UNPAIRED);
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
	s->next = h->streams;
	h->streams = s;
	h->stream_count++;
	h->stream_bytes += sizeof(*s) + s->exchange.event.capacity;
}

static void on_response(const struct http2_reader *reader, struct stream *s)
{
	struct response_head head = { 0 };
	struct http_header header;
	uint64_t status = 0;

	for (struct bytes rest = buffer_bytes(&reader->block); http2_next_header(&rest, &header);) {
		if (bytes_equal(header.name, BYTES(":status")))
			bytes_to_number(header.value, 999, &status);
		response_note_header(&head, &header);
	}
	if (s->status || status < 200)
		return;
	s->status = head.status = (unsigned)status;
	if (s->exchange.watcher)
		s->exchange.watcher->head(s->exchange.watcher, &head);
}

static void on_step(struct conversation *c, struct http2 *h, enum side side,
                    const struct http2_step *step)
{
	if (!step->stream || !(step->has_block || step->body.len || step->ended || step->reset))
		return;
	if (step->has_block && h->readers[side].overlong)
		protocol_count(c, PROTO_HTTP_OVERLONG);
	if (step->has_block && side == SIDE_CLIENT)
		on_request(c, h, step->stream);
	struct stream **link = find(h, step->stream), *s = *link;
	if (!s)
		return;
	if (step->has_block && side == SIDE_SERVER)
		on_response(&h->readers[side], s);
	struct body_watcher *watcher = side == SIDE_CLIENT ? s->sent
	                               : s->status         ? s->exchange.watcher
	                                                   : NULL;
	if (step->body.len && watcher)
		watcher->data(watcher, step->body);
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
	http2_reader_free(&h->readers[side]);
	http2_flush(c, side, true);
}

/* A server may refuse the preface and go on in HTTP/1, so what follows a fault is probed anew. */
static struct bytes http2_data(struct conversation *c, enum side side, struct bytes data)
{
	struct http2 *h = c->state;
	struct bytes segment = data;

	if (side == SIDE_CLIENT) {
		size_t preface = bytes_first(data, strlen(PREFACE) - h->preface_len).len;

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
	return bytes_make(NULL, 0);
}

static void http2_gap(struct conversation *c, enum side side, size_t length)
{
	struct http2 *h = c->state;

	if (!http2_reader_skip(&h->readers[side], length))
		lose(c, h, side);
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
