#include "base/text.h"

#define MAX_WORD 64

size_t text_decode(struct bytes b, uint32_t *code_point)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };

	if (!b.len)
		return 0;
	if (b.p[0] < 0x80) {
		*code_point = b.p[0];
		return 1;
	}
	size_t len = b.p[0] >= 0xf0 ? 4 : b.p[0] >= 0xe0 ? 3 : 2;
	if (b.p[0] < 0xc0 || b.p[0] > 0xf4 || b.len < len)
		return 0;
	uint32_t c = b.p[0] & (0x7fu >> len);
	for (size_t i = 1; i < len; i++) {
		if ((b.p[i] & 0xc0) != 0x80)
			return 0;
		c = c << 6 | (b.p[i] & 0x3f);
	}
	if (c < smallest[len] || c > 0x10ffff || (c >= 0xd800 && c <= 0xdfff))
		return 0;
	*code_point = c;
	return len;
}

size_t text_valid_length(struct bytes b)
{
	uint32_t code_point;
	uint64_t words[4];
	size_t at = 0;

	while (at < b.len) {
		if (b.len - at >= sizeof(words)) {
			memcpy(words, b.p + at, sizeof(words));
			if (!((words[0] | words[1] | words[2] | words[3]) & 0x8080808080808080)) {
				at += sizeof(words);
				continue;
			}
		}
		for (size_t end = at + sizeof(words), len; at < end && at < b.len; at += len)
			if (!(len = b.p[at] < 0x80 ? 1
			                           : text_decode(bytes_after(b, at), &code_point)))
				return at;
	}
	return at;
}

size_t text_encode(uint32_t code_point, uint8_t *out)
{
	static const uint8_t lead[] = { 0, 0, 0xc0, 0xe0, 0xf0 };
	size_t len = code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;

	for (size_t i = len - 1; i; i--, code_point >>= 6)
		out[i] = (uint8_t)(0x80 | (code_point & 0x3f));
	out[0] = (uint8_t)(lead[len] | code_point);
	return len;
}

bool text_is_control(uint32_t c)
{
	return c < 0x20 || (c >= 0x7f && c <= 0x9f) || c == 0x61c || c == 0x200e || c == 0x200f ||
	       (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

int text_high_byte(struct bytes digits)
{
	int high = digits.len < 2 ? -1 : ascii_hex_value(digits.p[0]);
	int low = high < 8 ? -1 : ascii_hex_value(digits.p[1]);

	return low < 0 ? -1 : high * 16 + low;
}

size_t text_decode_for_output(struct bytes b, uint32_t *code_point)
{
	const struct bytes start = BYTES(TEXT_REPLACEMENT "\\x");

	if (bytes_starts(b, start) && text_high_byte(bytes_after(b, start.len)) >= 0)
		return 0;
	return text_decode(b, code_point);
}

void text_add_printable(struct buffer *out, struct bytes text)
{
	while (text.len) {
		uint32_t c = 0;
		size_t len = text_decode_for_output(text, &c);

		if (len && !text_is_control(c))
			buffer_add(out, bytes_first(text, len));
		else if (len > 1)
			buffer_printf(out, "\\u%04x", c);
		else
			buffer_printf(out, "%s\\x%02x", len ? "" : TEXT_REPLACEMENT, text.p[0]);
		text = bytes_after(text, len ? len : 1);
	}
}

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* Levenshtein's distance, with a swap of two neighbours as one edit. */
static size_t text_distance(struct bytes a, struct bytes b)
{
	uint8_t cost[MAX_WORD + 1][MAX_WORD + 1];

	if (a.len > MAX_WORD || b.len > MAX_WORD)
		return bytes_equal_nocase(a, b) ? 0 : a.len + b.len;
	for (size_t i = 0; i <= a.len; i++) {
		for (size_t j = 0; j <= b.len; j++) {
			if (!i || !j) {
				cost[i][j] = (uint8_t)(i + j);
				continue;
			}
			uint8_t x = ascii_lower(a.p[i - 1]), y = ascii_lower(b.p[j - 1]);
			size_t best = smaller(smaller(cost[i - 1][j], cost[i][j - 1]) + 1,
			                      cost[i - 1][j - 1] + (size_t)(x != y));
			if (i > 1 && j > 1 && x == ascii_lower(b.p[j - 2]) &&
			    y == ascii_lower(a.p[i - 2]))
				best = smaller(best, cost[i - 2][j - 2] + (size_t)1);
			cost[i][j] = (uint8_t)best;
		}
	}
	return cost[a.len][b.len];
}

void text_suggest(struct text_suggestion *s, struct bytes candidate)
{
	size_t distance = text_distance(s->word, candidate);

	if (distance <= 1 + s->word.len / 5 && (!s->best.len || distance < s->distance)) {
		s->best = candidate;
		s->distance = distance;
	}
}
