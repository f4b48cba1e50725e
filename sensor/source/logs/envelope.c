#include "source/logs/envelope.h"

#include "source/logs/json_stream.h"

#define BANNER_LINES 50

bool envelope_is_kind(const struct log_format *format)
{
	return format == &log_format_syslog || format == &log_format_cri ||
	       format == &log_format_cloudwatch || format == &log_format_docker ||
	       format == &log_format_journald;
}

/* 2026-03-10T12:00:00 and whatever else the word holds. Its full check comes when it is used. */
static struct bytes take_stamp(struct bytes *line)
{
	struct bytes rest = *line, stamp = bytes_split(&rest, ' ');

	if (stamp.len < strlen("2026-03-10T12:00:00Z") || !ascii_is_digit(stamp.p[0]) ||
	    stamp.p[4] != '-' || stamp.p[10] != 'T' || stamp.p[13] != ':' ||
	    stamp.len > strlen("2026-03-10T12:00:00.123456789+00:00"))
		return bytes_make(NULL, 0);
	for (size_t i = strlen("2026-03-10T"); i < stamp.len; i++)
		if (!ascii_is_digit(stamp.p[i]) &&
		    bytes_find(BYTES(":.+-Z"), stamp.p[i]) == strlen(":.+-Z"))
			return bytes_make(NULL, 0);
	*line = rest;
	return stamp;
}

/* TIME STREAM TAGS MESSAGE, where the first tag is P for a part of a line, or F for its end. */
static bool open_cri(struct envelope *e, struct bytes line)
{
	e->entry.time = take_stamp(&line);
	struct bytes stream = bytes_split(&line, ' '), tags = bytes_split(&line, ' ');
	struct bytes tag = bytes_split(&tags, ':');

	e->entry.message = line;
	e->is_stderr = bytes_equal(stream, BYTES("stderr"));
	e->partial = bytes_equal(tag, BYTES("P"));
	return e->entry.time.len && (e->is_stderr || bytes_equal(stream, BYTES("stdout"))) &&
	       (e->partial || bytes_equal(tag, BYTES("F")));
}

/* An export writes the time in UTC before each message, but not before its further lines. */
static bool open_export(struct envelope *e, struct bytes line)
{
	e->entry.time = take_stamp(&line);
	e->entry.message = line;
	return bytes_ends(e->entry.time, BYTES("Z"));
}

bool envelope_open_line(struct envelope *e, const struct log_format *kind, struct bytes line)
{
	*e = (struct envelope){ .kind = kind };
	if (kind == &log_format_syslog)
		return syslog_split(line, &e->entry);
	if (kind == &log_format_cri)
		return open_cri(e, line);
	open_export(e, line);
	return true;
}

static bool is_known(struct bytes message, const struct log_format *forced)
{
	message = bytes_trim(message);
	return json_stream_recognise(message) || log_format_of_message(message) ||
	       (forced && forced->recognise_line && forced->recognise_line(message)) ||
	       (forced && forced->layout && forced->fits_layout(forced->layout, message));
}

/* Many programs start their lines with a time and a word with a colon, so that is not enough. */
bool envelope_open_nested(struct envelope *e, struct bytes message)
{
	if (envelope_open_line(e, &log_format_cri, message))
		return true;
	return envelope_open_line(e, &log_format_syslog, message) &&
	       log_format_syslog.recognise_line(message) &&
	       (e->entry.priority.len || e->entry.pid.len || ascii_is_letter(message.p[0]) ||
	        is_known(e->entry.message, NULL));
}

static struct bytes text_of(const struct json_node *object, struct bytes key)
{
	const struct json_node *member = json_member(object, key);

	return member && member->type == JSON_STRING ? member->text : bytes_make(NULL, 0);
}

static bool is_dockers_own(struct bytes key)
{
	return bytes_equal(key, BYTES("log")) || bytes_equal(key, BYTES("stream")) ||
	       bytes_equal(key, BYTES("time"));
}

/* Docker ends a whole line with its break. Shippers, which add members, have joined the parts. */
static bool open_docker(struct envelope *e, const struct json_node *object)
{
	struct bytes message = text_of(object, BYTES("log"));
	struct bytes stream = message.p ? text_of(object, BYTES("stream")) : message;

	e->is_stderr = bytes_equal(stream, BYTES("stderr"));
	if (!e->is_stderr && !bytes_equal(stream, BYTES("stdout")))
		return false;
	e->kind = &log_format_docker;
	e->entry.message = message;
	e->entry.time = text_of(object, BYTES("time"));
	e->partial = e->entry.time.len && !bytes_ends(message, BYTES("\n"));
	JSON_EACH(member, object)
		e->partial &=
			is_dockers_own(member->key) || bytes_equal(member->key, BYTES("attrs"));
	return true;
}

static bool is_event(const struct json_node *object)
{
	return json_member(object, BYTES("ingestionTime")) && text_of(object, BYTES("message")).p;
}

void envelope_open_member(struct envelope *e, const struct json_node *batch,
                          const struct json_node *member)
{
	const struct json_node *time = json_member(member, BYTES("timestamp"));

	*e = (struct envelope){ .kind = &log_format_cloudwatch, .object = member, .batch = batch };
	e->entry.message = text_of(member, BYTES("message"));
	if (time)
		e->entry.time = time->text;
}

/* Each record of a JSON log passes here, so one look at its keys settles most. */
static bool may_be_envelope(const struct json_node *object)
{
	JSON_EACH(member, object)
		if (bytes_equal(member->key, BYTES("log")) ||
		    bytes_equal(member->key, BYTES("__REALTIME_TIMESTAMP")) ||
		    bytes_equal(member->key, BYTES("ingestionTime")))
			return true;
	return false;
}

bool envelope_open_object(struct envelope *e, struct buffer *room, const struct json_node *object)
{
	if (!may_be_envelope(object))
		return false;
	*e = (struct envelope){ .object = object };
	if (log_format_journald.recognise(object)) {
		e->kind = &log_format_journald;
		journald_split(room, object, &e->entry);
		return true;
	}
	if (!is_event(object))
		return open_docker(e, object);
	envelope_open_member(e, NULL, object);
	return true;
}

const struct json_node *envelope_batch(const struct json_node *object)
{
	JSON_EACH(member, object)
		if (member->type == JSON_ARRAY && member->size > 1 &&
		    (bytes_equal(member->key, BYTES("logEvents"))
		             ? text_of(member + 1, BYTES("message")).p != NULL
		             : bytes_equal(member->key, BYTES("events")) && is_event(member + 1)))
			return member;
	return NULL;
}

/* An object that does not end within the text may be a large batch. */
static bool starts_with_envelope(struct bytes text)
{
	struct json_parser parser = { 0 };
	struct buffer scratch = { 0 };
	const struct json_node *object;
	struct bytes first = bytes_after(text, bytes_find(text, '{'));
	int err = json_parse(&parser, first, &object);
	bool found = err ? bytes_search(first, BYTES("\"logEvents\"")) < first.len ||
	                             bytes_search(first, BYTES("\"ingestionTime\"")) < first.len ||
	                             bytes_starts(first, BYTES("{\"log\":"))
	                 : envelope_batch(object) || envelope_open_object(&(struct envelope){ 0 },
	                                                                  &scratch, object);

	buffer_free(&scratch);
	json_parser_free(&parser);
	return found;
}

/*
 * A time in UTC starts a line of an export, of some syslog files, and of other formats. A message
 * in a known format settles which it is; until one comes, `likely` holds the best guess.
 */
const struct log_format *envelope_of_text(struct bytes text, const struct log_format *forced)
{
	const struct log_format *likely = NULL;
	struct envelope e;

	for (size_t count = 0; (text = bytes_trim(text)).len && (likely || count < BANNER_LINES);
	     count++) {
		if (!likely && json_stream_recognise(text))
			return starts_with_envelope(text) ? &log_format_json : NULL;
		struct bytes line = bytes_trim(bytes_split(&text, '\n'));
		if (envelope_open_line(&e, &log_format_cri, line))
			return e.kind;
		bool stamped = open_export(&e, line);
		if (stamped && (is_known(e.entry.message, forced) ||
		                envelope_open_nested(&e, e.entry.message)))
			return &log_format_cloudwatch;
		bool is_syslog = log_format_syslog.recognise_line(line);
		if (is_syslog && envelope_open_line(&e, &log_format_syslog, line) &&
		    is_known(e.entry.message, forced))
			return e.kind;
		if ((!likely || forced) && is_known(line, forced))
			return NULL;
		if (is_syslog && !stamped && !likely && !forced)
			return &log_format_syslog;
		if ((stamped || is_syslog) && likely != &log_format_syslog)
			likely = is_syslog ? &log_format_syslog : &log_format_cloudwatch;
	}
	return likely;
}

static void add_missing(struct record *r, struct bytes name, struct bytes value)
{
	if (value.len && !record_find(r, name))
		record_add(r, name, value, NATIVE_TEXT);
}

void envelope_complete(struct record *r, const struct envelope *e)
{
	if (!r->event.time && e->entry.time.len)
		record_set_time(r, e->entry.time);
	add_missing(r, BYTES("hostname"), e->entry.host);
	add_missing(r, BYTES("program"), e->entry.program);
	add_missing(r, BYTES("logGroup"), text_of(e->batch, BYTES("logGroup")));
	add_missing(r, BYTES("logStream"), text_of(e->batch, BYTES("logStream")));
	JSON_EACH(member, e->kind == &log_format_docker ? e->object : NULL)
		if (!is_dockers_own(member->key) && !record_find(r, member->key))
			record_add_json(r, member->key, member);
}

void envelope_read_plain(struct record *r, const struct envelope *e)
{
	struct bytes stream = e->is_stderr ? BYTES("stderr") : BYTES("stdout");

	r->event.format = e->object ? log_format_json.name : e->kind->name;
	if (e->kind == &log_format_syslog) {
		syslog_read_entry(r, &e->entry);
		return;
	}
	if (e->kind == &log_format_journald) {
		r->event.format = e->kind->name;
		journald_read_entry(r, e->object, &e->entry);
		return;
	}
	if (e->kind == &log_format_docker) {
		r->event.format = log_format_json.name;
		record_add(r, BYTES("log"), e->entry.message, NATIVE_TEXT);
		add_missing(r, BYTES("stream"), stream);
		add_missing(r, BYTES("time"), e->entry.time);
	} else if (e->object) {
		log_format_json.read(r, e->object);
	} else {
		record_add(r, BYTES("message"), e->entry.message, NATIVE_TEXT);
		if (e->kind == &log_format_cri)
			add_missing(r, BYTES("stream"), stream);
	}
	envelope_complete(r, e);
}
