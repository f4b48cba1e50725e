/* HAProxy's HTTP, HTTPS and TCP logs, and its lines about failed connections. */
#include "base/url.h"
#include "source/logs/formats/access.h"
#include "source/logs/formats/columns.h"
#include "source/logs/formats/convert.h"
#include "source/logs/formats/log_format.h"

#define HTTP_TIMERS 5
#define TCP_TIMERS 3

struct line {
	struct bytes client, time, frontend, backend, timers, rest;
	size_t timer_count; /* 0 in a line about a failure */
};

/* How many numbers the slashes separate. A timer may be -1, or have a plus in front. */
static size_t count_numbers(struct bytes text)
{
	size_t count = 0;

	for (; text.len; count++) {
		struct bytes number = bytes_split(&text, '/');

		if (!columns_is_number(
			    bytes_after(number, number.len && !ascii_is_digit(number.p[0]))))
			return 0;
	}
	return count;
}

/* CLIENT:PORT [DATE] FRONTEND BACKEND/SERVER TIMERS ..., or ... [DATE] FRONTEND/BIND: MESSAGE */
static bool split_line(struct bytes text, struct line *out)
{
	*out = (struct line){ .client = bytes_split(&text, ' ') };
	out->time = bytes_split(&text, ' ');
	if (!bytes_starts(out->time, BYTES("[")) ||
	    !bytes_glob(BYTES("[*/*/*:*:*:*]"), out->time) ||
	    bytes_find(out->client, ':') == out->client.len)
		return false;
	out->time = bytes_after(bytes_first(out->time, out->time.len - 1), 1);
	out->frontend = bytes_split(&text, ' ');
	out->rest = text;
	if (bytes_glob(BYTES("*/*:"), out->frontend))
		return true;
	out->backend = bytes_split(&out->rest, ' ');
	out->timers = bytes_split(&out->rest, ' ');
	out->timer_count = count_numbers(out->timers);
	return bytes_find(out->backend, '/') < out->backend.len &&
	       (out->timer_count == HTTP_TIMERS || out->timer_count == TCP_TIMERS);
}

static bool recognise_line(struct bytes text)
{
	return split_line(text, &(struct line){ 0 });
}

/* HAProxy writes a quote, a hash and what is not printable as #XX. */
static struct bytes unescape(struct record *r, struct bytes text)
{
	uint8_t *out =
		bytes_find(text, '#') < text.len ? arena_alloc(&r->event.arena, text.len) : NULL;
	size_t len = 0;

	if (!out)
		return text;
	for (size_t i = 0; i < text.len; i++) {
		bool coded = text.p[i] == '#' && i + 2 < text.len &&
		             ascii_hex_value(text.p[i + 1]) >= 0 &&
		             ascii_hex_value(text.p[i + 2]) >= 0;

		out[len++] = coded ? (uint8_t)(ascii_hex_value(text.p[i + 1]) * 16 +
		                               ascii_hex_value(text.p[i + 2]))
		                   : text.p[i];
		i += coded ? 2 : 0;
	}
	return bytes_make(out, len);
}

static void put_size(struct record *r, struct access *a, struct bytes *rest)
{
	struct bytes size = bytes_split(rest, ' ');

	access_put(r, a, ACCESS_BYTES, BYTES("bytes"),
	           bytes_after(size, bytes_starts(size, BYTES("+"))));
}

/* Only the request has a bare quote around it. The captured cookies may hold spaces. */
static bool put_request(struct record *r, struct access *a, struct bytes rest)
{
	size_t quote = bytes_search(rest, BYTES(" \""));
	struct bytes request = bytes_after(rest, quote + 2);
	struct bytes status = bytes_split(&rest, ' ');

	if (!request.len || !access_is_status(status) || quote <= status.len)
		return false;
	rest = bytes_first(rest, quote - status.len - 1);
	access_put(r, a, ACCESS_STATUS, BYTES("status"), status);
	put_size(r, a, &rest);
	struct bytes captures = bytes_after(rest, bytes_search(rest, BYTES(" {")));
	rest.len -= captures.len;
	columns_put_words(r, "request_cookie response_cookie termination_state connections queues",
	                  &rest);
	while (bytes_split(&captures, '{'), captures.len)
		columns_put(r, BYTES("captured_headers"), unescape(r, bytes_split(&captures, '}')));
	/* A line that was cut at the log's length lacks the closing quote. */
	access_put(r, a, ACCESS_REQUEST, BYTES("request"), unescape(r, bytes_split(&request, '"')));
	return true;
}

static void read_line(struct record *r, void *state, struct bytes text)
{
	struct access a = { 0 };
	struct line line;

	(void)state;
	if (!split_line(text, &line) ||
	    (line.timer_count == HTTP_TIMERS && !put_request(r, &a, line.rest))) {
		r->problem = "expected a line of HAProxy's 'option httplog' or 'option tcplog'";
		return;
	}
	columns_put(r, BYTES("client"), line.client);
	/* An IPv6 client has no brackets, but always a port. */
	url_split_endpoint(line.client, &a.parts[ACCESS_CLIENT], &a.parts[ACCESS_CLIENT_PORT]);
	access_put(r, &a, ACCESS_TIME, BYTES("time"), line.time);
	columns_put(r, BYTES("frontend"), bytes_split(&line.frontend, '/'));
	if (line.timer_count) {
		columns_put(r, BYTES("backend"), bytes_split(&line.backend, '/'));
		columns_put(r, BYTES("server"), line.backend);
		columns_put(r, BYTES("timers"), line.timers);
	} else {
		columns_put(r, BYTES("message"), line.rest);
	}
	access_convert(r, &a);
	if (line.timer_count == TCP_TIMERS) {
		columns_put_words(r, "bytes termination_state connections queues", &line.rest);
		convert_flow(r, ACTION_CONNECTION, BYTES("tcp"), false);
	}
}

const struct log_format log_format_haproxy = { .name = "haproxy",
	                                       .recognise_line = recognise_line,
	                                       .read_line = read_line };
