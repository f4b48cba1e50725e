/* An input as UTF-8 text with no byte-order mark. base/encoding.h says how it is converted. */
#ifndef STRAYFLOW_BASE_TEXT_INPUT_H
#define STRAYFLOW_BASE_TEXT_INPUT_H

#include "base/encoding.h"
#include "base/input.h"

struct text_input {
	struct input *input; /* borrowed; NULL if all the text is in `converted` */
	struct encoding encoding;
	struct buffer converted;
	size_t consumed; /* of `converted` */
	size_t checked;  /* how much of the text ahead is known to be UTF-8 */
	bool not_utf8;   /* some of the text that was peeked at is not */
};

/* `encoding` is the character set of an input with no byte-order mark, or NULL for UTF-8. */
int text_input_init(struct text_input *t, struct input *input, const char *encoding,
                    struct error *error);
/* Gives a copy of text that is UTF-8 already, in place of an input's. */
int text_input_hold(struct text_input *t, struct bytes text);
void text_input_free(struct text_input *t); /* accepts one of all zeroes */

/* As input_peek() and input_consume(). */
int text_input_peek(struct text_input *t, size_t want, struct bytes *out, struct error *error);
void text_input_consume(struct text_input *t, size_t n);

#endif
