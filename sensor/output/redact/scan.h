/*
 * Finds what redaction must withhold. Independent passes mark bytes of a text whose %XX escapes
 * are already undone; each takes time in proportion to the text's length.
 */
#ifndef STRAYFLOW_OUTPUT_REDACT_SCAN_H
#define STRAYFLOW_OUTPUT_REDACT_SCAN_H

#include "event/field.h"

#define SPACE " \t\r\n"

enum {
	SCAN_SECRET = 1,
	SCAN_ESCAPED = 2, /* the byte was written %XX, so it is data and no delimiter */
};

/* A stretch of text, with one mark for each byte. */
struct scan {
	const uint8_t *p;
	uint8_t *marks;
	size_t len;
	bool has_escapes; /* the whole value may */
};

static inline struct scan scan_part(struct scan s, size_t from, size_t to)
{
	return (struct scan){ s.p + from, s.marks + from, to - from, s.has_escapes };
}

static inline struct bytes scan_bytes(struct scan s, size_t from, size_t to)
{
	return bytes_make(s.p + from, to - from);
}

static inline void scan_withhold(struct scan s, size_t from, size_t to)
{
	for (; from < to; from++)
		s.marks[from] |= SCAN_SECRET;
}

static inline bool scan_is_alnum(uint8_t c)
{
	return (uint8_t)((c | 0x20) - 'a') < 26 || ascii_is_digit(c);
}

/* A literal set becomes a test of bits. */
static inline __attribute__((always_inline)) bool scan_is_one_of(uint8_t c, const char *set)
{
	bool found = false;

	if (!__builtin_constant_p(strlen(set)))
		return c && strchr(set, c);
#pragma GCC unroll 16
	for (size_t i = 0; i < strlen(set); i++)
		found |= (uint8_t)set[i] == c;
	return found;
}

/* The first unescaped delimiter from `from` on, or the length. No delimiter is alphanumeric. */
static inline __attribute__((always_inline)) size_t scan_until(struct scan s, size_t from,
                                                               const char *delimiters)
{
	while (from < s.len && (scan_is_alnum(s.p[from]) || (s.marks[from] & SCAN_ESCAPED) ||
	                        !scan_is_one_of(s.p[from], delimiters)))
		from++;
	return from;
}

#endif
