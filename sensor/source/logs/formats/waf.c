/* AWS WAF's log of the requests that it saw. */
#include "source/logs/formats/convert.h"
#include "source/logs/formats/log_format.h"

static bool recognise(const struct json_node *object)
{
	return json_member(object, BYTES("webaclId")) && json_member(object, BYTES("httpRequest"));
}

/* Headers become httpRequest.headers.NAME, so that each is redacted by its name. Returns the host.
 */
static struct bytes add_headers(struct record *r, const struct json_node *headers)
{
	struct bytes host = BYTES("");

	JSON_EACH(header, headers) {
		const struct json_node *name = json_member(header, BYTES("name")),
				       *value = json_member(header, BYTES("value"));

		if (!name || !value)
			continue;
		record_add_json(r, record_join(r, BYTES("httpRequest.headers"), '.', name->text),
		                value);
		if (bytes_equal_nocase(name->text, BYTES("host")))
			host = value->text;
		else if (bytes_equal_nocase(name->text, BYTES("user-agent")))
			event_set_text(&r->event, FIELD_HTTP_USER_AGENT, value->text);
		else if (bytes_equal_nocase(name->text, BYTES("referer")))
			event_set_text(&r->event, FIELD_HTTP_REFERRER, value->text);
		else if (bytes_equal_nocase(name->text, BYTES("cookie")))
			event_set_text(&r->event, FIELD_HTTP_COOKIE, value->text);
	}
	return host;
}

static void read_object(struct record *r, const struct json_node *object)
{
	static const struct conversion table[] = {
		CONVERT("httpRequest.clientIp", SOURCE_IP),
		CONVERT("httpRequest.httpMethod", HTTP_METHOD),
		CONVERT("httpRequest.httpVersion", HTTP_VERSION),
		CONVERT("responseCodeSent", HTTP_STATUS),
	};
	const struct json_node *request = json_member(object, BYTES("httpRequest"));
	const struct json_node *headers = json_member(request, BYTES("headers"));

	JSON_EACH(member, object)
		if (member != request)
			record_add_json(r, member->key, member);
	JSON_EACH(member, request)
		if (member != headers)
			record_add_json(r, record_join(r, request->key, '.', member->key), member);
	struct bytes host = add_headers(r, headers);
	const struct bytes parts[] = { convert_value(r, BYTES("httpRequest.uri")), BYTES("?"),
		                       convert_value(r, BYTES("httpRequest.args")) };
	record_set_time(r, convert_value(r, BYTES("timestamp")));
	convert_fields(r, table, COUNT_OF(table));
	convert_request(r, arena_join(&r->event.arena, parts, parts[2].len ? 3 : 1), host, false);
}

const struct log_format log_format_waf = { .name = "aws-waf",
	                                   .recognise = recognise,
	                                   .read = read_object };
