#include "proto/http.h"

#include <stdlib.h>

#include "base/oom.h"
#include "base/timestamp.h"
#include "proto/exchange.h"
#include "proto/http2.h"
#include "proto/http_reader.h"
#include "proto/websocket.h"

#define MAX_WAITING 256
/* A stream that has given no request in this many bytes was not HTTP after all. */
#define MAX_JUNK (2 * HTTP_HEAD_MAX)
/* The watchers get a head that is still unfinished after this time, since it may never end. */
#define MAX_HEAD_TIME (2 * SECOND)
/* A first line shows what it is within the first of these lengths, and is judged by the second. */
#define LINE_TELLS_AT 16
#define LINE_JUDGED_BY 128

enum request_kind {
	REQUEST_PLAIN,
	REQUEST_HEAD,
	REQUEST_CONNECT
};

/* A request that waits for its response. */
struct waiting {
	struct waiting *next;
	struct exchange exchange;
	enum request_kind kind;
};

struct http {
	struct http_reader readers[2];
	struct body_watcher *watchers[2]; /* of the bodies under way */
	struct waiting *first, *last;
	size_t waiting_count, waiting_bytes;
	size_t overflowed;      /* requests before `first` that could not wait */
	struct buffer reported; /* the unfinished head as it was reported, or empty */
	size_t junk;
	int64_t held_since[2]; /* when each reader began to hold a head, or 0 */
	unsigned status;       /* of the response to `first`, while its size is not known */
	bool has_request;
	bool unasked;         /* the response under way belongs to no request that waits */
	bool awaits_continue; /* the client holds back its body */
	bool answered_early;  /* its body was under way when the final response came */
	bool awaits_tunnel;   /* its last request was CONNECT */
};

static struct waiting *take_first(struct http *h)
{
	struct waiting *w = h->first;

	h->first = w->next;
	h->waiting_count--;
	h->waiting_bytes -= sizeof(*w) + w->exchange.event.capacity;
	return w;
}

/* Emits the oldest waiting request again, now with what is known of its response. */
static void finish_first(struct conversation *c, struct http *h, uint64_t body_bytes)
{
	struct waiting *w = take_first(h);

	exchange_finish(&w->exchange, c, h->status, body_bytes);
	h->status = 0;
	free(w);
}

static void finish_response(struct conversation *c, struct http *h)
{
	if (h->status)
		finish_first(c, h, h->readers[SIDE_SERVER].body_bytes);
}

static void finish_all(struct conversation *c, struct http *h)
{
	while (h->first)
		finish_first(c, h, h->readers[SIDE_SERVER].body_bytes);
	h->overflowed = 0;
}

static void make_room_to_wait(struct conversation *c, struct http *h)
{
	if (h->waiting_count < MAX_WAITING)
		return;
	protocol_count(c, PROTO_HTTP_UNPAIRED);
	conversation_gap(c, SIDE_SERVER, GAP_PIPELINE);
	h->overflowed += !h->status;
	finish_first(c, h, h->readers[SIDE_SERVER].body_bytes);
}

/* "Name: value", however it was spaced. */
static struct bytes canonical(const struct http_header *header, struct arena *arena)
{
	size_t len = header->name.len + 2 + header->value.len;

	if (!header->value.len ||
	    (header->line.len == len &&
	     bytes_starts(bytes_after(header->line, header->name.len), BYTES(": "))))
		return header->line;
	uint8_t *text = arena_alloc(arena, len);
	if (!text)
		return header->line;
	memcpy(text, header->line.p, header->name.len);
	text[header->name.len] = ':';
	text[header->name.len + 1] = ' ';
	memcpy(text + header->name.len + 2, header->value.p, header->value.len);
	return bytes_make(text, len);
}

static size_t count_lines(struct bytes text)
{
	size_t count = 0;

	for (; text.len; count++)
		bytes_split(&text, '\n');
	return count;
}

static bool read_request(struct bytes head, struct arena *arena, struct request *r)
{
	struct http_header header;

	/* The reader has checked the line. It lacks a version only if cut, or HTTP/0.9. */
	if (!http_read_request_line(bytes_split(&head, '\n'), true, &r->line))
		return false;
	arena_reset(arena);
	r->headers = arena_array(arena, count_lines(head) + 1, sizeof(*r->headers));
	while (http_next_header(&head, &header)) {
		request_note_header(r, &header);
		if (r->headers)
			r->headers[r->header_count++] = canonical(&header, arena);
	}
	return true;
}

/* Compares case: the rare server that accepts `head` would answer it with a body. */
static enum request_kind kind_of(const struct request *r)
{
	if (bytes_equal(r->line.method, BYTES("HEAD")))
		return REQUEST_HEAD;
	return bytes_equal_nocase(r->line.method, BYTES("CONNECT")) ? REQUEST_CONNECT
	                                                            : REQUEST_PLAIN;
}

static void report(struct conversation *c, struct http *h, const struct request *r)
{
	struct waiting *w = oom_check(calloc(1, sizeof(*w)));

	body_watcher_close(&h->watchers[SIDE_CLIENT]);
	make_room_to_wait(c, h);
	h->has_request = true;
	h->watchers[SIDE_CLIENT] = exchange_start(w ? &w->exchange : NULL, c, r);
	if (!w) {
		protocol_count(c, PROTO_NO_MEMORY);
		return;
	}
	w->kind = kind_of(r);
	*(h->first ? &h->last->next : &h->first) = w;
	h->last = w;
	h->waiting_count++;
	h->waiting_bytes += sizeof(*w) + w->exchange.event.capacity;
}

/*
 * A head that was reported unfinished and then goes on is reported again: otherwise a pause
 * would hide all that follows it. The response belongs to the later report.
 */
static void supersede(struct conversation *c, struct http *h)
{
	if (h->reported.len)
		finish_all(c, h);
	buffer_free(&h->reported);
}

/* Whether the head says no more than was reported of it: only its version or its end came late. */
static bool was_reported(const struct http *h, struct bytes head)
{
	struct bytes earlier = buffer_bytes(&h->reported);
	struct http_request_line was, is;

	return earlier.len && http_read_request_line(bytes_split(&earlier, '\n'), true, &was) &&
	       http_read_request_line(bytes_split(&head, '\n'), true, &is) &&
	       bytes_equal(was.method, is.method) && bytes_equal(was.target, is.target) &&
	       bytes_equal(bytes_trim(earlier), bytes_trim(head));
}

static void report_unfinished(struct conversation *c, struct http *h)
{
	const struct http_reader *reader = &h->readers[SIDE_CLIENT];
	struct bytes head = http_reader_partial(reader, SIDE_CLIENT);
	struct request r = { 0 };

	if (!head.len || was_reported(h, head))
		return;
	supersede(c, h);
	if (!read_request(head, &c->shared->arena, &r)) {
		conversation_pass(c, SIDE_CLIENT, head);
		return;
	}
	protocol_count(c, PROTO_HTTP_INCOMPLETE);
	if (reader->overlong)
		protocol_count(c, PROTO_HTTP_OVERLONG);
	report(c, h, &r);
	buffer_add(&h->reported, head);
}

static void on_request(struct conversation *c, struct http *h, struct bytes head)
{
	struct request r = { 0 };
	bool is_news = !was_reported(h, head);

	if (is_news)
		supersede(c, h);
	buffer_free(&h->reported);
	if (read_request(head, &c->shared->arena, &r)) {
		if (is_news)
			report(c, h, &r);
		h->awaits_tunnel = kind_of(&r) == REQUEST_CONNECT;
	} else {
		conversation_pass(c, SIDE_CLIENT, head);
	}
	if (r.framing.contradictory)
		protocol_count(c, PROTO_HTTP_MALFORMED);
	/* What follows CONNECT is the tunnel, whatever its headers claim (RFC 9110, 9.3.6). */
	if (h->awaits_tunnel)
		r.framing = (struct http_framing){ 0 };
	h->awaits_continue = r.framing.expects_continue;
	h->answered_early = false;
	http_reader_expect(&h->readers[SIDE_CLIENT], &r.framing, false);
}

static void abandon_body(struct http *h)
{
	http_reader_resync(&h->readers[SIDE_CLIENT]);
	body_watcher_close(&h->watchers[SIDE_CLIENT]);
}

/*
 * A server that answers before the body has ended may not wait for the rest. So each segment may
 * be more of the body, or the next request.
 */
static void look_past_body(struct conversation *c, struct http *h, struct bytes segment)
{
	while (segment.len && (segment.p[0] == '\r' || segment.p[0] == '\n'))
		segment = bytes_after(segment, 1);
	if (!segment.len || !http_reader_in_body(&h->readers[SIDE_CLIENT]) ||
	    http_probe_request(segment, POSITION_SEGMENT) == VERDICT_NO)
		return;
	protocol_count(c, PROTO_HTTP_ABANDONED);
	abandon_body(h);
}

/* A client that waited for 100 and got a final answer may leave its body out. */
static void on_final_status(struct http *h)
{
	if (h->waiting_count > 1)
		return;
	h->answered_early = http_reader_in_body(&h->readers[SIDE_CLIENT]);
	if (h->awaits_continue && h->answered_early)
		abandon_body(h);
	h->awaits_continue = h->awaits_tunnel = false;
}

/* Neither protocol could be told by the first bytes after the upgrade. */
static const struct protocol *upgrade_to(const struct conversation *c, struct bytes name)
{
	if (bytes_equal_nocase(name, BYTES("h2c")))
		return &http2_protocol;
	/* WebSocket makes no events, so it is read only for a watcher. */
	if (bytes_equal_nocase(name, BYTES("websocket")) && conversation_is_watched(c))
		return &websocket_protocol;
	return c->successor;
}

static void on_response(struct conversation *c, struct http *h, struct bytes head)
{
	struct bytes line = bytes_split(&head, '\n');
	unsigned status = http_read_status_line(line);
	bool paired = h->first && !h->overflowed;
	enum request_kind kind = paired ? h->first->kind : REQUEST_PLAIN;
	bool switches = status == 101 || (kind == REQUEST_CONNECT && status / 100 == 2);
	bool has_body = !switches && kind != REQUEST_HEAD && status >= 200 && status != 204 &&
	                status != 304;
	struct response_head summary = { .status = status };
	struct http_framing framing = { 0 };
	struct http_header header;

	/* A longer line than that of any usual reason has a message in it. */
	if (line.len > strlen("HTTP/1.1 431 Request Header Fields Too Large\r"))
		conversation_pass(c, SIDE_SERVER, bytes_after(line, strlen("HTTP/1.1 431")));
	h->unasked = !paired;
	while (http_next_header(&head, &header)) {
		if (has_body)
			http_note_framing(&framing, &header);
		response_note_header(c, &summary, &header);
		if (status == 101 && bytes_equal_nocase(header.name, BYTES("upgrade")))
			c->successor = upgrade_to(c, header.value);
	}
	body_watcher_close(&h->watchers[SIDE_SERVER]);
	if (paired && status >= 200 && h->first->exchange.watcher) {
		h->watchers[SIDE_SERVER] = h->first->exchange.watcher;
		h->first->exchange.watcher = NULL;
		h->watchers[SIDE_SERVER]->head(h->watchers[SIDE_SERVER], &summary);
	}
	http_reader_expect(&h->readers[SIDE_SERVER], &framing, has_body);
	if (status < 200 && !switches) {
		h->awaits_continue &= status != 100;
		return;
	}
	on_final_status(h);
	if (paired) {
		h->status = status;
		if (!has_body || (framing.has_length && !framing.chunked))
			finish_first(c, h, framing.length);
	} else if (h->overflowed) {
		h->overflowed--;
	}
	c->in_tunnel |= switches && status != 101;
	if (switches)
		protocol_leave(c, true);
}

static void on_step(struct conversation *c, struct http *h, enum side side,
                    const struct http_step *step)
{
	if (step->no_memory)
		protocol_count(c, PROTO_NO_MEMORY);
	if (step->overlong)
		protocol_count(c, PROTO_HTTP_OVERLONG);
	if (step->malformed && h->has_request)
		protocol_count(c, PROTO_HTTP_MALFORMED);
	if (step->head.len) {
		h->held_since[side] = 0;
		(side == SIDE_CLIENT ? on_request : on_response)(c, h, step->head);
	}
	if (step->body.len && side == SIDE_CLIENT)
		h->awaits_continue = false;
	if (step->body.len && h->watchers[side])
		h->watchers[side]->data(h->watchers[side], step->body);
	else if (side == SIDE_SERVER && h->unasked)
		conversation_pass(c, side, step->body);
	/* The watcher of a head that was reported unfinished still waits for its body. */
	if (!http_reader_in_body(&h->readers[side]) && !(side == SIDE_CLIENT && h->reported.len))
		body_watcher_close(&h->watchers[side]);
	if (step->ended && side == SIDE_SERVER)
		finish_response(c, h);
}

/* Whether the stream is not HTTP after all: other protocols also start with a word and a space. */
static bool was_mistaken(const struct http *h)
{
	const struct http_reader *reader = &h->readers[SIDE_CLIENT];

	return !h->has_request && reader->resync && (!reader->head.len || h->junk > MAX_JUNK);
}

static bool holds_junk(const struct http_reader *r)
{
	struct bytes start = bytes_first(buffer_bytes(&r->head), LINE_JUDGED_BY);
	struct http_request_line line;

	if (r->phase != HTTP_FIRST_LINE)
		return false;
	if (r->side == SIDE_SERVER)
		return !bytes_starts(BYTES("HTTP/"), bytes_first(start, strlen("HTTP/")));
	return start.len >= LINE_TELLS_AT && !http_read_request_line(start, true, &line);
}

/* The watchers need not wait for the end of a line that is no HTTP, or of a head that drags on. */
static void pass_overdue(struct conversation *c, struct http *h, enum side side)
{
	struct http_reader *reader = &h->readers[side];

	if (!reader->head.len || !conversation_is_watched(c)) {
		h->held_since[side] = 0;
		return;
	}
	if (!h->held_since[side])
		h->held_since[side] = c->mark.time;
	if (holds_junk(reader) || c->mark.time - h->held_since[side] >= MAX_HEAD_TIME)
		http_reader_pass_held(reader, 0);
}

static struct bytes http_data(struct conversation *c, enum side side, struct bytes data)
{
	struct http *h = c->state;

	h->readers[side].conversation = c;
	h->readers[side].side = side;
	/* A body may quote a head, so until a request is read either end may be the client. */
	if (!c->roles_certain && side == SIDE_SERVER &&
	    http_probe_request(data, POSITION_SEGMENT) == VERDICT_CLIENT) {
		protocol_leave(c, false);
		return data;
	}
	if (!h->has_request && side == SIDE_CLIENT) {
		if (!h->junk && c->position != POSITION_START)
			h->readers[SIDE_CLIENT].resync = c->position == POSITION_RESYNC;
		h->junk += data.len;
	}
	if (side == SIDE_CLIENT && h->answered_early)
		look_past_body(c, h, data);
	while (data.len && !c->leaving) {
		/* The client need not wait for the proxy's answer, and that may not be captured. */
		if (side == SIDE_CLIENT && h->awaits_tunnel) {
			protocol_leave(c, true);
			break;
		}
		struct http_step step = http_reader_step(&h->readers[side], side, &data);
		on_step(c, h, side, &step);
	}
	pass_overdue(c, h, side);
	if (!c->leaving && was_mistaken(h))
		protocol_leave(c, false);
	return data;
}

static void http_flush(struct conversation *c, enum side side, bool ended)
{
	struct http *h = c->state;
	struct http_reader *reader = &h->readers[side];

	if (conversation_is_watched(c))
		http_reader_pass_held(
			reader, side == SIDE_CLIENT ? http_reader_partial(reader, side).len : 0);
	if (side == SIDE_CLIENT)
		report_unfinished(c, h);
	else if (ended)
		finish_all(c, h);
	else
		finish_response(c, h);
	if (ended)
		body_watcher_close(&h->watchers[side]);
}

static bool http_gap(struct conversation *c, enum side side, size_t length)
{
	struct http *h = c->state;
	struct http_reader *reader = &h->readers[side];

	watcher_gap(h->watchers[side], GAP_NOT_CAPTURED);
	if (http_reader_skip(reader, length))
		return side == SIDE_CLIENT || !h->unasked;
	/* Whole responses may be missing: better no status than another request's. */
	http_flush(c, side, true);
	http_reader_resync(reader);
	if (side == SIDE_CLIENT)
		buffer_free(&h->reported);
	return false;
}

static enum verdict http_probe(const struct conversation *c, struct bytes data, enum position at)
{
	if (!c->roles_certain && bytes_starts(data, BYTES("HTTP/1.")) &&
	    http_read_status_line(bytes_first(data, 32)))
		return VERDICT_SERVER;
	return http_probe_request(data, at);
}

static size_t http_held(const void *state)
{
	const struct http *h = state;

	return h->readers[SIDE_CLIENT].head.capacity + h->readers[SIDE_SERVER].head.capacity +
	       h->reported.capacity + h->waiting_bytes;
}

static void http_release(void *state)
{
	struct http *h = state;

	while (h->first) {
		struct waiting *w = take_first(h);

		exchange_release(&w->exchange);
		free(w);
	}
	buffer_free(&h->reported);
	body_watcher_close(&h->watchers[SIDE_CLIENT]);
	body_watcher_close(&h->watchers[SIDE_SERVER]);
	http_reader_resync(&h->readers[SIDE_CLIENT]);
	http_reader_resync(&h->readers[SIDE_SERVER]);
}

const struct protocol http_protocol = {
	.transport = TRANSPORT_TCP,
	.state_size = sizeof(struct http),
	.probe = http_probe,
	.data = http_data,
	.gap = http_gap,
	.flush = http_flush,
	.held = http_held,
	.release = http_release,
};
