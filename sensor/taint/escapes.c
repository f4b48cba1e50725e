#include "taint/escapes.h"

#include "base/text.h"

enum {
	NO_ESCAPE = -1,
	UNFINISHED = -2
};

static int read_digits(struct bytes text, size_t count)
{
	int value = 0;

	for (size_t i = 0; i < text.len && i < count; i++) {
		if (ascii_hex_value(text.p[i]) < 0)
			return NO_ESCAPE;
		value = value * 16 + ascii_hex_value(text.p[i]);
	}
	return text.len < count ? UNFINISHED : value;
}

/* \uXXXX, or two of them for a character beyond U+FFFF (RFC 8259, 7). */
static int read_character(struct bytes escape)
{
	int high = read_digits(bytes_after(escape, 2), 4);
	struct bytes second = bytes_after(escape, 6);

	if (high < 0xd800 || high > 0xdbff)
		return high;
	if (!bytes_starts(BYTES("\\u"), bytes_first(second, 2)))
		return NO_ESCAPE;
	int low = read_digits(bytes_after(second, 2), 4);
	return low < 0 ? low : 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

static int read_escape(struct bytes escape)
{
	static const char letters[] = "nrt\\\"'/", values[] = "\n\r\t\\\"'/";

	if (escape.len < 2)
		return UNFINISHED;
	if (escape.p[0] == '%')
		return read_digits(bytes_after(escape, 1), 2);
	if (escape.p[1] == 'x')
		return read_digits(bytes_after(escape, 2), 2);
	if (escape.p[1] == 'u')
		return read_character(escape);
	const char *letter = memchr(letters, escape.p[1], sizeof(letters) - 1);
	return letter ? values[letter - letters] : NO_ESCAPE;
}

struct bytes escapes_undo(struct unescaper *u, uint8_t mark, struct bytes text, uint8_t *out)
{
	size_t len = 0;

	while (text.len) {
		size_t plain = u->len ? 0 : bytes_find(text, mark);

		if (plain) {
			memcpy(out + len, text.p, plain);
			len += plain;
			text = bytes_after(text, plain);
			continue;
		}
		u->begun[u->len++] = text.p[0];
		int value = read_escape(bytes_make(u->begun, u->len));
		if (value == NO_ESCAPE) {
			/* The last byte is read again, since it may begin the next escape. */
			memcpy(out + len, u->begun, u->len - 1u);
			len += u->len - 1u;
			u->len = 0;
			continue;
		}
		text = bytes_after(text, 1);
		if (value == UNFINISHED)
			continue;
		if (u->begun[1] == 'u')
			len += text_encode((uint32_t)value, out + len);
		else
			out[len++] = (uint8_t)value;
		u->len = 0;
	}
	return bytes_make(out, len);
}
