
#include "output/format/encoder_cef.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/timestamp.h"
#include "output/format/attack.h"
#include "output/format/encoder_json.h"

#define VENDOR "Strayflow"

/* The dictionary's values of `type`. */
#define TYPE_AGGREGATED 1
#define TYPE_CORRELATION 2

struct cef_encoder {
	struct encoder encoder;
	struct buffer *out;
	struct buffer value; /* one that is made of parts */
	size_t extension_start;
};

static const struct cef_key {
	const char *key;
	const char *label; /* of a key that has no fixed meaning */
} keys[FIELD_COUNT] = {
	[FIELD_PROCESS_PID] = { "spid", NULL },
	[FIELD_PROCESS_EXECUTABLE] = { "sproc", NULL },
	[FIELD_PROCESS_COMMAND_LINE] = { "cs1", "Command Line" },
	[FIELD_USER_ID] = { "suid", NULL },
	[FIELD_USER_NAME] = { "suser", NULL },
	[FIELD_AGENT_FRAMEWORK] = { "cs2", "Agent Framework" },
	[FIELD_AGENT_ID] = { "cs3", "Agent ID" },
	[FIELD_SOURCE_IP] = { "src", NULL },
	[FIELD_SOURCE_PORT] = { "spt", NULL },
	[FIELD_DESTINATION_IP] = { "dst", NULL },
	[FIELD_DESTINATION_PORT] = { "dpt", NULL },
	[FIELD_DESTINATION_DOMAIN] = { "dhost", NULL },
	[FIELD_NETWORK_TRANSPORT] = { "proto", NULL },
	[FIELD_NETWORK_PROTOCOL] = { "app", NULL },
	[FIELD_CONNECTION_STATE] = { "outcome", NULL },
	[FIELD_ENFORCEMENT] = { "act", NULL },
	[FIELD_REFUSAL] = { "reason", NULL },
	[FIELD_HTTP_METHOD] = { "requestMethod", NULL },
	[FIELD_URL_FULL] = { "request", NULL },
	[FIELD_HTTP_USER_AGENT] = { "requestClientApplication", NULL },
	[FIELD_HTTP_REFERRER] = { "requestContext", NULL },
	[FIELD_HTTP_STATUS] = { "cn1", "HTTP Status" },
	[FIELD_DNS_NAME] = { "cs4", "DNS Query" },
};

static size_t plain_prefix(struct bytes text, uint8_t separator)
{
	size_t n = 0;

	while (n < text.len && text.p[n] >= ' ' && text.p[n] < 0x7f && text.p[n] != separator &&
	       text.p[n] != '\\')
		n++;
	return n;
}

/*
 * Adds the character that text starts with, and returns its length. CEF can spell no control
 * character but an extension's CR and LF, so a reader gets the others as the characters \xNN.
 * A byte that is not UTF-8 has U+FFFD before those.
 */
static size_t add_special(struct buffer *out, struct bytes text, uint8_t separator)
{
	uint32_t c = 0;
	size_t len = text_decode_for_output(text, &c);

	if (len && (c == separator || c == '\\')) {
		buffer_printf(out, "\\%c", (int)c);
	} else if (len && separator == '=' && (c == '\n' || c == '\r')) {
		buffer_add_text(out, c == '\n' ? "\\n" : "\\r");
	} else if (len && !text_is_control(c)) {
		buffer_add(out, bytes_first(text, len));
	} else if (len > 1) {
		buffer_printf(out, "\\\\u%04x", (unsigned)c);
	} else {
		buffer_printf(out, "%s\\\\x%02x", len ? "" : TEXT_REPLACEMENT, text.p[0]);
	}
	return len ? len : 1;
}

/* The separator is | in the header, and = in the extension. */
static void add_escaped(struct buffer *out, struct bytes text, uint8_t separator)
{
	while (text.len) {
		size_t n = plain_prefix(text, separator);

		if (n)
			buffer_add(out, bytes_first(text, n));
		else
			n = add_special(out, text, separator);
		text = bytes_after(text, n);
	}
}

static void begin_pair(struct cef_encoder *c, const char *key)
{
	if (c->out->len > c->extension_start)
		buffer_add_byte(c->out, ' ');
	buffer_add_text(c->out, key);
}

static void end_pair(struct cef_encoder *c, struct bytes value)
{
	buffer_add_byte(c->out, '=');
	add_escaped(c->out, value, '=');
}

/* Readers disagree about an empty value, so there is none. */
static void put(struct cef_encoder *c, struct cef_key key, struct bytes value)
{
	if (!value.len)
		return;
	begin_pair(c, key.key);
	end_pair(c, value);
	if (!key.label)
		return;
	begin_pair(c, key.key);
	buffer_add_text(c->out, "Label");
	end_pair(c, bytes_of(key.label));
}

static void put_bytes(struct cef_encoder *c, const char *key, struct bytes value)
{
	put(c, (struct cef_key){ key, NULL }, value);
}

static void put_number(struct cef_encoder *c, const char *key, int64_t number)
{
	char text[NUMBER_TEXT_SIZE];

	put_bytes(c, key, bytes_from_number(number, text));
}

static void add_item(struct cef_encoder *c, struct bytes item)
{
	buffer_add_text(&c->value, c->value.len ? ", " : "");
	buffer_add(&c->value, item);
}

/* Holds until the next value is begun. */
static struct bytes take_value(struct cef_encoder *c)
{
	struct bytes value = buffer_bytes(&c->value);

	c->out->failed |= c->value.failed;
	buffer_clear(&c->value);
	return value;
}

/* strayflow.leak.source gives StrayflowLeakSource. */
static void put_custom(struct cef_encoder *c, struct bytes path, struct bytes value)
{
	bool word_starts = true;

	if (!path.len || !value.len)
		return;
	begin_pair(c, VENDOR);
	for (size_t i = 0; i < path.len; i++) {
		uint8_t letter = path.p[i];
		bool between = letter == '.' || letter == '_';

		if (word_starts && letter >= 'a' && letter <= 'z')
			letter -= 'a' - 'A';
		if (!between)
			buffer_add_byte(c->out, letter);
		word_starts = between;
	}
	end_pair(c, value);
}

static struct cef_key key_of(const struct event *e, enum field f)
{
	/* In version 0, src and dst hold only IPv4. */
	if (f == FIELD_SOURCE_IP && !address_is_v4(&e->values[f].address))
		return (struct cef_key){ "c6a2", "Source IPv6 Address" };
	if (f == FIELD_DESTINATION_IP && !address_is_v4(&e->values[f].address))
		return (struct cef_key){ "c6a3", "Destination IPv6 Address" };
	if (f == FIELD_URL_ORIGINAL && !event_has(e, FIELD_URL_FULL))
		return keys[FIELD_URL_FULL];
	return keys[f];
}

/* A long URL is written once, not in parts too. */
static bool is_redundant(const struct event *e, enum field f)
{
	return (f == FIELD_URL_PATH || f == FIELD_URL_QUERY) && event_has(e, FIELD_URL_ORIGINAL);
}

static void put_field(struct cef_encoder *c, const struct event *e, enum field f)
{
	struct cef_key key = key_of(e, f);
	char scratch[FIELD_TEXT_SIZE];
	struct bytes value;

	if (field_def(f)->type == TYPE_LIST) {
		for (size_t i = 0; i < e->values[f].list.count; i++)
			add_item(c, e->values[f].list.items[i]);
		value = take_value(c);
	} else {
		value = field_text(f, &e->values[f], scratch);
	}
	if (key.key)
		put(c, key, value);
	else
		put_custom(c, encoder_field_path(f), value);
}

static void put_event(struct cef_encoder *c, const struct event *e)
{
	struct bytes direction = event_text(e, FIELD_NETWORK_DIRECTION);

	if (bytes_equal(direction, BYTES("ingress")) || bytes_equal(direction, BYTES("egress")))
		put_number(c, "deviceDirection", bytes_equal(direction, BYTES("egress")));
	EVENT_EACH_FIELD(f, e)
		if (!is_redundant(e, f))
			put_field(c, e, f);
	put_bytes(c, VENDOR "Input", bytes_of(e->origin.path));
	if (e->origin.record)
		put_number(c, VENDOR "Record", (int64_t)e->origin.record);
	put_bytes(c, VENDOR "Format", bytes_of(e->format));
	encoder_json_natives(&(struct json_writer){ .out = &c->value }, e);
	put_bytes(c, VENDOR "Fields", take_value(c));
}

static void put_values(struct cef_encoder *c, const char *key, const struct alert_value *values,
                       size_t count)
{
	encoder_json_values(&(struct json_writer){ .out = &c->value }, values, count);
	put_bytes(c, key, take_value(c));
}

static void put_correlation(struct cef_encoder *c, const struct alert_correlation *correlation)
{
	put_number(c, "start", correlation->first / MILLISECOND);
	put_number(c, "end", correlation->last / MILLISECOND);
	put_bytes(c, VENDOR "CorrelationType", bytes_of(correlation->type));
	put_values(c, VENDOR "CorrelationGroup", correlation->group, correlation->group_count);
	if (isfinite(correlation->value))
		buffer_printf(&c->value, "%.15g", correlation->value);
	put_bytes(c, VENDOR "CorrelationValue", take_value(c));
}

static void put_alert(struct cef_encoder *c, const struct alert *alert)
{
	const struct alert_rule *rule = alert->rule;
	struct attack_tag tag;

	put_number(c, "cnt", (int64_t)alert->count);
	if (alert->correlation || alert->count > 1)
		put_number(c, "type", alert->correlation ? TYPE_CORRELATION : TYPE_AGGREGATED);
	put_bytes(c, "msg", bytes_trim(bytes_of(rule->description)));
	for (size_t i = 0; i < rule->tag_count; i++)
		if (attack_parse(rule->tags[i], &tag))
			add_item(c, bytes_of(tag.id));
	put(c, (struct cef_key){ "cs5", "MITRE ATT&CK" }, take_value(c));
	for (size_t i = 0; i < rule->tag_count; i++)
		add_item(c, bytes_of(rule->tags[i]));
	put(c, (struct cef_key){ "cs6", "Tags" }, take_value(c));
	put_bytes(c, VENDOR "RuleAuthor", bytes_of(rule->author));
	put_values(c, VENDOR "Matches", alert->matches, alert->match_count);
	if (alert->correlation)
		put_correlation(c, alert->correlation);
}

static void put_header(struct buffer *out, const struct output_record *record)
{
	/* The bands are 0-3 low, 4-6 medium, 7-8 high and 9-10 very high. An event has 0. */
	static const int severities[LEVEL_COUNT] = { 1, 3, 5, 8, 10 };
	const struct alert_rule *rule = record->alert ? record->alert->rule : NULL;
	const char *name = rule ? rule->title : event_action_name(record->event->action);

	buffer_add_text(out, "CEF:0|" VENDOR "|" VENDOR "|" STRAYFLOW_VERSION "|");
	add_escaped(out, bytes_of(rule && rule->id && *rule->id ? rule->id : name), '|');
	buffer_add_byte(out, '|');
	add_escaped(out, bytes_of(name), '|');
	buffer_printf(out, "|%d|", rule ? severities[rule->level] : 0);
}

static void cef_encode(struct encoder *encoder, const struct output_record *record,
                       struct buffer *out)
{
	struct cef_encoder *c = CONTAINER_OF(encoder, struct cef_encoder, encoder);
	const struct event *e = record->event;

	put_header(out, record);
	c->out = out;
	c->extension_start = out->len;
	if (e->time)
		put_number(c, "rt", e->time / MILLISECOND);
	put_bytes(c, "externalId", record->id);
	put_bytes(c, "dvchost", bytes_of(record->host));
	put_bytes(c, "cat", bytes_of(event_action_name(e->action)));
	put_event(c, e);
	if (record->alert)
		put_alert(c, record->alert);
}

static struct encoder *cef_open(struct terminal_style style)
{
	struct cef_encoder *c = calloc(1, sizeof(*c));

	(void)style;
	if (!c)
		return NULL;
	c->encoder.ops = &cef_encoder_ops;
	return &c->encoder;
}

static void cef_close(struct encoder *encoder)
{
	struct cef_encoder *c = CONTAINER_OF(encoder, struct cef_encoder, encoder);

	buffer_free(&c->value);
	free(c);
}

const struct encoder_ops cef_encoder_ops = { cef_open, cef_encode, cef_close };
