/* Untrusted bytes as text. */
#ifndef STRAYFLOW_BASE_TEXT_H
#define STRAYFLOW_BASE_TEXT_H

#include "base/buffer.h"

/* U+FFFD, the replacement character, in UTF-8. */
#define TEXT_REPLACEMENT "\xef\xbf\xbd"

/* The length of the well-formed UTF-8 character that b starts with (RFC 3629), or 0. */
size_t text_decode(struct bytes b, uint32_t *code_point);
/* How many bytes at its start are well-formed UTF-8. */
size_t text_valid_length(struct bytes b);
/* Writes a code point as UTF-8, and returns its length. */
size_t text_encode(uint32_t code_point, uint8_t *out);
/* True for what steers a terminal or a reader: C0, DEL, C1, line separators, bidi controls. */
bool text_is_control(uint32_t code_point);
/* The byte from 0x80 up that the text's first two characters spell in hexadecimal, or -1. */
int text_high_byte(struct bytes digits);
/*
 * As text_decode(), for outputs, which write a byte that is not UTF-8 as U+FFFD and \xNN. Where
 * the text itself starts with those five characters it is 0 too, so that the two never look alike.
 */
size_t text_decode_for_output(struct bytes b, uint32_t *code_point);
/*
 * Adds text that is safe on one line of a terminal. A control character becomes \xNN or \uNNNN,
 * and a byte that is not UTF-8 becomes U+FFFD and \xNN.
 */
void text_add_printable(struct buffer *out, struct bytes text);

/* Finds the candidate nearest to a misspelt word. Start with { .word = ... }. */
struct text_suggestion {
	struct bytes word;
	struct bytes best; /* empty if none is near enough */
	size_t distance;
};

void text_suggest(struct text_suggestion *s, struct bytes candidate);

#endif
