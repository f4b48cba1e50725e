#include "proto/exchange.h"

#include "event/pack.h"

static void keep_first(struct bytes *slot, const struct http_header *header, struct bytes name)
{
	if (!slot->p && bytes_equal_nocase(header->name, name))
		*slot = header->value;
}

void request_note_header(struct request *r, const struct http_header *header)
{
	http_note_framing(&r->framing, header);
	keep_first(&r->host, header, BYTES("host"));
	keep_first(&r->user_agent, header, BYTES("user-agent"));
	keep_first(&r->referrer, header, BYTES("referer"));
	keep_first(&r->cookie, header, BYTES("cookie"));
}

/* These say how a message is sent. Clients send the same words, which would look like a leak. */
static bool describes_message(struct bytes name)
{
	static const char *const patterns[] = {
		":status",
		"accept-*",
		"access-control-*",
		"age",
		"allow",
		"alt-svc",
		"cache-control",
		"connection",
		"content-encoding",
		"content-language",
		"content-length",
		"content-range",
		"content-security-policy",
		"content-type",
		"date",
		"expires",
		"keep-alive",
		"last-modified",
		"pragma",
		"referrer-policy",
		"sec-websocket-*",
		"server",
		"strict-transport-security",
		"transfer-encoding",
		"upgrade",
		"vary",
		"via",
	};

	for (size_t i = 0; i < COUNT_OF(patterns); i++)
		if (bytes_glob(bytes_of(patterns[i]), name))
			return true;
	return false;
}

void response_note_header(struct conversation *c, struct response_head *head,
                          const struct http_header *header)
{
	if (conversation_is_watched(c) && !describes_message(header->name)) {
		conversation_pass(c, SIDE_SERVER, header->value.len ? header->value : header->line);
		conversation_pass(c, SIDE_SERVER, BYTES("\n"));
	}
	keep_first(&head->content_type, header, BYTES("content-type"));
	head->via |= bytes_equal_nocase(header->name, BYTES("via"));
	head->states_content |= bytes_equal_nocase(header->name, BYTES("transfer-encoding")) ||
	                        (bytes_equal_nocase(header->name, BYTES("content-length")) &&
	                         !bytes_equal(header->value, BYTES("0")));
	keep_first(&head->content_encoding, header, BYTES("content-encoding"));
	keep_first(&head->location, header, BYTES("location"));
}

/* A request to a proxy names another server than the one that it is sent to. */
static struct bytes server_name_of(const struct request *r)
{
	struct bytes host = r->host;

	if (!bytes_starts(r->line.target, BYTES("/")) && !bytes_equal(r->line.target, BYTES("*")))
		return bytes_make(NULL, 0);
	return bytes_split(&host, ':');
}

/* The event has the method and the version too, but not as text that is searched. */
static void pass_odd_words(struct conversation *c, const struct request *r)
{
	if (!conversation_is_watched(c))
		return;
	if (!http_method_is_usual(r->line.method))
		conversation_pass(c, SIDE_CLIENT, r->line.method);
	if (r->line.version.len > strlen("1.1"))
		conversation_pass(c, SIDE_CLIENT, r->line.version);
	if (!r->headers)
		conversation_gap(c, SIDE_CLIENT, GAP_MEMORY);
}

struct body_watcher *exchange_start(struct exchange *x, struct conversation *c,
                                    const struct request *r)
{
	const struct first_message message = { server_name_of(r), r->line.method, r->line.target };
	struct event *e = protocol_begin(c, "http", ACTION_HTTP, SIDE_CLIENT, &message);

	if (!e)
		return NULL;
	e->stage = STAGE_REQUEST;
	if (c->in_tunnel)
		event_set_number(e, FIELD_INSIDE_TUNNEL, true);
	event_set_text(e, FIELD_HTTP_METHOD, r->line.method);
	event_set_text(e, FIELD_HTTP_VERSION, r->line.version);
	event_set_url(e, r->line.target, r->host);
	event_set_text(e, FIELD_HTTP_USER_AGENT, r->user_agent);
	event_set_text(e, FIELD_HTTP_REFERRER, r->referrer);
	event_set_text(e, FIELD_HTTP_COOKIE, r->cookie);
	event_set_list(e, FIELD_HTTP_HEADERS, r->headers, r->header_count);
	if (r->framing.has_length && !r->framing.chunked)
		event_set_number(e, FIELD_HTTP_REQUEST_BYTES, (int64_t)r->framing.length);
	e->has_body = r->framing.chunked || r->framing.length;
	protocol_emit(c, e);
	pass_odd_words(c, r);
	if (!x) {
		body_watcher_close(&e->received);
		return e->sent;
	}
	x->watcher = e->received;
	if (x->watcher && x->watcher->request)
		x->watcher->request(x->watcher, e);
	/* Saved only after it was emitted, so that it keeps the fields that its receivers added. */
	if (c->shared->want_responses)
		event_pack(e, &x->event);
	return e->sent;
}

void exchange_finish(struct exchange *x, struct conversation *c, unsigned status,
                     uint64_t body_bytes)
{
	struct event *e = &c->shared->event;

	if (x->event.failed || (x->event.len && event_unpack(e, buffer_bytes(&x->event)))) {
		protocol_count(c, PROTO_NO_MEMORY);
	} else if (x->event.len) {
		e->stage = STAGE_RESPONSE;
		if (status) {
			event_set_number(e, FIELD_HTTP_STATUS, status);
			event_set_number(e, FIELD_HTTP_RESPONSE_BYTES, (int64_t)body_bytes);
		}
		protocol_emit(c, e);
	}
	exchange_release(x);
}

void exchange_release(struct exchange *x)
{
	body_watcher_close(&x->watcher);
	buffer_free(&x->event);
}
