/* Suricata's EVE. Its alert and fileinfo records repeat a request, so only event_type decides. */
#include "source/logs/formats/convert.h"
#include "source/logs/formats/log_format.h"

static bool recognise(const struct json_node *object)
{
	return json_member(object, BYTES("event_type")) &&
	       json_member(object, BYTES("timestamp")) &&
	       (json_member(object, BYTES("dest_ip")) || json_member(object, BYTES("stats")));
}

static void make_request(struct record *r)
{
	static const struct conversion table[] = {
		CONVERT("http.http_method", HTTP_METHOD),
		CONVERT("http.protocol", HTTP_VERSION),
		CONVERT("http.http_user_agent", HTTP_USER_AGENT),
		CONVERT("http.http_refer", HTTP_REFERRER),
		CONVERT("http.status", HTTP_STATUS),
		CONVERT("http.length", HTTP_RESPONSE_BYTES),
	};

	convert_fields(r, table, COUNT_OF(table));
	convert_request(r, convert_value(r, BYTES("http.url")),
	                convert_value(r, BYTES("http.hostname")), true);
	event_parse_field(&r->event, FIELD_URL_PORT, convert_value(r, BYTES("http.http_port")));
}

/* Versions 2 and 3 of its DNS records. Question and answer have one each, as on the wire. */
static void make_lookup(struct record *r, struct bytes transport)
{
	static const struct conversion table[] = {
		CONVERT("dns.rrname", DNS_NAME),
		CONVERT("dns.queries.rrname", DNS_NAME),
		CONVERT("dns.rrtype", DNS_RECORD_TYPE),
		CONVERT("dns.queries.rrtype", DNS_RECORD_TYPE),
		CONVERT("dns.id", DNS_ID),
	};
	static const struct conversion answer[] = {
		CONVERT("dns.rcode", DNS_RESPONSE_CODE),
		CONVERT("dns.answers.rdata", DNS_ANSWERS),
		CONVERT("dns.rdata", DNS_ANSWERS),
	};
	struct bytes type = convert_value(r, BYTES("dns.type"));
	bool answered = bytes_equal(type, BYTES("answer")) || bytes_equal(type, BYTES("response"));

	convert_fields(r, table, COUNT_OF(table));
	if (answered)
		convert_fields(r, answer, COUNT_OF(answer));
	convert_lookup(r, transport);
	r->event.stage = answered ? STAGE_RESPONSE : STAGE_REQUEST;
}

static void read_object(struct record *r, const struct json_node *object)
{
	static const struct conversion flow[] = {
		CONVERT("src_ip", SOURCE_IP),
		CONVERT("src_port", SOURCE_PORT),
		CONVERT("dest_ip", DESTINATION_IP),
		CONVERT("dest_port", DESTINATION_PORT),
	};

	record_add_members(r, object);
	struct bytes type = convert_value(r, BYTES("event_type")),
		     transport = convert_value(r, BYTES("proto"));
	struct bytes protocol = convert_value(r, BYTES("app_proto"));
	record_set_time(r, convert_value(r, BYTES("timestamp")));
	convert_fields(r, flow, COUNT_OF(flow));
	if (bytes_equal(type, BYTES("http"))) {
		make_request(r);
	} else if (bytes_equal(type, BYTES("dns"))) {
		make_lookup(r, transport);
	} else if (bytes_equal(type, BYTES("tls")) || bytes_equal(type, BYTES("quic"))) {
		event_set_text(
			&r->event, FIELD_TLS_SERVER_NAME,
			convert_value(r, type.p[0] == 't' ? BYTES("tls.sni") : BYTES("quic.sni")));
		convert_flow(r, ACTION_TLS, transport, true);
	} else if (bytes_equal(type, BYTES("flow"))) {
		/* It is written when the flow has ended. */
		record_set_time(r, convert_value(r, BYTES("flow.start")));
		if (!bytes_equal(protocol, BYTES("failed")))
			event_set_text(&r->event, FIELD_NETWORK_PROTOCOL, protocol);
		convert_flow(r, ACTION_CONNECTION, transport, true);
	}
	r->blind = r->event.action == ACTION_LOG ? NULL : BLIND_NO_PROCESS;
}

const struct log_format log_format_eve = { .name = "suricata",
	                                   .recognise = recognise,
	                                   .read = read_object };
