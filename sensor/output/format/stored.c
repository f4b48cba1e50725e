/* Reads an ECS document back into an event and an alert. */
#include "output/format/stored.h"

#include <stdlib.h>

#include "base/json_write.h"
#include "base/text.h"
#include "base/timestamp.h"

void stored_read(struct stored *s, struct bytes text)
{
	const struct json_node *root = NULL;
	int err = json_parse(&s->parser, text, &root);
	bool whole = !err && !bytes_trim(bytes_after(text, s->parser.length)).len;

	s->text = text;
	s->root = whole && root->type == JSON_OBJECT ? root : NULL;
	s->failed = err == -ENOMEM;
}

void stored_free(struct stored *s)
{
	json_parser_free(&s->parser);
	event_free(&s->event);
	for (size_t i = 0; i < ALERT_MAX_EVIDENCE; i++)
		event_free(&s->evidence[i]);
}

/* A log's own field may have dots in its name. */
const struct json_node *stored_node(const struct json_node *object, struct bytes path)
{
	while (object && path.len) {
		struct bytes whole = path;
		const struct json_node *next = json_member(object, bytes_split(&path, '.'));

		if (!next)
			return path.len ? json_member(object, whole) : NULL;
		object = next;
	}
	return object;
}

struct bytes stored_text(const struct json_node *object, const char *path)
{
	const struct json_node *node = stored_node(object, bytes_of(path));

	return node && node->type != JSON_NULL && node->type < JSON_ARRAY ? node->text
	                                                                  : bytes_make(NULL, 0);
}

static struct bytes either(const struct json_node *object, const char *ecs, const char *ocsf)
{
	struct bytes text = stored_text(object, ecs);

	return text.p ? text : stored_text(object, ocsf);
}

struct bytes stored_id(const struct stored *s)
{
	return either(s->root, "event.id", "metadata.uid");
}

struct bytes stored_host(const struct stored *s)
{
	return either(s->root, "host.name", "device.hostname");
}

static int64_t time_of(struct bytes text)
{
	int64_t time = 0;

	return text.len && timestamp_parse(text, &time) == TIMESTAMP_READ ? time : 0;
}

int64_t stored_time(const struct stored *s)
{
	return time_of(either(s->root, "@timestamp", "time"));
}

static uint64_t number_at(const struct json_node *object, const char *path, uint64_t otherwise)
{
	uint64_t number;

	return bytes_to_number(stored_text(object, path), INT64_MAX, &number) ? number : otherwise;
}

/* Room for every node below one. */
static void *room_for(struct stored *s, const struct json_node *node, size_t size)
{
	void *items = node ? arena_array(&s->event.arena, node->size, size) : NULL;

	s->failed |= node && !items;
	return items;
}

/* NULL if absent. A NUL would end the string, so it is spelt out. */
static const char *string_at(struct stored *s, const struct json_node *object, const char *path)
{
	struct bytes text = stored_text(object, path);
	struct buffer spelt = { 0 };

	if (!text.p)
		return NULL;
	if (bytes_find(text, 0) < text.len)
		text_add_printable(&spelt, text);
	const char *copy = arena_text(&s->event.arena, spelt.len ? buffer_bytes(&spelt) : text);

	s->failed |= !copy || spelt.failed;
	buffer_free(&spelt);
	return copy;
}

static const char *const *strings_at(struct stored *s, const char *path, size_t *count)
{
	const struct json_node *list = stored_node(s->root, bytes_of(path));
	const char **items = room_for(s, list, sizeof(*items));

	JSON_EACH(item, list)
		if (items && (items[*count] = string_at(s, item, "")))
			++*count;
	return items;
}

static const struct alert_value *values_at(struct stored *s, const struct json_node *list,
                                           size_t *count)
{
	struct alert_value *values = room_for(s, list, sizeof(*values));

	JSON_EACH(item, list) {
		struct bytes name = stored_text(item, "field"), value = stored_text(item, "value");

		if (values && value.p)
			values[(*count)++] =
				(struct alert_value){ name, value, field_privacy_named(name) };
	}
	return values;
}

static void read_natives(struct stored *s, struct event *e, const struct json_node *object)
{
	static const enum native_type types[] = { [JSON_NULL] = NATIVE_NULL,
		                                  [JSON_BOOL] = NATIVE_BOOL,
		                                  [JSON_NUMBER] = NATIVE_NUMBER,
		                                  [JSON_STRING] = NATIVE_TEXT };
	struct native *natives = room_for(s, object, sizeof(*natives));

	if (!natives || object->type != JSON_OBJECT)
		return;
	e->natives = natives;
	JSON_EACH(member, object)
		for (const struct json_node *n = member; n < member + member->size; n++)
			if (n->type < JSON_ARRAY)
				natives[e->native_count++] =
					(struct native){ member->key, n->text, types[n->type] };
}

static void read_event(struct stored *s, struct event *e, const struct json_node *object)
{
	event_begin(e, ACTION_LOG, time_of(stored_text(object, "@timestamp")),
	            (struct origin){ .record = number_at(object, "strayflow.record", 0) });
	event_action_parse(stored_text(object, "event.action"), &e->action);
	e->origin.path = string_at(s, object, "log.file.path");
	e->format = string_at(s, object, "strayflow.format");
	for (enum field f = 0; f < FIELD_COUNT; f++) {
		const char *path = field_def(f)->ecs;
		const struct json_node *node = *path ? stored_node(object, bytes_of(path)) : NULL;

		if (node)
			event_parse_field(e, f, stored_text(node, ""));
		JSON_EACH(item, node)
			event_parse_field(e, f, stored_text(item, ""));
	}
	read_natives(s, e, stored_node(object, BYTES("strayflow.fields")));
}

static void read_correlation(struct stored *s, const struct json_node *object)
{
	struct alert_correlation *c = &s->correlation;
	const struct json_node *events = json_member(object, BYTES("events"));
	const char *value = string_at(s, object, "value");

	*c = (struct alert_correlation){ .type = string_at(s, object, "type"),
		                         .value = value ? strtod(value, NULL) : 0,
		                         .first = time_of(stored_text(object, "first")),
		                         .last = time_of(stored_text(object, "last")),
		                         .events = s->evidence };
	c->group = values_at(s, json_member(object, BYTES("group")), &c->group_count);
	JSON_EACH(event, events)
		if (c->event_count < ALERT_MAX_EVIDENCE)
			read_event(s, &s->evidence[c->event_count++], event);
	s->alert.correlation = c;
}

static void read_alert(struct stored *s)
{
	const struct json_node *correlation = stored_node(s->root, BYTES("strayflow.correlation"));
	const char *title = string_at(s, s->root, "rule.name");
	struct alert_rule *rule = &s->rule;

	*rule = (struct alert_rule){ .title = title ? title : "",
		                     .id = string_at(s, s->root, "rule.id"),
		                     .author = string_at(s, s->root, "rule.author"),
		                     .description = string_at(s, s->root, "rule.description"),
		                     .level = LEVEL_MEDIUM };
	level_parse(stored_text(s->root, "strayflow.level"), &rule->level);
	rule->tags = strings_at(s, "tags", &rule->tag_count);
	rule->references = strings_at(s, "rule.reference", &rule->reference_count);
	s->alert = (struct alert){ .rule = rule,
		                   .event = &s->event,
		                   .count = number_at(s->root, "strayflow.count", 1) };
	s->alert.matches = values_at(s, stored_node(s->root, BYTES("strayflow.matches")),
	                             &s->alert.match_count);
	if (correlation)
		read_correlation(s, correlation);
	s->record.alert = &s->alert;
}

bool stored_unpack(struct stored *s)
{
	if (!bytes_equal(stored_text(s->root, "event.module"), BYTES("strayflow")))
		return false;
	/* First, since it empties the arena that all else uses. */
	read_event(s, &s->event, s->root);
	s->record = (struct output_record){ .event = &s->event,
		                            .id = stored_id(s),
		                            .host = string_at(s, s->root, "host.name") };
	if (bytes_equal(stored_text(s->root, "event.kind"), BYTES("alert")))
		read_alert(s);
	return !s->failed;
}

static bool is_one_line(struct bytes text)
{
	for (size_t at = 0, len; at < text.len; at += len) {
		uint32_t c = text.p[at];

		len = 1;
		if ((c < ' ' || c > '~') &&
		    (!(len = text_decode(bytes_after(text, at), &c)) || text_is_control(c)))
			return false;
	}
	return true;
}

/* The parser bounds the depth. */
static void write_json(struct json_writer *w, const struct json_node *node)
{
	bool object = node->type == JSON_OBJECT;

	if (node->type < JSON_ARRAY) {
		(node->type == JSON_STRING ? json_string : json_raw)(w, node->text);
		return;
	}
	(object ? json_begin_object : json_begin_array)(w);
	JSON_EACH(child, node) {
		if (object)
			json_key(w, child->key);
		write_json(w, child);
	}
	(object ? json_end_object : json_end_array)(w);
}

void stored_add_line(const struct stored *s, struct buffer *out)
{
	if (is_one_line(s->text))
		buffer_add(out, s->text);
	else if (s->root)
		write_json(&(struct json_writer){ .out = out }, s->root);
	else
		text_add_printable(out, s->text);
}
