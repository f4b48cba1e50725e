/* A window is twelve bytes in a row. Its print is a keyed hash, from which they cannot be read. */
#ifndef STRAYFLOW_TAINT_WINDOW_H
#define STRAYFLOW_TAINT_WINDOW_H

#include "base/bytes.h"

#define WINDOW_BYTES 12
#define PRINT_FREE_BITS UINT64_C(0x3f) /* are zero in a print, which as a whole never is */

struct window_key {
	uint64_t mask, factor;
};

/* The first eight bytes and the last eight, backwards. Reversing a window swaps the two. */
struct window {
	uint64_t front, back;
};

/* Case is ignored, since clients change that of names. */
static inline __attribute__((always_inline)) struct window window_at(const uint8_t *p)
{
	const uint64_t lower = UINT64_C(0x2020202020202020);
	uint64_t front, back;

	memcpy(&front, p, sizeof(front));
	memcpy(&back, p + WINDOW_BYTES - sizeof(back), sizeof(back));
	return (struct window){ front | lower, __builtin_bswap64(back) | lower };
}

/* It is the same for the reversed window, so one look-up finds both. */
static inline __attribute__((always_inline)) uint64_t window_print(struct window w,
                                                                   const struct window_key *key)
{
	__uint128_t product = (__uint128_t)(w.front ^ key->mask) * (w.back ^ key->mask);
	uint64_t mixed = ((uint64_t)product ^ (uint64_t)(product >> 64)) * (key->factor | 1);

	return (mixed & ~PRINT_FREE_BITS) | (PRINT_FREE_BITS + 1);
}

/* Tells a window from its reverse. */
static inline bool window_descends(struct window w)
{
	return w.front > w.back;
}

/* A form writes a space as a plus. Text passes through this before its windows are taken. */
static inline void window_level_spaces(uint8_t *text, size_t len)
{
	for (uint8_t *p = text; (p = memchr(p, '+', len - (size_t)(p - text)));)
		*p++ = ' ';
}

#endif
