#include "source/logs/formats/columns.h"

void columns_clear(struct columns *c)
{
	arena_free(&c->arena);
	c->count = 0;
}

bool columns_add(struct columns *c, struct bytes name)
{
	struct bytes copy =
		c->count < COLUMNS_MAX ? arena_copy(&c->arena, name) : bytes_make(NULL, 0);

	if (copy.p)
		c->names[c->count++] = copy;
	return copy.p;
}

void columns_from_words(struct columns *c, struct bytes line)
{
	columns_clear(c);
	for (struct bytes word; (word = columns_next_word(&line)).p && columns_add(c, word);)
		continue;
}

static bool is_blank(uint8_t c)
{
	return c == ' ' || c == '\t';
}

/* A closing quote or bracket counts only at a word's end: not all writers escape inner ones. */
static size_t find_closer(struct bytes b, uint8_t closer)
{
	for (size_t at = 0; (at += bytes_find(bytes_after(b, at), closer)) < b.len; at++) {
		size_t backslashes = 0;

		while (backslashes < at && b.p[at - 1 - backslashes] == '\\')
			backslashes++;
		if (backslashes % 2 == 0 && (at + 1 == b.len || is_blank(b.p[at + 1])))
			return at;
	}
	return b.len;
}

struct bytes columns_next_word(struct bytes *rest)
{
	struct bytes b = *rest;

	while (b.len && is_blank(b.p[0]))
		b = bytes_after(b, 1);
	*rest = b;
	if (!b.len)
		return bytes_make(NULL, 0);
	/* A bracket opens a date, unless it is an IPv6 address's. */
	bool enclosed = b.p[0] == '"' || (b.p[0] == '[' && bytes_find(bytes_first(b, 6), ':') ==
	                                                           bytes_first(b, 6).len);
	struct bytes inside = bytes_after(b, enclosed);
	size_t end = enclosed ? find_closer(inside, b.p[0] == '"' ? '"' : ']')
	                      : bytes_find(bytes_first(b, bytes_find(b, ' ')), '\t');

	*rest = bytes_after(inside, end + 1);
	return bytes_first(inside, end);
}

struct bytes columns_unescape(struct record *r, struct bytes text)
{
	uint8_t *out =
		bytes_find(text, '\\') < text.len ? arena_alloc(&r->event.arena, text.len) : NULL;
	size_t len = 0;

	if (!out)
		return text;
	for (size_t i = 0; i < text.len; i++) {
		uint8_t c = text.p[i], next = c == '\\' && i + 1 < text.len ? text.p[i + 1] : 0;

		if (next == 'x' && i + 3 < text.len && ascii_hex_value(text.p[i + 2]) >= 0 &&
		    ascii_hex_value(text.p[i + 3]) >= 0) {
			c = (uint8_t)(ascii_hex_value(text.p[i + 2]) * 16 +
			              ascii_hex_value(text.p[i + 3]));
			i += 3;
		} else if (next == '"' || next == '\\') {
			c = text.p[++i];
		}
		out[len++] = c;
	}
	return bytes_make(out, len);
}

void columns_put(struct record *r, struct bytes name, struct bytes value)
{
	if (value.p && !bytes_equal(value, BYTES("-")))
		record_add(r, name, value, NATIVE_TEXT);
}

size_t columns_put_words(struct record *r, const char *names, struct bytes *rest)
{
	struct bytes left = bytes_of(names), word;
	size_t count = 0;
	bool escapes = bytes_find(*rest, '\\') < rest->len;

	for (; left.len && (word = columns_next_word(rest)).p; count++)
		columns_put(r, bytes_split(&left, ' '), escapes ? columns_unescape(r, word) : word);
	return count;
}

bool columns_is_number(struct bytes text)
{
	uint64_t ignored;

	return bytes_to_number(text, UINT64_MAX, &ignored);
}
