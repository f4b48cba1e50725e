#include "taint/symbols.h"

#include <endian.h>

#include "taint/decompress.h"
#include "taint/window.h"

static const struct {
	enum alphabet alphabet;
	uint8_t group; /* the fewest symbols that make whole bytes */
} sets[SYMBOL_SETS] = {
	[SYMBOLS_HEX] = { ALPHABET_HEX, 2 },
	[SYMBOLS_BASE32_UPPER] = { ALPHABET_BASE32, 8 },
	[SYMBOLS_BASE32_LOWER] = { ALPHABET_BASE32, 8 },
	[SYMBOLS_BASE64] = { ALPHABET_BASE64, 4 },
};

void symbol_tables_fill(struct symbol_tables *t)
{
	for (enum symbol_set set = 0; set < SYMBOL_SETS; set++)
		for (unsigned c = 0; c < 256; c++)
			t->values[set][c] = (int8_t)alphabet_value(sets[set].alphabet, (uint8_t)c);
	memset(&t->values[SYMBOLS_BASE32_UPPER]['a'], SYMBOL_FOREIGN, 26);
	memset(&t->values[SYMBOLS_BASE32_LOWER]['A'], SYMBOL_FOREIGN, 26);
	for (unsigned first = 0; first < 256; first++)
		for (unsigned second = 0; second < 256; second++)
			if (compression_may_begin((uint8_t)first, (uint8_t)second) ||
			    compression_may_begin((uint8_t)second, (uint8_t)first))
				t->header_pairs[first << 5 | second >> 3] |=
					(uint8_t)(1 << (second & 7));
}

const char *symbols_name(enum symbol_set set)
{
	return alphabet_name(sets[set].alphabet);
}

size_t symbols_lane_count(enum symbol_set set)
{
	return (size_t)sets[set].group * 2;
}

struct symbol_lane symbols_lane(enum symbol_set set, size_t number)
{
	const size_t group = sets[set].group;

	if (number < group)
		return (struct symbol_lane){ .skip = (uint8_t)number };
	/* Reversed text starts with the bits that pad its last symbol. Made-up bits fill them up.
	 */
	return (struct symbol_lane){ .bits = (uint8_t)((number - group) * 8 / group),
		                     .reversed = true };
}

/* Where a run of `least` bytes could begin. Looking from its far end skips most of ordinary text.
 */
static size_t first_possible(const int8_t *values, struct bytes text, size_t at, size_t least)
{
	for (;;) {
		size_t back = text.len - at < least ? text.len : at + least;

		while (back > at && values[text.p[back - 1]] != SYMBOL_FOREIGN)
			back--;
		if (back == at)
			return at;
		at = back;
	}
}

struct bytes symbols_next(struct symbol_run *r, const struct symbol_tables *t, enum symbol_set set,
                          struct bytes *text, uint8_t *out, bool *ended)
{
	const size_t width = alphabet_bits(sets[set].alphabet);
	const size_t least = (WINDOW_BYTES * 8 + width - 1) / width;
	const int8_t *values = t->values[set];
	size_t at = r->count ? 0 : first_possible(values, *text, 0, least), len = 0;

	*ended = false;
	while (at < text->len && !*ended) {
		/* The long middle of a run. */
		if (r->count >= 64) {
			const size_t before = len;

			for (; at < text->len && values[text->p[at]] >= 0; at++)
				out[len++] = (uint8_t)values[text->p[at]];
			r->count += len - before;
			if (at == text->len)
				break;
		}
		uint8_t c = text->p[at++];

		if (values[c] >= 0 && r->count >= least) {
			out[len++] = (uint8_t)values[c];
			r->count++;
		} else if (values[c] >= 0) {
			r->waiting[r->count++] = (uint8_t)values[c];
			if (r->count == least)
				memcpy(out, r->waiting, len = least);
		} else if (values[c] == SYMBOL_FOREIGN && !(*ended = r->count >= least)) {
			r->count = r->starts = 0;
			at = first_possible(values, *text, at, least);
		}
		if (r->count < 64 && (c == '/' || c == '.'))
			r->starts |= UINT64_C(1) << r->count;
	}
	*text = bytes_after(*text, at);
	return bytes_make(out, len);
}

struct bytes symbols_decode(struct symbol_lane *lane, enum symbol_set set, struct bytes values,
                            uint8_t *out)
{
	const unsigned width = alphabet_bits(sets[set].alphabet);
	size_t at = lane->skip < values.len ? lane->skip : values.len, len = 0;
	uint32_t held = lane->held;
	unsigned bits = lane->bits;

	lane->skip -= (uint8_t)at;
	/* Eight symbols make `width` whole bytes, and leave as many bits over as there were. */
	for (; at + 8 <= values.len; at += 8, len += width) {
		uint64_t word = 0, bytes;

		if (lane->reversed) {
			for (size_t i = 8; i--;)
				word = word << width | values.p[at + i];
			word = word << bits | held;
			held = (uint32_t)(word >> width * 8);
			bytes = htole64(word);
		} else {
			for (size_t i = 0; i < 8; i++)
				word = word << width | values.p[at + i];
			word |= (uint64_t)held << width * 8;
			held = (uint8_t)word;
			bytes = htobe64(word >> bits << (64 - width * 8));
		}
		memcpy(out + len, &bytes, sizeof(bytes)); /* there is room for a byte a symbol */
	}
	for (; !lane->reversed && at < values.len; at++) {
		held = held << width | values.p[at];
		if ((bits += width) >= 8)
			out[len++] = (uint8_t)(held >> (bits -= 8));
	}
	for (; at < values.len; at++) {
		held |= (uint32_t)values.p[at] << bits;
		if ((bits += width) < 8)
			continue;
		out[len++] = (uint8_t)held;
		held >>= 8;
		bits -= 8;
	}
	lane->held = held;
	lane->bits = (uint8_t)bits;
	return bytes_make(out, len);
}

uint64_t symbols_starts_in_lane(uint64_t starts, enum symbol_set set, size_t number)
{
	const size_t width = alphabet_bits(sets[set].alphabet);
	uint64_t offsets = 0;

	for (size_t at = number; starts && number < sets[set].group && at < 64;
	     at += sets[set].group)
		offsets |= (starts >> at & 1) << (at - number) * width / 8;
	return offsets;
}
