/* Strayflow's own ECS output, read by the paths of event/fields.def. */
#include "source/logs/formats/strayflow.h"
#include "source/logs/formats/log_format.h"

/* The fields that enrichment derives again, with the knowledge tables now loaded. */
static const char *const derived[] = { "strayflow.target.", "strayflow.service.",
	                               "strayflow.metadata.", "strayflow.encoded." };

static const struct json_node *node_at(const struct json_node *node, const char *path)
{
	for (struct bytes rest = bytes_of(path); node && rest.len;)
		node = json_member(node, bytes_split(&rest, '.'));
	return node;
}

/* With a NULL `p` if there is no such value. */
static struct bytes text_at(const struct json_node *object, const char *path)
{
	const struct json_node *node = node_at(object, path);

	return node && node->type != JSON_NULL && node->type < JSON_ARRAY ? node->text
	                                                                  : bytes_make(NULL, 0);
}

bool strayflow_format_recognise(const struct json_node *object)
{
	return bytes_equal(text_at(object, "event.module"), BYTES(STRAYFLOW_FORMAT_NAME));
}

/* A redirect and an inferred service are known only from a response, which no document holds. */
static bool is_derived(enum field f)
{
	if (f == FIELD_REDIRECTED_BY || f == FIELD_SERVICE_EXPECTED)
		return false;
	for (size_t i = 0; i < COUNT_OF(derived); i++)
		if (bytes_starts(bytes_of(field_def(f)->ecs), bytes_of(derived[i])))
			return true;
	return false;
}

static void read_field(struct record *r, enum field f, const struct json_node *object)
{
	const char *path = field_def(f)->ecs;
	const struct json_node *node = node_at(object, path);

	if (!node || node->type == JSON_NULL)
		return;
	if (node->type != JSON_ARRAY) {
		r->dropped += !event_parse_field(&r->event, f, text_at(object, path));
		return;
	}
	JSON_EACH(item, node)
		r->dropped += !event_parse_field(&r->event, f, text_at(item, ""));
}

static void note_family(struct event *e, enum field ip, enum field is_ipv6)
{
	if (event_has(e, ip))
		event_set_number(e, is_ipv6, !address_is_v4(event_address(e, ip)));
}

/* Rules see some fields that are never written. These follow from those that are. */
static void add_unwritten(struct event *e)
{
	struct bytes file = bytes_basename(event_text(e, FIELD_URL_PATH));
	size_t dot = bytes_find_last(file, '.');

	note_family(e, FIELD_SOURCE_IP, FIELD_SOURCE_IS_IPV6);
	note_family(e, FIELD_DESTINATION_IP, FIELD_DESTINATION_IS_IPV6);
	if (e->action != ACTION_PROCESS && e->action != ACTION_LOG)
		event_set_number(e, FIELD_INITIATED,
		                 !event_text_is(e, FIELD_NETWORK_DIRECTION, "ingress"));
	if (dot < file.len)
		event_set_text(e, FIELD_URL_EXTENSION, bytes_after(file, dot + 1));
	if (event_has(e, FIELD_LEAK_BYTES))
		event_set_number(e, FIELD_CARRIES_LEAK,
		                 event_text_is(e, FIELD_LEAK_PLACE, "name")
		                         ? LEAK_ANYWHERE
		                         : LEAK_ANYWHERE & ~LEAK_IN_NAME);
}

/*
 * Rules leave a connection that starts with a request to that request, which has a document of
 * its own. All that is left of it here is where it led a proxy.
 */
static void add_first_request(struct event *e, const struct json_node *object)
{
	const struct bytes tunnel[] = { BYTES("CONNECT "),
		                        text_at(object, field_def(FIELD_TARGET)->ecs) };

	if (e->action != ACTION_CONNECTION || event_has(e, FIELD_FIRST_REQUEST))
		return;
	if (node_at(object, field_def(FIELD_TARGET_PROXIED)->ecs))
		event_set_text(e, FIELD_FIRST_REQUEST,
		               arena_join(&e->arena, tunnel, COUNT_OF(tunnel)));
	else if (event_text_is(e, FIELD_NETWORK_PROTOCOL, "http"))
		event_set_text(e, FIELD_FIRST_REQUEST, BYTES(""));
}

/* An event read back goes to the same rules as when it was first seen. */
static void restore_source(struct record *r, const struct json_node *object,
                           log_format_find_fn *find)
{
	struct event *e = &r->event;
	struct bytes name = text_at(object, "strayflow.format");
	const char *text = name.len ? arena_text(&e->arena, name) : NULL;
	const struct log_format *format = text ? find(text) : NULL;

	if (format)
		e->format = format->name;
	if (name.len || e->action == ACTION_LOG)
		return;
	e->format = NULL;
	if (e->action == ACTION_DNS)
		e->stage =
			event_text_is(e, FIELD_DNS_TYPE, "answer") ? STAGE_RESPONSE : STAGE_REQUEST;
}

static void read_event(struct record *r, const struct json_node *object, log_format_find_fn *find)
{
	struct event *e = &r->event;

	event_action_parse(text_at(object, "event.action"), &e->action);
	for (enum field f = 0; f < FIELD_COUNT; f++)
		if (*field_def(f)->ecs && !is_derived(f))
			read_field(r, f, object);
	record_add_members(r, node_at(object, "strayflow.fields"));
	add_unwritten(e);
	add_first_request(e, object);
	restore_source(r, object, find);
}

/*
 * An alert repeats an event, as a request's response does. In that form, and with only native
 * fields, it is not enriched, counted or written as an event, and feeds no log source.
 */
static void read_alert(struct record *r, const struct json_node *object)
{
	r->event.action = ACTION_HTTP;
	r->event.stage = STAGE_RESPONSE;
	record_add_members(r, object);
}

void strayflow_format_read(struct record *r, const struct json_node *object,
                           log_format_find_fn *find)
{
	if (bytes_equal(text_at(object, "event.kind"), BYTES("alert")))
		read_alert(r, object);
	else
		read_event(r, object, find);
	if (!node_at(object, "strayflow.time_missing"))
		record_set_time(r, text_at(object, "@timestamp"));
}

bool log_format_unpack_alert(const struct event *record, struct event *out)
{
	if (!bytes_equal(bytes_of(record->format), BYTES(STRAYFLOW_FORMAT_NAME)) ||
	    record->stage != STAGE_RESPONSE)
		return false;
	const struct native *n = event_native(record, BYTES("event.action"));

	event_begin(out, ACTION_LOG, record->time, record->origin);
	if (n)
		event_action_parse(n->value, &out->action);
	for (enum field f = 0; f < FIELD_COUNT; f++)
		if (*field_def(f)->ecs && (n = event_native(record, bytes_of(field_def(f)->ecs))))
			event_parse_field(out, f, n->value);
	add_unwritten(out);
	return true;
}
