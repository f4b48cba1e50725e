/* An input as UTF-8 text: without a byte-order mark, and converted if it is UTF-16. */
#ifndef STRAYFLOW_SOURCE_LOGS_TEXT_H
#define STRAYFLOW_SOURCE_LOGS_TEXT_H

#include "base/buffer.h"
#include "base/input.h"

enum log_encoding {
	ENCODING_UTF8,
	ENCODING_UTF16LE,
	ENCODING_UTF16BE,
	ENCODING_HELD /* it has no input, and all of it is in `converted` */
};

struct log_text {
	struct input *input; /* borrowed */
	enum log_encoding encoding;
	struct buffer converted;
	size_t consumed; /* of `converted` */
};

int log_text_init(struct log_text *t, struct input *input, struct error *error);
/* A copy of text that has been read already. */
int log_text_hold(struct log_text *t, struct bytes text);
void log_text_free(struct log_text *t);

/* As input_peek() and input_consume(). */
int log_text_peek(struct log_text *t, size_t want, struct bytes *out, struct error *error);
void log_text_consume(struct log_text *t, size_t n);

#endif
