#include "source/logs/formats/convert.h"

#include "base/url.h"

#define DNS_PORT 53

struct bytes convert_value(const struct record *r, struct bytes name)
{
	const struct native *n = record_find(r, name);

	return n && n->type != NATIVE_NULL ? n->value : bytes_make(NULL, 0);
}

void convert_fields(struct record *r, const struct conversion *table, size_t count)
{
	struct event *e = &r->event;

	for (const struct conversion *c = table; c < table + count; c++) {
		struct record_span span = record_span_of(r, c->native);

		for (size_t i = span.first;
		     i < span.end &&
		     (!event_has(e, c->field) || field_def(c->field)->type == TYPE_LIST);
		     i++) {
			const struct native *n = &e->natives[i];

			if (bytes_equal(n->name, c->native) && n->type != NATIVE_NULL &&
			    n->value.len)
				event_parse_field(e, c->field, n->value);
		}
	}
}

void convert_endpoint(struct record *r, struct bytes text, enum field ip, enum field port)
{
	struct bytes address, number;

	url_split_endpoint(text, &address, &number);
	if (event_parse_field(&r->event, ip, address))
		event_parse_field(&r->event, port, number);
}

static struct bytes transport_name(struct bytes text)
{
	static const char *const names[][2] = { { "tcp", "6" }, { "udp", "17" }, { "icmp", "1" } };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (bytes_equal_nocase(text, bytes_of(names[i][0])) ||
		    bytes_equal(text, bytes_of(names[i][1])))
			return bytes_of(names[i][0]);
	return text;
}

static void note_family(struct event *e, enum field ip, enum field is_ipv6)
{
	const struct address *address = event_address(e, ip);

	if (!address)
		return;
	event_set_number(e, is_ipv6, !address_is_v4(address));
	event_set_text(e, FIELD_NETWORK_TYPE,
	               address_is_v4(address) ? BYTES("ipv4") : BYTES("ipv6"));
}

void convert_flow(struct record *r, enum event_action action, struct bytes transport,
                  bool initiated)
{
	struct event *e = &r->event;

	e->action = action;
	note_family(e, FIELD_SOURCE_IP, FIELD_SOURCE_IS_IPV6);
	note_family(e, FIELD_DESTINATION_IP, FIELD_DESTINATION_IS_IPV6);
	event_set_text(e, FIELD_NETWORK_TRANSPORT, transport_name(transport));
	event_set_number(e, FIELD_INITIATED, initiated);
	if (!initiated)
		event_set_text(e, FIELD_NETWORK_DIRECTION, BYTES("ingress"));
	if (!event_has(e, FIELD_ATTRIBUTION))
		event_set_process(e, NULL, ATTRIBUTION_NONE);
}

void convert_request(struct record *r, struct bytes target, struct bytes host, bool initiated)
{
	struct event *e = &r->event;
	struct bytes version = event_text(e, FIELD_HTTP_VERSION);

	convert_flow(r, ACTION_HTTP, BYTES("tcp"), initiated);
	event_set_text(e, FIELD_NETWORK_PROTOCOL, BYTES("http"));
	if (bytes_starts_nocase(version, BYTES("HTTP/")))
		event_set_text(e, FIELD_HTTP_VERSION, bytes_after(version, strlen("HTTP/")));
	if (target.len)
		event_set_url(e, target, host);
}

bool convert_request_line(struct record *r, struct bytes line, struct bytes host, bool initiated)
{
	struct bytes method = bytes_split(&line, ' ');
	size_t last = bytes_find_last(line, ' ');
	struct bytes version = bytes_after(line, last + 1);
	bool has_version = bytes_starts_nocase(version, BYTES("HTTP/"));

	if (!method.len || !ascii_is_letter(method.p[0]) || !line.len)
		return false;
	event_set_text(&r->event, FIELD_HTTP_METHOD, method);
	if (has_version)
		event_set_text(&r->event, FIELD_HTTP_VERSION, version);
	convert_request(r, has_version ? bytes_first(line, last) : line, host, initiated);
	return true;
}

static void swap(struct event *e, enum field a, enum field b)
{
	if (!event_has(e, a) || !event_has(e, b))
		return;
	union field_value first = e->values[a];
	e->values[a] = e->values[b];
	e->values[b] = first;
}

void convert_lookup(struct record *r, struct bytes transport)
{
	struct event *e = &r->event;
	struct text_list answers = event_list(e, FIELD_DNS_ANSWERS);
	struct address address;
	struct bytes name = event_text(e, FIELD_DNS_NAME);

	/* As on the wire: a name has no final dot, and the source of an answer is the client. */
	if (name.len > 1 && bytes_ends(name, BYTES(".")))
		event_set_text(e, FIELD_DNS_NAME, bytes_first(name, name.len - 1));
	if (event_number(e, FIELD_SOURCE_PORT) == DNS_PORT &&
	    event_number(e, FIELD_DESTINATION_PORT) > DNS_PORT) {
		swap(e, FIELD_SOURCE_IP, FIELD_DESTINATION_IP);
		swap(e, FIELD_SOURCE_PORT, FIELD_DESTINATION_PORT);
	}
	convert_flow(r, ACTION_DNS, transport, true);
	event_set_text(e, FIELD_NETWORK_PROTOCOL, BYTES("dns"));
	event_set_text(e, FIELD_DNS_TYPE,
	               answers.count || event_has(e, FIELD_DNS_RESPONSE_CODE) ? BYTES("answer")
	                                                                      : BYTES("query"));
	for (size_t i = 0; i < answers.count; i++)
		if (address_parse(answers.items[i], &address))
			event_parse_field(e, FIELD_DNS_RESOLVED_IP, answers.items[i]);
}
