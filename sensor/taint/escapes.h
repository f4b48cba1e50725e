/* Undoes backslash or percent escapes in a stream. What is no escape stays as it is. */
#ifndef STRAYFLOW_TAINT_ESCAPES_H
#define STRAYFLOW_TAINT_ESCAPES_H

#include "base/bytes.h"

#define ESCAPE_MAX_BYTES 12 /* a surrogate pair */

/* Start with all zeroes. */
struct unescaper {
	uint8_t begun[ESCAPE_MAX_BYTES];
	uint8_t len;
};

/*
 * `mark` is '\\' or '%'. `out` needs room for ESCAPE_MAX_BYTES more than the text. An escape that
 * the text leaves unfinished waits in `u` for the next text.
 */
struct bytes escapes_undo(struct unescaper *u, uint8_t mark, struct bytes text, uint8_t *out);

#endif
