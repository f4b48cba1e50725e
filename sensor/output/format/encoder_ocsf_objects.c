#include "output/format/encoder_ocsf_objects.h"

#include "base/timestamp.h"
#include "output/format/encoder.h"

#define REGULAR_FILE 1
#define INBOUND 1
#define OUTBOUND 2
#define MAX_KEY 64

void ocsf_key(struct ocsf_writer *w, const char *key)
{
	json_key(w->json, bytes_of(key));
}

void ocsf_begin(struct ocsf_writer *w, const char *key)
{
	ocsf_key(w, key);
	json_begin_object(w->json);
}

static void put_bytes(struct ocsf_writer *w, const char *key, struct bytes text)
{
	ocsf_key(w, key);
	json_string(w->json, text);
}

void ocsf_text(struct ocsf_writer *w, const char *key, const char *text)
{
	if (text && *text)
		put_bytes(w, key, bytes_of(text));
}

void ocsf_number(struct ocsf_writer *w, const char *key, int64_t number)
{
	ocsf_key(w, key);
	json_number(w->json, number);
}

void ocsf_time(struct ocsf_writer *w, const char *key, int64_t time)
{
	ocsf_number(w, key, time / MILLISECOND);
}

static void ocsf_field(struct ocsf_writer *w, const char *key, enum field field)
{
	if (!event_has(w->event, field))
		return;
	w->taken[field] = true;
	if (field_def(field)->type == TYPE_TIME) {
		ocsf_time(w, key, event_number(w->event, field));
		return;
	}
	ocsf_key(w, key);
	encoder_json_field(w->json, w->event, field);
}

static bool has_either(const struct event *e, enum field one, enum field other)
{
	return event_has(e, one) || event_has(e, other);
}

/* A log may give any number for a port. */
static void put_port(struct ocsf_writer *w, enum field field)
{
	if ((uint64_t)event_number(w->event, field) <= UINT16_MAX)
		ocsf_field(w, "port", field);
}

bool ocsf_has_process(const struct event *e)
{
	return has_either(e, FIELD_PROCESS_PID, FIELD_PROCESS_GUID);
}

static bool has_parent(const struct event *e)
{
	return has_either(e, FIELD_PARENT_PID, FIELD_PARENT_GUID);
}

static bool has_destination(const struct event *e)
{
	return has_either(e, FIELD_DESTINATION_IP, FIELD_DESTINATION_DOMAIN);
}

bool ocsf_has_endpoint(const struct event *e)
{
	return event_has(e, FIELD_SOURCE_IP) || has_destination(e);
}

static bool has_url(const struct event *e)
{
	return has_either(e, FIELD_URL_FULL, FIELD_URL_PATH);
}

bool ocsf_has_request(const struct event *e)
{
	return has_url(e) || ocsf_method_id(e);
}

int ocsf_method_id(const struct event *e)
{
	static const char *const methods[] = { "CONNECT", "DELETE", "GET",   "HEAD", "OPTIONS",
		                               "POST",    "PUT",    "TRACE", "PATCH" };

	for (size_t i = 0; i < COUNT_OF(methods); i++)
		if (event_text_is(e, FIELD_HTTP_METHOD, methods[i]))
			return (int)i + 1;
	return OCSF_UNKNOWN;
}

static void put_executable(struct ocsf_writer *w, enum field field)
{
	if (!event_has(w->event, field))
		return;
	struct bytes name = bytes_basename(event_text(w->event, field));
	size_t backslash = bytes_find_last(name, '\\'); /* a Windows log's path */

	ocsf_begin(w, "file");
	put_bytes(w, "name", bytes_after(name, backslash < name.len ? backslash + 1 : 0));
	ocsf_field(w, "path", field);
	ocsf_number(w, "type_id", REGULAR_FILE);
	json_end_object(w->json);
}

static void put_parent(struct ocsf_writer *w, const char *key)
{
	if (!has_parent(w->event))
		return;
	ocsf_begin(w, key);
	ocsf_field(w, "pid", FIELD_PARENT_PID);
	ocsf_field(w, "uid", FIELD_PARENT_GUID);
	ocsf_field(w, "cmd_line", FIELD_PARENT_COMMAND_LINE);
	put_executable(w, FIELD_PARENT_EXECUTABLE);
	if (event_has(w->event, FIELD_PARENT_USER)) {
		ocsf_begin(w, "user");
		ocsf_field(w, "name", FIELD_PARENT_USER);
		json_end_object(w->json);
	}
	json_end_object(w->json);
}

void ocsf_process(struct ocsf_writer *w)
{
	if (!ocsf_has_process(w->event))
		return;
	ocsf_begin(w, "process");
	ocsf_field(w, "pid", FIELD_PROCESS_PID);
	ocsf_field(w, "uid", FIELD_PROCESS_GUID);
	ocsf_field(w, "name", FIELD_PROCESS_NAME);
	ocsf_field(w, "cmd_line", FIELD_PROCESS_COMMAND_LINE);
	ocsf_field(w, "created_time", FIELD_PROCESS_START);
	ocsf_field(w, "working_directory", FIELD_PROCESS_DIRECTORY);
	put_executable(w, FIELD_PROCESS_EXECUTABLE);
	if (has_either(w->event, FIELD_USER_ID, FIELD_USER_NAME)) {
		ocsf_begin(w, "user");
		ocsf_field(w, "uid", FIELD_USER_ID);
		ocsf_field(w, "name", FIELD_USER_NAME);
		json_end_object(w->json);
	}
	put_parent(w, "parent_process");
	json_end_object(w->json);
}

void ocsf_actor(struct ocsf_writer *w)
{
	if (!ocsf_has_process(w->event))
		return;
	ocsf_begin(w, "actor");
	ocsf_process(w);
	json_end_object(w->json);
}

void ocsf_launcher(struct ocsf_writer *w)
{
	if (!has_parent(w->event)) {
		ocsf_actor(w);
		return;
	}
	ocsf_begin(w, "actor");
	put_parent(w, "process");
	json_end_object(w->json);
}

void ocsf_container(struct ocsf_writer *w)
{
	if (!event_has(w->event, FIELD_CONTAINER_ID))
		return;
	ocsf_begin(w, "container");
	ocsf_field(w, "uid", FIELD_CONTAINER_ID);
	ocsf_field(w, "name", FIELD_CONTAINER_NAME);
	ocsf_field(w, "orchestrator", FIELD_POD_TYPE);
	if (event_has(w->event, FIELD_CONTAINER_IMAGE)) {
		/* The schema demands a uid, and the name is what identifies an image here. */
		ocsf_begin(w, "image");
		ocsf_field(w, "name", FIELD_CONTAINER_IMAGE);
		ocsf_field(w, "uid", FIELD_CONTAINER_IMAGE);
		json_end_object(w->json);
	}
	json_end_object(w->json);
}

/* The number that stands for a field's text. The field is taken only if it has one. */
static int choose(struct ocsf_writer *w, enum field field, const char *one, int one_id,
                  const char *other, int other_id)
{
	int id = event_text_is(w->event, field, one)     ? one_id
	         : event_text_is(w->event, field, other) ? other_id
	                                                 : OCSF_UNKNOWN;

	w->taken[field] = id != OCSF_UNKNOWN;
	return id;
}

static void put_connection(struct ocsf_writer *w)
{
	int version = choose(w, FIELD_NETWORK_TYPE, "ipv4", 4, "ipv6", 6);
	int protocol =
		choose(w, FIELD_NETWORK_TRANSPORT, "tcp", TRANSPORT_TCP, "udp", TRANSPORT_UDP);

	ocsf_begin(w, "connection_info");
	ocsf_number(w, "direction_id",
	            choose(w, FIELD_NETWORK_DIRECTION, "ingress", INBOUND, "egress", OUTBOUND));
	ocsf_field(w, "protocol_name", FIELD_NETWORK_TRANSPORT);
	if (protocol)
		ocsf_number(w, "protocol_num", protocol);
	if (version)
		ocsf_number(w, "protocol_ver_id", version);
	ocsf_field(w, "community_uid", FIELD_NETWORK_COMMUNITY_ID);
	json_end_object(w->json);
}

void ocsf_flow(struct ocsf_writer *w)
{
	if (event_has(w->event, FIELD_SOURCE_IP)) {
		ocsf_begin(w, "src_endpoint");
		ocsf_field(w, "ip", FIELD_SOURCE_IP);
		put_port(w, FIELD_SOURCE_PORT);
		json_end_object(w->json);
	}
	if (has_destination(w->event)) {
		ocsf_begin(w, "dst_endpoint");
		ocsf_field(w, "ip", FIELD_DESTINATION_IP);
		put_port(w, FIELD_DESTINATION_PORT);
		ocsf_field(w, "hostname", FIELD_DESTINATION_DOMAIN);
		json_end_object(w->json);
	}
	if (ocsf_has_endpoint(w->event))
		put_connection(w);
}

static void put_request(struct ocsf_writer *w)
{
	ocsf_begin(w, "http_request");
	if (ocsf_method_id(w->event))
		ocsf_field(w, "http_method", FIELD_HTTP_METHOD);
	ocsf_field(w, "version", FIELD_HTTP_VERSION);
	ocsf_field(w, "user_agent", FIELD_HTTP_USER_AGENT);
	ocsf_field(w, "referrer", FIELD_HTTP_REFERRER);
	ocsf_field(w, "body_length", FIELD_HTTP_REQUEST_BYTES);
	if (has_url(w->event)) {
		ocsf_begin(w, "url");
		ocsf_field(w, "url_string", FIELD_URL_FULL);
		ocsf_field(w, "hostname", FIELD_URL_DOMAIN);
		put_port(w, FIELD_URL_PORT);
		ocsf_field(w, "path", FIELD_URL_PATH);
		ocsf_field(w, "query_string", FIELD_URL_QUERY);
		json_end_object(w->json);
	}
	json_end_object(w->json);
}

void ocsf_http(struct ocsf_writer *w)
{
	if (ocsf_has_request(w->event))
		put_request(w);
	if (!event_has(w->event, FIELD_HTTP_STATUS))
		return;
	ocsf_begin(w, "http_response");
	ocsf_field(w, "code", FIELD_HTTP_STATUS);
	ocsf_field(w, "body_length", FIELD_HTTP_RESPONSE_BYTES);
	json_end_object(w->json);
}

void ocsf_query(struct ocsf_writer *w)
{
	uint64_t id;

	if (!event_has(w->event, FIELD_DNS_NAME))
		return;
	ocsf_begin(w, "query");
	ocsf_field(w, "hostname", FIELD_DNS_NAME);
	ocsf_field(w, "type", FIELD_DNS_RECORD_TYPE);
	if (bytes_to_number(event_text(w->event, FIELD_DNS_ID), UINT16_MAX, &id)) {
		ocsf_number(w, "packet_uid", (int64_t)id);
		w->taken[FIELD_DNS_ID] = true;
	}
	json_end_object(w->json);
}

static void put_response_code(struct ocsf_writer *w)
{
	/* By number (RFC 6895, 2.3). */
	static const struct {
		const char *name, *caption;
	} codes[] = {
		{ "NOERROR", "NoError" },   { "FORMERR", "FormError" }, { "SERVFAIL", "ServError" },
		{ "NXDOMAIN", "NXDomain" }, { "NOTIMP", "NotImp" },     { "REFUSED", "Refused" },
	};

	for (size_t i = 0; i < COUNT_OF(codes); i++) {
		if (event_text_is(w->event, FIELD_DNS_RESPONSE_CODE, codes[i].name)) {
			ocsf_number(w, "rcode_id", (int64_t)i);
			ocsf_text(w, "rcode", codes[i].caption);
			w->taken[FIELD_DNS_RESPONSE_CODE] = true;
			return;
		}
	}
	ocsf_number(w, "rcode_id", OCSF_OTHER);
	ocsf_field(w, "rcode", FIELD_DNS_RESPONSE_CODE);
}

void ocsf_answers(struct ocsf_writer *w)
{
	struct text_list answers = event_list(w->event, FIELD_DNS_ANSWERS);

	if (event_has(w->event, FIELD_DNS_RESPONSE_CODE))
		put_response_code(w);
	if (!answers.count)
		return;
	w->taken[FIELD_DNS_ANSWERS] = true;
	ocsf_key(w, "answers");
	json_begin_array(w->json);
	for (size_t i = 0; i < answers.count; i++) {
		json_begin_object(w->json);
		put_bytes(w, "rdata", answers.items[i]);
		json_end_object(w->json);
	}
	json_end_array(w->json);
}

/* Writes a field that has no OCSF member. Its key has no dots, which databases read as nesting. */
static void put_untaken(struct ocsf_writer *w, enum field field)
{
	struct bytes path = bytes_first(encoder_field_path(field), MAX_KEY);
	char key[MAX_KEY + 1] = "";

	for (size_t i = 0; i < path.len; i++)
		key[i] = (char)(path.p[i] == '.' ? '_' : path.p[i]);
	if (path.len)
		ocsf_field(w, key, field);
}

void ocsf_rest(struct ocsf_writer *w)
{
	const struct event *e = w->event;

	ocsf_text(w, "action", event_action_name(e->action));
	EVENT_EACH_FIELD(f, e)
		if (!w->taken[f])
			put_untaken(w, f);
	ocsf_text(w, "input", e->origin.path);
	if (e->origin.record)
		ocsf_number(w, "record", (int64_t)e->origin.record);
	ocsf_text(w, "format", e->format);
	if (!e->time) {
		ocsf_key(w, "time_missing");
		json_bool(w->json, true);
	}
	if (e->native_count) {
		ocsf_key(w, "fields");
		encoder_json_natives(w->json, e);
	}
}
