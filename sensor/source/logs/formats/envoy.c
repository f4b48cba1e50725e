/*
 * Envoy's access log in its default format and in Istio's, as text or JSON. The text escapes
 * nothing, so the values that follow the client's headers are found from the line's end.
 */
#include "base/url.h"
#include "source/logs/formats/access.h"
#include "source/logs/formats/columns.h"
#include "source/logs/formats/convert.h"
#include "source/logs/formats/log_format.h"

#define BETWEEN BYTES("\" \"")
#define QUOTED_VALUES 5 /* forwarded-for, user agent, request id, authority, upstream host */
#define ISTIO_COLUMNS                                                                              \
	"upstream_cluster upstream_local_address downstream_local_address "                        \
	"downstream_remote_address requested_server_name route_name"

struct line {
	struct bytes time, request, status, details, numbers[4], quoted, rest;
};

/* Whether the text starts with the two sizes, the two durations, and a quote. */
static bool take_numbers(struct bytes text, struct line *out)
{
	for (size_t i = 0; i < COUNT_OF(out->numbers); i++) {
		size_t length = bytes_find(bytes_first(text, NUMBER_TEXT_SIZE), ' ');

		out->numbers[i] = bytes_first(text, length);
		text = bytes_after(text, length + 1);
		if (!columns_is_number(out->numbers[i]) &&
		    !(i > 1 && bytes_equal(out->numbers[i], BYTES("-"))))
			return false;
	}
	if (!bytes_starts(text, BYTES("\"")))
		return false;
	size_t last = bytes_find_last(text, '"');
	out->quoted = bytes_after(bytes_first(text, last), 1);
	out->rest = bytes_after(text, last + 1);
	return last;
}

/* Between the status and the sizes stand the flags, and in Istio's format some details. */
static bool split_line(struct bytes text, struct line *out)
{
	if (!bytes_starts(text, BYTES("[")))
		return false;
	out->time = bytes_after(bytes_split(&text, ']'), 1);
	text = bytes_after(text, 1);
	if (!access_take_request(&text, &out->request, &out->status))
		return false;
	for (struct bytes rest = text; bytes_split(&rest, ' '), rest.len;) {
		out->details = bytes_first(text, text.len - rest.len - 1);
		if (take_numbers(rest, out))
			return true;
	}
	return false;
}

static bool recognise_line(struct bytes text)
{
	return split_line(text, &(struct line){ 0 });
}

static struct bytes take_first(struct bytes *quoted)
{
	struct bytes value = bytes_first(*quoted, bytes_search(*quoted, BETWEEN));

	*quoted = bytes_after(*quoted, value.len + BETWEEN.len);
	return value;
}

static struct bytes take_last(struct bytes *quoted)
{
	size_t start = quoted->len;

	while (start && !bytes_ends(bytes_first(*quoted, start), BETWEEN))
		start--;
	struct bytes value = bytes_after(*quoted, start);
	quoted->len = start ? start - BETWEEN.len : 0;
	return value;
}

static bool is_endpoint(struct bytes text)
{
	struct endpoint end;

	return access_parse_endpoint(text, &end) && end.port;
}

static bool may_be_upstream(struct bytes text)
{
	return bytes_equal(text, BYTES("-")) || is_endpoint(text) || url_scheme(text).len ||
	       bytes_starts(text, BYTES("/")) || bytes_starts(text, BYTES("@"));
}

/* Drops what an operator has added behind the upstream host. False if values are missing. */
static bool drop_additions(struct bytes *quoted)
{
	size_t count = 0;
	struct bytes rest = *quoted, value;

	for (; rest.len; count++)
		take_first(&rest);
	for (rest = *quoted; count > QUOTED_VALUES && !may_be_upstream(take_last(&rest)); count--)
		*quoted = rest;
	/* A dash is an addition only if an address stands before it. */
	rest = *quoted;
	for (size_t left = count; left >= QUOTED_VALUES; left--) {
		struct bytes with = rest;

		if (is_endpoint(value = take_last(&rest)))
			*quoted = with;
		if (!bytes_equal(value, BYTES("-")))
			break;
	}
	return count >= QUOTED_VALUES;
}

static bool put_quoted(struct record *r, struct access *a, struct bytes quoted)
{
	if (!drop_additions(&quoted))
		return false;
	struct bytes upstream = take_last(&quoted), authority = take_last(&quoted),
		     id = take_last(&quoted);

	access_put(r, a, ACCESS_FORWARDED_FOR, BYTES("x_forwarded_for"), take_first(&quoted));
	access_put(r, a, ACCESS_USER_AGENT, BYTES("user_agent"), quoted);
	columns_put(r, BYTES("request_id"), id);
	access_put(r, a, ACCESS_HOST, BYTES("authority"), authority);
	access_put(r, a, ACCESS_UPSTREAM, BYTES("upstream_host"), upstream);
	return may_be_upstream(upstream) || bytes_find(upstream, ':') < upstream.len;
}

/* What is no request is a TCP connection that Envoy passed on. */
static void convert(struct record *r, struct access *a)
{
	struct bytes cluster = convert_value(r, BYTES("upstream_cluster")),
		     name = convert_value(r, BYTES("requested_server_name"));

	a->outgoing = !bytes_starts_nocase(cluster, BYTES("inbound"));
	/* A sidecar's local address is the one that the client asked for. */
	if (bytes_starts(cluster, BYTES("BlackHoleCluster")))
		access_set(a, ACCESS_UPSTREAM, convert_value(r, BYTES("downstream_local_address")));
	if (access_convert(r, a) || !event_has(&r->event, FIELD_DESTINATION_IP))
		return;
	if (a->outgoing && name.len && !bytes_equal(name, BYTES("-")))
		event_set_text(&r->event, FIELD_TLS_SERVER_NAME, name);
	convert_flow(r, ACTION_CONNECTION, BYTES("tcp"), a->outgoing);
	r->blind = a->outgoing ? BLIND_NO_PROCESS : NULL;
}

static void read_line(struct record *r, void *state, struct bytes text)
{
	struct access a = { 0 };
	struct line line;

	(void)state;
	if (!split_line(text, &line) || !put_quoted(r, &a, line.quoted)) {
		r->problem = "expected the default format of Envoy or Istio";
		return;
	}
	access_put(r, &a, ACCESS_TIME, BYTES("start_time"), line.time);
	access_put(r, &a, ACCESS_REQUEST, BYTES("request"), line.request);
	access_put(r, &a, ACCESS_STATUS, BYTES("response_code"), line.status);
	columns_put_words(r,
	                  "response_flags response_code_details connection_termination_details "
	                  "upstream_transport_failure_reason",
	                  &line.details);
	columns_put(r, BYTES("bytes_received"), line.numbers[0]);
	access_put(r, &a, ACCESS_BYTES, BYTES("bytes_sent"), line.numbers[1]);
	columns_put(r, BYTES("duration"), line.numbers[2]);
	columns_put(r, BYTES("upstream_service_time"), line.numbers[3]);
	/* Istio's columns are known by the two addresses among them. */
	struct bytes probe = bytes_trim(line.rest);
	bytes_split(&probe, ' ');
	bytes_split(&probe, ' ');
	struct bytes local = bytes_split(&probe, ' '), remote = bytes_split(&probe, ' ');
	if (may_be_upstream(local) && may_be_upstream(remote))
		columns_put_words(r, ISTIO_COLUMNS, &line.rest);
	access_set(&a, ACCESS_CLIENT, convert_value(r, BYTES("downstream_remote_address")));
	convert(r, &a);
}

static bool recognise(const struct json_node *object)
{
	return json_member(object, BYTES("response_code")) &&
	       (json_member(object, BYTES("response_flags")) ||
	        json_member(object, BYTES("upstream_host")) ||
	        json_member(object, BYTES("upstream_cluster")) ||
	        json_member(object, BYTES("authority")));
}

static void read_object(struct record *r, const struct json_node *object)
{
	struct access a = { 0 };

	access_put_members(r, &a, object);
	convert(r, &a);
	if (!r->event.time)
		record_find_time(r);
}

const struct log_format log_format_envoy = { .name = "envoy",
	                                     .recognise = recognise,
	                                     .read = read_object,
	                                     .recognise_line = recognise_line,
	                                     .read_line = read_line };
