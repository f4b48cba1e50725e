#include "source/logs/formats/access.h"

#include "base/url.h"
#include "source/logs/formats/columns.h"
#include "source/logs/formats/convert.h"

#define PART(name, part)                                                                           \
	{                                                                                          \
		{ (const uint8_t *)(name), sizeof(name) - 1 }, ACCESS_##part                       \
	}

static const struct {
	struct bytes name;
	enum access_part part;
} names[] = {
	PART("time_local", TIME),
	PART("time_iso8601", TIME),
	PART("start_time", TIME),
	PART("msec", EPOCH),
	PART("remote_addr", CLIENT),
	PART("downstream_remote_address", CLIENT),
	PART("remote_port", CLIENT_PORT),
	PART("http_x_forwarded_for", FORWARDED_FOR),
	PART("proxy_add_x_forwarded_for", FORWARDED_FOR),
	PART("proxy_protocol_addr", FORWARDED_FOR),
	PART("realip_remote_addr", FORWARDED_FOR),
	PART("http_x_real_ip", FORWARDED_FOR),
	PART("x_forwarded_for", FORWARDED_FOR),
	PART("x-forwarded-for", FORWARDED_FOR),
	PART("request", REQUEST),
	PART("request_method", METHOD),
	PART("method", METHOD),
	PART("request_uri", TARGET),
	PART("url", TARGET),
	PART("x-envoy-origin-path", TARGET),
	PART("uri", PATH),
	PART("document_uri", PATH),
	PART("path", PATH),
	PART("args", QUERY),
	PART("query_string", QUERY),
	PART("request_query", QUERY),
	PART("server_protocol", VERSION),
	PART("protocol", VERSION),
	PART("http_host", HOST),
	PART("host", HOST),
	PART("authority", HOST),
	PART(":authority", HOST),
	PART("server_name", SERVER_NAME),
	PART("vhost", SERVER_NAME),
	PART("status", STATUS),
	PART("response_code", STATUS),
	PART("body_bytes_sent", BYTES),
	PART("bytes_sent", BYTES),
	PART("http_referer", REFERRER),
	PART("http_referrer", REFERRER),
	PART("referer", REFERRER),
	PART("http_user_agent", USER_AGENT),
	PART("user_agent", USER_AGENT),
	PART("user-agent", USER_AGENT),
	PART("http_cookie", COOKIE),
	PART("upstream_addr", UPSTREAM),
	PART("upstream_host", UPSTREAM),
	PART("upstream_port", UPSTREAM_PORT),
	PART("hierarchy", HIERARCHY),
};

enum access_part access_part_named(struct bytes name)
{
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (bytes_equal(names[i].name, name))
			return names[i].part;
	return ACCESS_OTHER;
}

void access_set(struct access *a, enum access_part part, struct bytes value)
{
	if (value.len && !a->parts[part].len && !bytes_equal(value, BYTES("-")))
		a->parts[part] = value;
}

void access_put(struct record *r, struct access *a, enum access_part part, struct bytes name,
                struct bytes value)
{
	columns_put(r, name, value);
	access_set(a, part, value);
}

void access_put_members(struct record *r, struct access *a, const struct json_node *object)
{
	record_add_members(r, object);
	JSON_EACH(member, object) {
		/* A shipper adds the name of its own machine as `host`. */
		bool outranked = bytes_equal(member->key, BYTES("host"));

		if (member->type == JSON_STRING || member->type == JSON_NUMBER)
			access_set(a, outranked ? ACCESS_OTHER : access_part_named(member->key),
			           member->text);
	}
	access_set(a, ACCESS_HOST, convert_value(r, BYTES("host")));
}

bool access_parse_endpoint(struct bytes text, struct endpoint *out)
{
	struct bytes host;

	out->port = 0;
	return address_parse(text, &out->address) ||
	       (url_split_authority(text, &host, &out->port) && address_parse(host, &out->address));
}

bool access_is_status(struct bytes text)
{
	return (text.len == 3 && columns_is_number(text)) || bytes_equal(text, BYTES("0")) ||
	       bytes_equal(text, BYTES("-")) || bytes_equal(text, BYTES("-1"));
}

static bool is_escaped(struct bytes text, size_t at)
{
	size_t backslashes = 0;

	while (backslashes < at && text.p[at - 1 - backslashes] == '\\')
		backslashes++;
	return backslashes % 2;
}

bool access_take_request(struct bytes *rest, struct bytes *request, struct bytes *status)
{
	struct bytes inside = bytes_after(*rest, 1);

	if (!bytes_starts(*rest, BYTES("\"")))
		return false;
	for (size_t at = 0; (at += bytes_find(bytes_after(inside, at), '"')) + 2 < inside.len;
	     at++) {
		if (inside.p[at + 1] != ' ' || is_escaped(inside, at))
			continue;
		*rest = bytes_after(inside, at + 2);
		*status = bytes_split(rest, ' ');
		*request = bytes_first(inside, at);
		if (access_is_status(*status))
			return true;
	}
	return false;
}

static bool set_end(struct event *e, struct bytes text, enum field ip, enum field port)
{
	struct endpoint end;

	if (!text.len || !access_parse_endpoint(text, &end))
		return false;
	event_set(e, ip, (union field_value){ .address = end.address });
	if (end.port)
		event_set_number(e, port, end.port);
	return true;
}

/* A forwarded-for list may start with "unknown". */
static void set_client(struct event *e, const struct access *a)
{
	struct bytes list =
		a->parts[a->parts[ACCESS_CLIENT].len ? ACCESS_CLIENT : ACCESS_FORWARDED_FOR];

	while (list.len &&
	       !set_end(e, bytes_trim(bytes_split(&list, ',')), FIELD_SOURCE_IP, FIELD_SOURCE_PORT))
		continue;
	event_parse_field(e, FIELD_SOURCE_PORT, a->parts[ACCESS_CLIENT_PORT]);
}

/* Only Squid's direct fetch names the server's address; otherwise it is a parent proxy's. */
static void set_server(struct event *e, const struct access *a, const struct url_parts *url)
{
	struct bytes how = a->parts[ACCESS_HIERARCHY], last = a->parts[ACCESS_UPSTREAM];
	size_t blank = bytes_find_last(last, ' ');

	if (how.len && !bytes_ends(how, BYTES("DIRECT")) && !bytes_ends(how, BYTES("ORIGINAL_DST")))
		return;
	last = bytes_after(last, blank < last.len ? blank + 1 : 0);
	if (bytes_starts(last, BYTES("tcp://")))
		last = bytes_after(last, strlen("tcp://"));
	if (!set_end(e, last, FIELD_DESTINATION_IP, FIELD_DESTINATION_PORT))
		return;
	event_parse_field(e, FIELD_DESTINATION_PORT, a->parts[ACCESS_UPSTREAM_PORT]);
	if (url->port && !event_has(e, FIELD_DESTINATION_PORT))
		event_set_number(e, FIELD_DESTINATION_PORT, url->port);
	if (url->absolute && url->port == event_number(e, FIELD_DESTINATION_PORT) &&
	    !address_parse(url->host, &(struct address){ 0 }))
		event_set_text(e, FIELD_DESTINATION_DOMAIN, url->host);
}

/* A token (RFC 9110, 5.6.2). */
static bool is_method(struct bytes text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!ascii_is_letter(text.p[i]) && !ascii_is_digit(text.p[i]) &&
		    !(text.p[i] && strchr("!#$%&'*+-.^_`|~", text.p[i])))
			return false;
	return text.len;
}

struct request {
	struct bytes method, target, version;
};

/* The request line wins, since only it has the target as it was sent. */
static struct request find_request(struct record *r, const struct access *a)
{
	struct request q = { a->parts[ACCESS_METHOD], a->parts[ACCESS_TARGET],
		             a->parts[ACCESS_VERSION] };
	struct bytes line = a->parts[ACCESS_REQUEST], query = a->parts[ACCESS_QUERY];
	struct bytes method = bytes_split(&line, ' ');
	size_t last = bytes_find_last(line, ' ');

	if (line.len) {
		q.method = method;
		q.target = line;
		if (bytes_starts_nocase(bytes_after(line, last + 1), BYTES("HTTP/"))) {
			q.target = bytes_first(line, last);
			q.version = bytes_after(line, last + 1);
		}
		q.target = bytes_trim(q.target);
	} else if (!q.target.len) {
		/* Some configurations log the target under the key `request`. */
		bool is_target = bytes_starts(method, BYTES("/")) || url_scheme(method).len;
		const struct bytes parts[] = {
			is_target ? method : a->parts[ACCESS_PATH], BYTES("?"),
			bytes_after(query, bytes_starts(query, BYTES("?")))
		};

		q.target = query.len && bytes_find(parts[0], '?') == parts[0].len
		                   ? arena_join(&r->event.arena, parts, COUNT_OF(parts))
		                   : parts[0];
	}
	/* CONNECT has no path, so Envoy and nginx's variables have its target as the host. */
	if (bytes_equal(q.method, BYTES("CONNECT")) &&
	    (!q.target.len || bytes_equal(q.target, BYTES("-"))))
		q.target = a->parts[ACCESS_HOST];
	return q;
}

static void set_details(struct event *e, const struct access *a, const struct request *q)
{
	uint64_t status;

	event_set_text(e, FIELD_HTTP_METHOD, q->method);
	event_set_text(e, FIELD_HTTP_VERSION, q->version);
	event_set_text(e, FIELD_HTTP_REFERRER, a->parts[ACCESS_REFERRER]);
	event_set_text(e, FIELD_HTTP_USER_AGENT, a->parts[ACCESS_USER_AGENT]);
	event_set_text(e, FIELD_HTTP_COOKIE, a->parts[ACCESS_COOKIE]);
	event_parse_field(e, FIELD_HTTP_RESPONSE_BYTES, a->parts[ACCESS_BYTES]);
	if (bytes_to_number(a->parts[ACCESS_STATUS], 999, &status) && status)
		event_set_number(e, FIELD_HTTP_STATUS, (int64_t)status);
}

bool access_convert(struct record *r, const struct access *a)
{
	struct bytes time = a->parts[a->parts[ACCESS_EPOCH].len ? ACCESS_EPOCH : ACCESS_TIME];
	struct bytes host = a->parts[a->parts[ACCESS_HOST].len ? ACCESS_HOST : ACCESS_SERVER_NAME];
	struct request q = find_request(r, a);
	struct url_parts url = url_split(q.method, q.target);
	bool outgoing = a->outgoing || url.absolute;
	bool is_request = q.target.len && !bytes_equal(q.method, BYTES("-")) &&
	                  (!q.method.len || is_method(q.method));

	if (time.len)
		record_set_time(r, time);
	set_client(&r->event, a);
	set_server(&r->event, a, &url);
	if (!is_request)
		q = (struct request){ 0 };
	set_details(&r->event, a, &q);
	if (!is_request)
		return false;
	/* "_" is nginx's usual name for a server that takes any host. */
	convert_request(r, q.target, bytes_equal(host, BYTES("_")) ? BYTES("") : host, outgoing);
	if (a->parts[ACCESS_HIERARCHY].len && bytes_ends(q.target, BYTES("?")))
		r->blind =
			"Squid has removed the queries from these URLs, so data in them cannot be "
			"seen; set 'strip_query_terms off' in squid.conf";
	else if (outgoing)
		r->blind = BLIND_NO_PROCESS;
	return true;
}
