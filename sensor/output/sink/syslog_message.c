#include "output/sink/syslog_message.h"

#include "base/timestamp.h"
#include "event/alert.h"
#include "output/format/shorten.h"

#define MAX_HOST 255
#define MAX_ID 64
#define CEF_SEVERITY_FIELD 6
#define SEVERITY_INFORMATIONAL 6

struct facts {
	bool alert;
	enum level level;
	int64_t time; /* or 0 */
	struct bytes host, id;
};

static struct bytes text_at(const struct json_node *node, const char *path)
{
	for (struct bytes rest = bytes_of(path); node && rest.len;)
		node = json_member(node, bytes_split(&rest, '.'));
	return node && node->type < JSON_ARRAY ? node->text : bytes_make(NULL, 0);
}

static int64_t time_of_milliseconds(struct bytes text)
{
	uint64_t ms;

	return bytes_to_number(text, TIMESTAMP_MAX / MILLISECOND, &ms) ? (int64_t)ms * MILLISECOND
	                                                               : 0;
}

static void read_ecs(struct facts *f, const struct json_node *root)
{
	f->alert = level_parse(text_at(root, "strayflow.level"), &f->level);
	timestamp_parse(text_at(root, "@timestamp"), &f->time);
	f->host = text_at(root, "host.name");
	f->id = text_at(root, "event.id");
}

static void read_ocsf(struct facts *f, const struct json_node *root)
{
	uint64_t severity = 0;

	bytes_to_number(text_at(root, "severity_id"), LEVEL_COUNT, &severity);
	f->alert = severity && json_member(root, BYTES("is_alert"));
	f->level = (enum level)(severity ? severity - 1 : 0);
	f->time = time_of_milliseconds(text_at(root, "time"));
	f->host = text_at(root, "device.hostname");
	f->id = text_at(root, "metadata.uid");
}

/* The first word of a key's value. No value can pose as a key, for its equals signs are escaped. */
static struct bytes cef_word(struct bytes extension, struct bytes key)
{
	struct bytes rest = bytes_after(extension, bytes_search(extension, key) + key.len);

	return bytes_split(&rest, ' ');
}

static void read_cef(struct facts *f, struct bytes record)
{
	/* The least severity of each level. */
	static const uint64_t floors[LEVEL_COUNT] = { 1, 2, 4, 7, 9 };
	struct bytes rest = cef_after_fields(record, CEF_SEVERITY_FIELD);
	uint64_t severity = 0;

	bytes_to_number(bytes_split(&rest, '|'), 10, &severity);
	f->alert = severity;
	for (enum level level = 0; level < LEVEL_COUNT && severity >= floors[level]; level++)
		f->level = level;
	if (bytes_starts(rest, BYTES("rt=")))
		f->time = time_of_milliseconds(cef_word(rest, BYTES("rt=")));
	f->host = cef_word(rest, BYTES(" dvchost="));
	f->id = cef_word(rest, BYTES("externalId="));
}

/* A headline is the time, two spaces, and an alert's level in capitals or an event's action. */
static void read_text(struct facts *f, struct bytes record)
{
	static const char *const labels[LEVEL_COUNT] = { "INFO ", "LOW ", "MEDIUM ", "HIGH ",
		                                         "CRITICAL " };
	size_t gap = bytes_search(record, BYTES("  "));

	timestamp_parse(bytes_first(record, gap), &f->time);
	for (enum level level = 0; level < LEVEL_COUNT; level++) {
		if (bytes_starts(bytes_trim(bytes_after(record, gap)), bytes_of(labels[level]))) {
			f->alert = true;
			f->level = level;
		}
	}
}

/* What a header's field may hold: PRINTUSASCII. */
static bool is_word(struct bytes text, size_t most)
{
	for (size_t i = 0; i < text.len; i++)
		if (text.p[i] <= ' ' || text.p[i] > '~')
			return false;
	return text.len && text.len <= most;
}

static void add_header(const struct syslog_writer *w, const struct facts *f, struct buffer *out)
{
	/* Never "emergency", which a receiver writes to every terminal. */
	static const unsigned severities[LEVEL_COUNT] = { 6, 5, 4, 3, 2 };
	struct bytes host = f->host.len ? f->host : bytes_of(w->host);
	char text[TIMESTAMP_TEXT_SIZE];
	struct bytes time = f->time ? timestamp_format(f->time, text) : BYTES("-");

	if (!is_word(host, MAX_HOST))
		host = BYTES("-");
	buffer_printf(out, "<%u>1 %.*s %.*s strayflow - %s - ",
	              w->facility * 8 + (f->alert ? severities[f->level] : SEVERITY_INFORMATIONAL),
	              BYTES_ARG(time), BYTES_ARG(host), f->alert ? "alert" : "event");
}

/* An alert as text has several lines, and many receivers store a message as one. */
static struct bytes one_line(struct buffer *line, struct bytes record)
{
	buffer_clear(line);
	for (record = bytes_trim(record); record.len;) {
		buffer_add_text(line, line->len ? "; " : "");
		buffer_add(line, bytes_trim(bytes_split(&record, '\n')));
	}
	return buffer_bytes(line);
}

enum syslog_fit syslog_message_add(struct syslog_writer *w, struct bytes record, struct buffer *out)
{
	const struct json_node *root = NULL;
	bool cef = bytes_starts(record, BYTES("CEF:"));
	struct facts f = { 0 };
	size_t start = out->len;

	if (bytes_starts(record, BYTES("{")) && json_parse(&w->json, record, &root))
		root = NULL;
	if (root) {
		(json_member(root, BYTES("class_uid")) ? read_ocsf : read_ecs)(&f, root);
	} else if (cef) {
		read_cef(&f, record);
	} else {
		read_text(&f, record);
		record = one_line(&w->line, record);
		out->failed |= w->line.failed;
	}
	add_header(w, &f, out);
	size_t room = w->max_size - (out->len - start);
	if (record.len <= room) {
		buffer_add(out, record);
		return SYSLOG_WHOLE;
	}
	if (root ? shorten_json(out, root, room)
	         : (cef ? shorten_cef : shorten_text)(out, record, room))
		return SYSLOG_SHORTENED;
	struct bytes id = is_word(f.id, MAX_ID) ? f.id : BYTES("with no id");
	buffer_printf(out, "record %.*s of %zu bytes does not fit max_size=%zu", BYTES_ARG(id),
	              record.len, w->max_size);
	return SYSLOG_REPLACED;
}

void syslog_writer_free(struct syslog_writer *w)
{
	json_parser_free(&w->json);
	buffer_free(&w->line);
}
