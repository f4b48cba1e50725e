/* journalctl -o json. */
#include "source/logs/formats/syslog.h"

static bool recognise(const struct json_node *object)
{
	return json_member(object, BYTES("__REALTIME_TIMESTAMP"));
}

/* A message that is not UTF-8 is an array of its bytes. */
static struct bytes message_of(struct buffer *room, const struct json_node *node)
{
	uint64_t byte;

	if (!node || node->type != JSON_ARRAY)
		return node && node->type == JSON_STRING ? node->text : BYTES("");
	buffer_clear(room);
	JSON_EACH(item, node)
		if (bytes_to_number(item->text, UINT8_MAX, &byte))
			buffer_add_byte(room, (uint8_t)byte);
	return buffer_bytes(room);
}

/* A field that an entry has several times is an array. */
static struct bytes first_value(const struct json_node *object, struct bytes key)
{
	const struct json_node *node = json_member(object, key);

	if (node && node->size > 1)
		node++;
	return node && node->type != JSON_NULL ? node->text : bytes_make(NULL, 0);
}

void journald_split(struct buffer *room, const struct json_node *object, struct syslog_entry *entry)
{
	struct bytes program = first_value(object, BYTES("SYSLOG_IDENTIFIER"));

	*entry = (struct syslog_entry){
		.time = first_value(object, BYTES("__REALTIME_TIMESTAMP")),
		.host = first_value(object, BYTES("_HOSTNAME")),
		.program = program.len ? program : first_value(object, BYTES("_COMM")),
		.pid = first_value(object, BYTES("_PID")),
		.message = message_of(room, json_member(object, BYTES("MESSAGE"))),
	};
}

void journald_read_entry(struct record *r, const struct json_node *object,
                         const struct syslog_entry *entry)
{
	JSON_EACH(member, object)
		if (!bytes_equal(member->key, BYTES("MESSAGE")))
			record_add_json(r, member->key, member);
	syslog_read_entry(r, entry);
}

static void read_object(struct record *r, const struct json_node *object)
{
	struct buffer room = { 0 };
	struct syslog_entry entry;

	journald_split(&room, object, &entry);
	if (room.len)
		entry.message = arena_copy(&r->event.arena, entry.message);
	journald_read_entry(r, object, &entry);
	buffer_free(&room);
}

const struct log_format log_format_journald = { .name = "journald",
	                                        .recognise = recognise,
	                                        .read = read_object };
