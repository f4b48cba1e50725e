#include "cmd/learn/learn_pattern.h"

#include "base/text.h"

#define NONE bytes_make(NULL, 0)
#define MARKER BYTES("[redacted:")
#define MARKER_HASH_DIGITS 12
#define REPLACEMENT_CHARACTER 0xfffd

struct marker {
	size_t at, end;  /* both the text's length if there is none */
	uint64_t length; /* of what is withheld */
};

struct draft {
	struct buffer text;
	enum field_privacy privacy;
	bool anchored;     /* the first word, or a path's first segment, is complete */
	size_t fixed_dots; /* since the last withheld part */
	bool withheld;
};

static struct marker find_marker(struct bytes text)
{
	for (size_t at = 0; (at += bytes_search(bytes_after(text, at), MARKER)) < text.len; at++) {
		struct bytes rest = bytes_after(text, at + MARKER.len);
		struct marker m = { .at = at };

		if (bytes_to_number(bytes_split(&rest, ':'), UINT32_MAX, &m.length) &&
		    rest.len > MARKER_HASH_DIGITS && bytes_find(rest, ']') == MARKER_HASH_DIGITS) {
			m.end = text.len - rest.len + MARKER_HASH_DIGITS + 1;
			return m;
		}
	}
	return (struct marker){ text.len, text.len, 0 };
}

/* YAML cannot spell a byte that is not UTF-8, and an alert has U+FFFD in its place. */
static void add_literal(struct draft *d, struct bytes text)
{
	while (text.len) {
		uint32_t c = 0;
		size_t len = text_decode(text, &c);

		d->anchored |= d->text.len && c == (d->privacy == PRIVACY_URL ? '/' : ' ');
		d->fixed_dots += c == '.';
		if (c == '*' || c == '?' || c == '\\')
			buffer_add_byte(&d->text, '\\');
		if (!len || !c || c == REPLACEMENT_CHARACTER)
			buffer_add_byte(&d->text, '?');
		else
			buffer_add(&d->text, bytes_first(text, len));
		text = bytes_after(text, len ? len : 1);
	}
}

/* At the start, `*` would fit every program or path, so there the length must fit too. */
static void add_withheld(struct draft *d, uint64_t length)
{
	d->withheld = true;
	d->fixed_dots = 0;
	if (d->anchored || d->privacy == PRIVACY_HOST) {
		buffer_add_byte(&d->text, '*');
		return;
	}
	for (; length && d->text.len <= LEARN_MAX_TEXT; length--)
		buffer_add_byte(&d->text, '?');
}

static void add_redacted(struct learn_patterns *p, struct draft *d, struct bytes text)
{
	struct buffer safe = { 0 };

	redact_value(p->redactor, text, d->privacy, p->flags | REDACT_NO_HASH, &safe);
	d->text.failed |= safe.failed;
	for (struct bytes rest = buffer_bytes(&safe); rest.len;) {
		struct marker m = find_marker(rest);

		add_literal(d, bytes_first(rest, m.at));
		if (m.at < rest.len)
			add_withheld(d, m.length);
		rest = bytes_after(rest, m.end);
	}
	buffer_free(&safe);
}

static struct bytes keep(struct learn_patterns *p, struct buffer *text, bool good)
{
	struct bytes kept =
		good && !text->failed ? arena_copy(&p->arena, buffer_bytes(text)) : NONE;

	buffer_free(text);
	return kept;
}

struct bytes learn_pattern(struct learn_patterns *p, struct bytes text, enum field_privacy privacy)
{
	struct draft d = { .privacy = privacy };

	if (text.len > LEARN_MAX_TEXT || (p->unredacted && find_marker(text).at < text.len))
		return NONE;
	while (text.len) {
		struct marker m = find_marker(text);

		add_redacted(p, &d, bytes_first(text, m.at));
		if (m.at < text.len)
			add_withheld(&d, m.length);
		text = bytes_after(text, m.end);
	}
	bool lacks_domain = privacy == PRIVACY_HOST && d.withheld && d.fixed_dots < 2;
	return keep(p, &d.text, !lacks_domain && d.text.len <= LEARN_MAX_TEXT);
}

/* A number, a UUID or digest, or a long word with several digits. */
static bool is_id(struct bytes segment)
{
	size_t digits = 0, hex = 0, word = 0;

	for (size_t i = 0; i < segment.len; i++) {
		uint8_t c = segment.p[i];

		digits += ascii_is_digit(c);
		hex += ascii_hex_value(c) >= 0 || c == '-';
		word += ascii_is_digit(c) || ascii_is_letter(c) || c == '_';
	}
	return digits && (digits == segment.len || (hex == segment.len && hex >= 8) ||
	                  (word == segment.len && word >= 20 && digits >= 3));
}

struct bytes learn_pattern_of_path(struct learn_patterns *p, struct bytes path)
{
	struct bytes rest = learn_pattern(p, path, PRIVACY_URL);
	struct buffer out = { 0 };
	bool good = rest.p;

	/* The first segment stays, for the reason that add_withheld() gives. */
	for (size_t slashes = 0; rest.len; slashes++) {
		size_t end = bytes_find(rest, '/');
		struct bytes segment = bytes_first(rest, end);

		buffer_add(&out, slashes > 1 && is_id(segment) ? BYTES("*") : segment);
		if (end < rest.len)
			buffer_add_byte(&out, '/');
		rest = bytes_after(rest, end + 1);
	}
	return keep(p, &out, good);
}

struct bytes learn_pattern_as_glob(struct learn_patterns *p, struct bytes pattern)
{
	struct buffer out = { 0 };
	bool good = pattern.p;

	for (size_t i = 0; good && i < pattern.len; i++) {
		bool escaped = pattern.p[i] == '\\' && i + 1 < pattern.len;

		i += escaped;
		good = pattern.p[i] != (escaped ? '*' : '?');
		buffer_add_byte(&out, pattern.p[i]);
	}
	return keep(p, &out, good);
}

void learn_add_quoted(struct buffer *out, struct bytes text)
{
	buffer_add_byte(out, '"');
	while (text.len) {
		uint32_t c = 0;
		size_t len = text_decode(text, &c);

		if (!len)
			c = REPLACEMENT_CHARACTER;
		if (c == '"' || c == '\\')
			buffer_add_byte(out, '\\');
		if (c >= ' ' && c <= '~')
			buffer_add_byte(out, (uint8_t)c);
		else
			buffer_printf(out, c > 0xffff ? "\\U%08x" : "\\u%04x", c);
		text = bytes_after(text, len ? len : 1);
	}
	buffer_add_byte(out, '"');
}
