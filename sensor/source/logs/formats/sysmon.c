#include "source/logs/formats/sysmon.h"

#include "source/logs/formats/convert.h"

#define GUID_LENGTH (PROCESS_GUID_SIZE - 1)

enum {
	PROCESS_CREATE = 1,
	NETWORK_CONNECT = 3,
	DNS_QUERY = 22
};

static void take_fields(struct record *r, const struct conversion *table, size_t count)
{
	convert_fields(r, table, count);
	for (const struct conversion *c = table; c < table + count; c++) {
		if (field_def(c->field)->type != TYPE_TEXT)
			continue;
		struct bytes text = event_text(&r->event, c->field);
		if (bytes_equal(text, BYTES("-")) || bytes_equal(text, BYTES("<unknown process>")))
			event_unset(&r->event, c->field);
	}
}

/* Exporters differ in braces and case. All zeroes stands for a process that Sysmon missed. */
static void take_guid(struct record *r, struct bytes name, enum field field)
{
	struct bytes text = convert_value(r, name);
	bool known = false;

	if (bytes_starts(text, BYTES("{")) && bytes_ends(text, BYTES("}")))
		text = bytes_first(bytes_after(text, 1), text.len - 2);
	uint8_t *guid = text.len == GUID_LENGTH ? arena_alloc(&r->event.arena, text.len) : NULL;
	for (size_t i = 0; guid && i < text.len; i++) {
		guid[i] = ascii_lower(text.p[i]);
		known |= guid[i] != '0' && guid[i] != '-';
	}
	if (known)
		event_set_text(&r->event, field, bytes_make(guid, text.len));
}

static void take_process(struct record *r)
{
	static const struct conversion process[] = {
		CONVERT("ProcessId", PROCESS_PID),
		CONVERT("Image", PROCESS_EXECUTABLE),
		CONVERT("User", USER_NAME),
		CONVERT("CommandLine", PROCESS_COMMAND_LINE),
		CONVERT("CurrentDirectory", PROCESS_DIRECTORY),
		CONVERT("ParentProcessId", PARENT_PID),
		CONVERT("ParentImage", PARENT_EXECUTABLE),
		CONVERT("ParentCommandLine", PARENT_COMMAND_LINE),
		CONVERT("ParentUser", PARENT_USER),
	};
	struct event *e = &r->event;

	take_fields(r, process, COUNT_OF(process));
	take_guid(r, BYTES("ProcessGuid"), FIELD_PROCESS_GUID);
	take_guid(r, BYTES("ParentProcessGuid"), FIELD_PARENT_GUID);
	struct bytes image = event_text(e, FIELD_PROCESS_EXECUTABLE);
	size_t last = bytes_find_last(image, bytes_starts(image, BYTES("/")) ? '/' : '\\');
	event_set_text(e, FIELD_PROCESS_NAME, bytes_after(image, last < image.len ? last + 1 : 0));
	event_set_text(e, FIELD_ATTRIBUTION, bytes_of(attribution_name(ATTRIBUTION_LOG)));
}

static void take_connection(struct record *r)
{
	static const struct conversion flow[] = {
		CONVERT("SourceIp", SOURCE_IP),
		CONVERT("SourcePort", SOURCE_PORT),
		CONVERT("DestinationIp", DESTINATION_IP),
		CONVERT("DestinationPort", DESTINATION_PORT),
		CONVERT("DestinationHostname", DESTINATION_DOMAIN),
	};
	bool inbound = bytes_equal_nocase(convert_value(r, BYTES("Initiated")), BYTES("false"));

	take_fields(r, flow, COUNT_OF(flow));
	convert_flow(r, ACTION_CONNECTION, convert_value(r, BYTES("Protocol")), !inbound);
}

/* QueryResults is as "type:  5 alias.example;::ffff:192.0.2.1;". */
static void take_answers(struct event *e, struct bytes results)
{
	while (results.len) {
		struct bytes answer = bytes_trim(bytes_split(&results, ';'));

		if (bytes_starts(answer, BYTES("type:"))) {
			answer = bytes_trim(bytes_after(answer, strlen("type:")));
			bytes_split(&answer, ' ');
		} else if (bytes_starts(answer, BYTES("::ffff:")) &&
		           bytes_find(answer, '.') < answer.len) {
			answer = bytes_after(answer, strlen("::ffff:"));
		}
		if (answer.len && !bytes_equal(answer, BYTES("-")))
			event_parse_field(e, FIELD_DNS_ANSWERS, answer);
	}
}

static void take_lookup(struct record *r)
{
	static const struct conversion name[] = { CONVERT("QueryName", DNS_NAME) };
	/* Windows' error codes: DNS_ERROR_RCODE_*, and DNS_INFO_NO_RECORDS. */
	static const char *const codes[][2] = { { "0", "NOERROR" },
		                                { "9002", "SERVFAIL" },
		                                { "9003", "NXDOMAIN" },
		                                { "9005", "REFUSED" },
		                                { "9501", "NOERROR" } };
	struct bytes status = convert_value(r, BYTES("QueryStatus"));
	struct event *e = &r->event;

	take_fields(r, name, COUNT_OF(name));
	for (size_t i = 0; i < COUNT_OF(codes); i++)
		if (bytes_equal(status, bytes_of(codes[i][0])))
			event_set_text(e, FIELD_DNS_RESPONSE_CODE, bytes_of(codes[i][1]));
	for (size_t i = 0; i < e->native_count; i++)
		if (bytes_equal(e->natives[i].name, BYTES("QueryResults")))
			take_answers(e, e->natives[i].value);
	convert_lookup(r, bytes_make(NULL, 0));
}

void sysmon_convert(struct record *r)
{
	uint64_t id;

	if (!bytes_ends(convert_value(r, BYTES("Channel")), BYTES(SYSMON_CHANNEL_END)) ||
	    !bytes_to_number(convert_value(r, BYTES("EventID")), UINT16_MAX, &id))
		return;
	/* When it happened; the record may have been written seconds later. */
	record_set_time(r, convert_value(r, BYTES("UtcTime")));
	if (id != PROCESS_CREATE && id != NETWORK_CONNECT && id != DNS_QUERY)
		return;
	take_process(r);
	if (id == NETWORK_CONNECT)
		take_connection(r);
	else if (id == DNS_QUERY)
		take_lookup(r);
	else
		r->event.action = ACTION_PROCESS;
}
