#include "base/json_write.h"

#include "base/text.h"

static void begin_value(struct json_writer *w)
{
	if (w->after_value)
		buffer_add_byte(w->out, ',');
	w->after_value = true;
}

static void open_with(struct json_writer *w, uint8_t bracket)
{
	begin_value(w);
	buffer_add_byte(w->out, bracket);
	w->after_value = false;
}

static void close_with(struct json_writer *w, uint8_t bracket)
{
	buffer_add_byte(w->out, bracket);
	w->after_value = true;
}

void json_begin_object(struct json_writer *w)
{
	open_with(w, '{');
}

void json_end_object(struct json_writer *w)
{
	close_with(w, '}');
}

void json_begin_array(struct json_writer *w)
{
	open_with(w, '[');
}

void json_end_array(struct json_writer *w)
{
	close_with(w, ']');
}

static bool is_plain(uint8_t c)
{
	return c >= ' ' && c < 0x7f && c != '"' && c != '\\';
}

#define EACH_BYTE(c) (UINT64_C(0x0101010101010101) * (c))

/* A byte's top bit ends up set if it is below a space, above a tilde, a quote or a backslash. */
static bool eight_are_plain(const uint8_t *p)
{
	uint64_t w;

	memcpy(&w, p, sizeof(w));
	return !((w | (w - EACH_BYTE(' ')) | (w + EACH_BYTE(1)) |
	          ((w ^ EACH_BYTE('"')) - EACH_BYTE(1)) | ((w ^ EACH_BYTE('\\')) - EACH_BYTE(1))) &
	         EACH_BYTE(0x80));
}

static size_t plain_prefix(struct bytes text)
{
	size_t n = 0;

	while (text.len - n >= 8 && eight_are_plain(text.p + n))
		n += 8;
	if (text.len >= 8 && text.len - n < 8 && eight_are_plain(text.p + text.len - 8))
		return text.len;
	while (n < text.len && is_plain(text.p[n]))
		n++;
	return n;
}

static uint8_t short_escape(uint32_t c)
{
	switch (c) {
	case '"':
	case '\\':
		return (uint8_t)c;
	case '\n':
		return 'n';
	case '\r':
		return 'r';
	case '\t':
		return 't';
	default:
		return 0;
	}
}

/* Adds the character that text starts with, and returns its length. */
static size_t add_special(struct buffer *out, struct bytes text, bool printable)
{
	uint32_t c = 0;
	size_t len = printable ? text_decode(text, &c) : text_decode_for_output(text, &c);

	/* Once a character's first byte is escaped, its other bytes are no UTF-8 either. */
	if (!len) {
		buffer_add(out, BYTES(JSON_BYTE_ESCAPE));
		buffer_add_hex(out, bytes_first(text, 1));
		return 1;
	}
	if (short_escape(c)) {
		buffer_add(out, bytes_make((uint8_t[]){ '\\', short_escape(c) }, 2));
	} else if (text_is_control(c)) {
		buffer_add(out, BYTES("\\u"));
		buffer_add_hex(out, bytes_make((uint8_t[]){ (uint8_t)(c >> 8), (uint8_t)c }, 2));
	} else {
		buffer_add(out, bytes_first(text, len));
	}
	return len;
}

/* Most strings are short and need no escape, so they are checked as they are copied. */
static bool add_if_plain(struct buffer *out, struct bytes text)
{
	if (!buffer_reserve(out, text.len + 2))
		return true;
	uint8_t *to = out->p + out->len + 1;

	if (text.len >= 8) {
		for (size_t at = 0; at < text.len; at += 8) {
			size_t from = text.len - at < 8 ? text.len - 8 : at;

			if (!eight_are_plain(text.p + from))
				return false;
			memcpy(to + from, text.p + from, 8);
		}
	} else {
		for (size_t at = 0; at < text.len; at++)
			if (!is_plain(to[at] = text.p[at]))
				return false;
	}
	to[-1] = to[text.len] = '"';
	out->len += text.len + 2;
	return true;
}

void json_string(struct json_writer *w, struct bytes text)
{
	begin_value(w);
	if (add_if_plain(w->out, text))
		return;
	buffer_add_byte(w->out, '"');
	while (text.len) {
		size_t n = plain_prefix(text);

		if (n)
			buffer_add(w->out, bytes_first(text, n));
		else
			n = add_special(w->out, text, w->printable);
		text = bytes_after(text, n);
	}
	buffer_add_byte(w->out, '"');
}

void json_key(struct json_writer *w, struct bytes key)
{
	json_string(w, key);
	buffer_add_byte(w->out, ':');
	w->after_value = false;
}

void json_number(struct json_writer *w, int64_t number)
{
	begin_value(w);
	buffer_add_number(w->out, number);
}

void json_bool(struct json_writer *w, bool value)
{
	json_raw(w, value ? BYTES("true") : BYTES("false"));
}

void json_raw(struct json_writer *w, struct bytes json)
{
	begin_value(w);
	buffer_add(w->out, json);
}
