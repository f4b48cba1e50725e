#include "source/logs/unwrap.h"

#include <stdlib.h>

#include "source/logs/formats/audit.h"
#include "source/logs/json_stream.h"

#define BLIND_OTHER_FORMAT                                                                         \
	"this message is not in the format of --log-format, so it and others like it are read as " \
	"plain messages"

static void read_envelope(struct unwrapper *u, struct record *r, struct envelope *e,
                          unsigned depth);

/* NULL if there is no room. */
static struct inner_format *inner_of(struct unwrapper *u, const struct log_format *format)
{
	for (size_t i = 0; i < u->inner_count; i++)
		if (u->inner[i].format == format)
			return &u->inner[i];
	void *state = u->inner_count < UNWRAP_MAX_FORMATS ? calloc(1, format->state_size) : NULL;
	if (!state)
		return NULL;
	u->inner[u->inner_count] = (struct inner_format){ .format = format, .state = state };
	return &u->inner[u->inner_count++];
}

static struct bytes writer_of(const struct envelope *e)
{
	return e->entry.program.len ? e->entry.program
	       : e->is_stderr       ? BYTES("stderr")
	                            : BYTES("stdout");
}

/* The format whose header this message's writer has written, or NULL. */
static const struct log_format *under_header(const struct unwrapper *u, const struct envelope *e)
{
	for (size_t i = 0; i < u->inner_count; i++)
		if (bytes_equal(buffer_bytes(&u->inner[i].writer), writer_of(e)))
			return u->inner[i].format;
	return NULL;
}

/* A message that its format refuses is no loss: the record is begun again, to be a plain one. */
static bool is_read(struct record *r, const struct log_format *format)
{
	if (!r->problem)
		return true;
	record_begin(r, format->name, r->event.origin);
	return false;
}

static bool read_as_line(struct unwrapper *u, struct record *r, const struct envelope *e,
                         const struct log_format *format, struct bytes line)
{
	if (!format || !format->read_line)
		return false;
	struct inner_format *inner = format->state_size ? inner_of(u, format) : NULL;
	if (format->state_size && !inner)
		return false;
	if (inner && format->is_header && format->is_header(line)) {
		buffer_clear(&inner->writer);
		buffer_add(&inner->writer, writer_of(e));
	}
	r->event.format = format->name;
	format->read_line(r, inner ? inner->state : format->layout, line);
	return is_read(r, format);
}

/* The object that is the whole message, or NULL. rsyslog marks one with @cee. */
static const struct json_node *parse_object(struct json_parser *parser, struct bytes message)
{
	const struct json_node *object;

	if (bytes_starts(message, BYTES("@cee:")))
		message = bytes_trim(bytes_after(message, strlen("@cee:")));
	return bytes_starts(message, BYTES("{")) && !json_parse(parser, message, &object) &&
	                       parser->length == message.len
	               ? object
	               : NULL;
}

static bool read_as_object(struct unwrapper *u, struct record *r, const struct json_node *object)
{
	const struct log_format *format =
		u->forced && u->forced->read ? u->forced : log_format_of(object);

	r->event.format = format->name;
	format->read(r, object);
	return is_read(r, format);
}

/* Strangers choose parts of what these log, and must not make it pass for another format. */
static bool logs_only_text(struct bytes program)
{
	static const char *const programs[] = { "sshd", "sshd-session", "sudo", "su", "login" };

	for (size_t i = 0; program.len && i < COUNT_OF(programs); i++)
		if (bytes_equal(program, bytes_of(programs[i])))
			return true;
	return false;
}

/* False if the message is in no known format. */
static bool read_message(struct unwrapper *u, struct record *r, const struct envelope *e,
                         unsigned depth)
{
	struct bytes message = bytes_trim(e->entry.message);
	bool may_nest = depth + 1 < UNWRAP_MAX_DEPTH;
	struct envelope nested;

	if (!message.len || logs_only_text(e->entry.program))
		return false;
	if (audit_relayed(&u->audit_line, &e->entry, e->object))
		return read_as_line(u, r, e, &log_format_auditd, buffer_bytes(&u->audit_line));
	const struct json_node *object = parse_object(&u->json[depth], message);
	bool is_nested =
		may_nest && object && envelope_open_object(&nested, &u->decoded[depth + 1], object);
	if (!is_nested) {
		if ((!object || (u->forced && !u->forced->read)) &&
		    read_as_line(u, r, e, u->forced, message))
			return true;
		if (object)
			return read_as_object(u, r, object);
		if (!u->forced && read_as_line(u, r, e, log_format_of_message(message), message))
			return true;
	}
	/* What a program tells syslog is its own, although it may quote another's line. */
	if (is_nested ||
	    (may_nest && !e->entry.program.len && envelope_open_nested(&nested, message))) {
		read_envelope(u, r, &nested, depth + 1);
		return true;
	}
	const struct log_format *table = under_header(u, e);
	if (!read_as_line(u, r, e, table, message))
		return false;
	/* Prose may have as many words as the header has names. */
	if (r->bad_time.len && !r->event.time)
		r->problem = "the row has no time";
	return is_read(r, table);
}

static void read_whole(struct unwrapper *u, struct record *r, const struct envelope *e,
                       unsigned depth)
{
	if (read_message(u, r, e, depth)) {
		if (!r->skip)
			envelope_complete(r, e);
	} else if (e->kind == &log_format_journald && u->forced == &log_format_json) {
		r->event.format = u->forced->name;
		u->forced->read(r, e->object);
	} else {
		envelope_read_plain(r, e);
		if (u->forced && u->forced != &log_format_json && !r->blind)
			r->blind = BLIND_OTHER_FORMAT;
	}
}

static void read_joined(struct unwrapper *u, struct record *r, struct envelope *e)
{
	struct split_line *s = &u->splits[e->is_stderr];

	s->kind = NULL;
	r->event.origin.record = s->first_line;
	e->entry.time = bytes_first(buffer_bytes(&s->text), s->time_len);
	e->entry.message = bytes_after(buffer_bytes(&s->text), s->time_len);
	if (s->overlong || s->text.failed)
		r->problem = "the parts of the line are together larger than 4 MiB";
	else
		read_whole(u, r, e, 0);
}

/* Only the outermost envelope's parts are joined, as a file has one stream of each name. */
static void read_envelope(struct unwrapper *u, struct record *r, struct envelope *e, unsigned depth)
{
	struct split_line *s = &u->splits[e->is_stderr];

	if (depth || (!e->partial && s->kind != e->kind)) {
		read_whole(u, r, e, depth);
		return;
	}
	if (!s->kind) {
		buffer_clear(&s->text);
		buffer_add(&s->text, e->entry.time);
		*s = (struct split_line){ s->text, s->text.len, e->kind, r->event.origin.record,
			                  false };
	}
	s->overlong |= s->text.len - s->time_len + e->entry.message.len > JSON_STREAM_MAX_RECORD;
	if (!s->overlong)
		buffer_add(&s->text, e->entry.message);
	if (e->partial)
		r->skip = true;
	else
		read_joined(u, r, e);
}

bool unwrap_line(struct unwrapper *u, struct record *r, const struct log_format *kind,
                 struct bytes line)
{
	struct envelope e;

	if (!envelope_open_line(&e, kind, line))
		return false;
	read_envelope(u, r, &e, 0);
	return true;
}

bool unwrap_object(struct unwrapper *u, struct record *r, const struct json_node *object)
{
	const struct json_node *events = envelope_batch(object);
	struct envelope e;

	if (events) {
		u->batch = object;
		u->member = events + 1;
		u->batch_end = events + events->size;
		u->batch_line = r->event.origin.record;
		return r->skip = true;
	}
	if (!envelope_open_object(&e, &u->decoded[0], object))
		return false;
	read_envelope(u, r, &e, 0);
	return true;
}

static bool take_complete(struct unwrapper *u, struct record *r, const char *path, bool ending)
{
	for (struct inner_format *i = u->inner; i < u->inner + u->inner_count; i++) {
		if (!i->format->take_complete)
			continue;
		record_begin(r, i->format->name, (struct origin){ path, 0 });
		if (i->format->take_complete(r, i->state, ending))
			return true;
	}
	return false;
}

bool unwrap_take(struct unwrapper *u, struct record *r, const char *path, bool ending)
{
	struct envelope e;

	if (take_complete(u, r, path, false))
		return true;
	if (u->member) {
		record_begin(r, log_format_json.name, (struct origin){ path, u->batch_line });
		envelope_open_member(&e, u->batch, u->member);
		u->member += u->member->size;
		if (u->member == u->batch_end)
			u->member = NULL;
		read_whole(u, r, &e, 0);
		return true;
	}
	for (size_t i = 0; ending && i < COUNT_OF(u->splits); i++) {
		if (!u->splits[i].kind)
			continue;
		e = (struct envelope){ .kind = u->splits[i].kind, .is_stderr = i };
		record_begin(r, e.kind->name, (struct origin){ path, 0 });
		read_joined(u, r, &e);
		return true;
	}
	return ending && take_complete(u, r, path, true);
}

void unwrap_free(struct unwrapper *u)
{
	for (struct inner_format *i = u->inner; i < u->inner + u->inner_count; i++) {
		if (i->format->release)
			i->format->release(i->state);
		free(i->state);
		buffer_free(&i->writer);
	}
	for (size_t i = 0; i < COUNT_OF(u->splits); i++)
		buffer_free(&u->splits[i].text);
	for (size_t i = 0; i < COUNT_OF(u->json); i++) {
		json_parser_free(&u->json[i]);
		buffer_free(&u->decoded[i]);
	}
	buffer_free(&u->audit_line);
}
