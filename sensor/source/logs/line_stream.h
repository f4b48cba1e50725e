/* The lines of a text, without their breaks. Blank ones are passed over. */
#ifndef STRAYFLOW_SOURCE_LOGS_LINE_STREAM_H
#define STRAYFLOW_SOURCE_LOGS_LINE_STREAM_H

#include "base/text_input.h"

#define LINE_STREAM_MAX ((size_t)1 << 20)

/* Start with { .text = ... }. */
struct line_stream {
	struct text_input *text;
	uint64_t number; /* of the last line */
	bool overlong;   /* the present line is too long, and is being skipped */
	bool bare_cr;    /* a carriage return ends a line too */
};

/* Strips the byte-order mark inside joined files, a crash's zero bytes, and carriage returns. */
struct bytes line_stream_tidy(struct bytes line);
/* Whether a text that starts so has its lines ended by carriage returns alone. */
bool line_stream_has_bare_cr(struct bytes start);

/*
 * 1 with a line, which is borrowed until the next call; 0 at the end; or a negative errno, after
 * which it may be called again. A line that is too long has a NULL `p`.
 */
int line_stream_next(struct line_stream *s, struct bytes *line, struct error *error);

#endif
