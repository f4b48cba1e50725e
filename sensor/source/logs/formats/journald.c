/* journalctl -o json. */
#include "source/logs/formats/convert.h"
#include "source/logs/formats/syslog.h"

static bool recognise(const struct json_node *object)
{
	return json_member(object, BYTES("__REALTIME_TIMESTAMP"));
}

/* A message that is not UTF-8 is an array of its bytes. */
static struct bytes message_of(struct record *r, const struct json_node *node)
{
	if (!node || node->type != JSON_ARRAY)
		return node && node->type == JSON_STRING ? node->text : BYTES("");
	uint8_t *text = arena_alloc(&r->event.arena, node->size);
	size_t len = 0;
	uint64_t byte;
	JSON_EACH(item, node)
		if (text && bytes_to_number(item->text, UINT8_MAX, &byte))
			text[len++] = (uint8_t)byte;
	return bytes_make(text, len);
}

static void read_object(struct record *r, const struct json_node *object)
{
	const struct json_node *message = json_member(object, BYTES("MESSAGE"));

	JSON_EACH(member, object)
		if (member != message)
			record_add_json(r, member->key, member);
	struct bytes program = convert_value(r, BYTES("SYSLOG_IDENTIFIER"));
	const struct syslog_entry entry = {
		.time = convert_value(r, BYTES("__REALTIME_TIMESTAMP")),
		.host = convert_value(r, BYTES("_HOSTNAME")),
		.program = program.len ? program : convert_value(r, BYTES("_COMM")),
		.pid = convert_value(r, BYTES("_PID")),
		.message = message_of(r, message),
	};
	syslog_read_entry(r, &entry);
}

const struct log_format log_format_journald = { .name = "journald",
	                                        .recognise = recognise,
	                                        .read = read_object };
