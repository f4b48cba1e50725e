/* Numbers as a spreadsheet shows them: 1,234.5, 1.234,5, 1 234,5 and 1'234.5. */
#ifndef STRAYFLOW_SOURCE_LOGS_NUMERAL_H
#define STRAYFLOW_SOURCE_LOGS_NUMERAL_H

#include "base/bytes.h"

#define NUMERAL_SIZE 48 /* no longer text is a number */

/* In the order of the words of --decimal-mark. */
enum decimal_mark {
	DECIMAL_UNKNOWN,
	DECIMAL_POINT,
	DECIMAL_COMMA,
};

/* A number with no separators but a decimal point. */
struct numeral {
	char text[NUMERAL_SIZE];
	size_t len; /* 0 if there is none */
};

static inline struct bytes numeral_bytes(const struct numeral *n)
{
	return bytes_make(n->text, n->len);
}

/* Reads the text as written with this mark. Thousands must come in threes. */
struct numeral numeral_read(struct bytes text, enum decimal_mark mark);
/* False unless it is a whole number from 0 up, as 443, 443.00 and 2.5E+05 are. */
bool numeral_whole(const struct numeral *n, int64_t *out);

#endif
