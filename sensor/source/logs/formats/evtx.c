/*
 * Windows events as evtx_dump writes them, with the names that Sigma's rules use: the children of
 * System, EventData and UserData.* are fields, without spaces, and an attribute of an element is
 * ELEMENT_ATTRIBUTE, as in Provider_Name.
 */
#include "source/logs/formats/log_format.h"
#include "source/logs/formats/sysmon.h"

static bool recognise(const struct json_node *object)
{
	return json_member(json_member(object, BYTES("Event")), BYTES("System"));
}

static struct bytes without_spaces(struct record *r, struct bytes name)
{
	if (bytes_find(name, ' ') == name.len)
		return name;
	uint8_t *joined = arena_alloc(&r->event.arena, name.len);
	size_t len = 0;
	for (size_t i = 0; joined && i < name.len; i++)
		if (name.p[i] != ' ')
			joined[len++] = name.p[i];
	return bytes_make(joined, len);
}

static void add_attributes(struct record *r, struct bytes element,
                           const struct json_node *attributes)
{
	JSON_EACH(attribute, attributes)
		record_add_json(r, record_join(r, element, '_', attribute->key), attribute);
}

/* An element with attributes is {"#attributes": ..., "#text": ...}, or has a sibling
 * NAME_attributes. */
static void add_element(struct record *r, struct bytes name, const struct json_node *element)
{
	const struct bytes suffix = BYTES("_attributes");

	if (element->size == 1) {
		record_add_json(r, name, element);
		return;
	}
	if (bytes_ends(name, suffix)) {
		add_attributes(r, bytes_first(name, name.len - suffix.len), element);
		return;
	}
	JSON_EACH(child, element) {
		if (element->type == JSON_ARRAY || bytes_equal(child->key, BYTES("#text")))
			add_element(r, name, child);
		else if (bytes_equal(child->key, BYTES("#attributes")))
			add_attributes(r, name, child);
		else
			add_element(r, record_join(r, name, '.', child->key), child);
	}
}

static void add_children(struct record *r, const struct json_node *parent)
{
	JSON_EACH(child, parent)
		if (!bytes_equal(child->key, BYTES("#attributes")))
			add_element(r, child->key.p ? without_spaces(r, child->key) : parent->key,
			            child);
}

static void read_event(struct record *r, const struct json_node *object)
{
	const struct json_node *event = json_member(object, BYTES("Event"));
	const struct json_node *user_data = json_member(event, BYTES("UserData"));

	add_children(r, json_member(event, BYTES("System")));
	const struct native *time = event_native(&r->event, BYTES("TimeCreated_SystemTime"));
	if (time)
		record_set_time(r, time->value);
	add_children(r, json_member(event, BYTES("EventData")));
	JSON_EACH(wrapper, user_data)
		if (!bytes_ends(wrapper->key, BYTES("attributes")))
			add_children(r, wrapper);
	const struct json_node *message =
		json_member(json_member(event, BYTES("RenderingInfo")), BYTES("Message"));
	if (message)
		record_add_json(r, message->key, message);
	record_trim_numbers(r);
	sysmon_convert(r);
}

const struct log_format log_format_evtx = { .name = "evtx",
	                                    .recognise = recognise,
	                                    .read = read_event };
