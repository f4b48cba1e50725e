/* A window over the last bytes of a stream, and its keyed fingerprint. */
#ifndef STRAYFLOW_TAINT_NGRAM_H
#define STRAYFLOW_TAINT_NGRAM_H

#include "base/bytes.h"

#define NGRAM_BYTES 24
#define NGRAM_MIN_BYTES 16 /* a whole answer that is shorter than NGRAM_BYTES counts from here on  \
	                    */

/* A print's low bits need no key, so a lossy table that they index forgets alike in each run. */
#define NGRAM_UNKEYED_BITS 16

struct ngram_key {
	uint64_t words[5];
};

/* Bits are shifted in from the right, so symbols of any width rebuild the same bytes. */
struct ngram {
	uint64_t words[4]; /* the newest first */
	uint64_t bits;     /* taken since the window was emptied */
};

static inline void ngram_push(struct ngram *g, unsigned value, unsigned width)
{
	g->words[3] = g->words[3] << width | g->words[2] >> (64 - width);
	g->words[2] = g->words[2] << width | g->words[1] >> (64 - width);
	g->words[1] = g->words[1] << width | g->words[0] >> (64 - width);
	g->words[0] = g->words[0] << width | value;
	g->bits += width;
}

/* Counted from the newest. */
static inline uint8_t ngram_byte(const struct ngram *g, size_t back)
{
	return (uint8_t)(g->words[back / 8] >> back % 8 * 8);
}

static inline uint64_t ngram_word(const struct ngram *g, int i, unsigned shift)
{
	return shift ? g->words[i] >> shift | g->words[i + 1] << (64 - shift) : g->words[i];
}

static inline uint64_t ngram_mix(uint64_t a, uint64_t b)
{
	__uint128_t product = (__uint128_t)a * b;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Of the `len` bytes that end `shift` bits before the newest bit. */
static inline uint64_t ngram_print(const struct ngram *g, const struct ngram_key *key, size_t len,
                                   unsigned shift)
{
	const uint64_t *k = key->words;
	uint64_t mask =
		len == NGRAM_BYTES ? UINT64_MAX : (UINT64_C(1) << (len - NGRAM_MIN_BYTES) * 8) - 1;
	uint64_t a = ngram_word(g, 0, shift), b = ngram_word(g, 1, shift);
	uint64_t c = ngram_word(g, 2, shift) & mask;
	uint64_t keyed = ngram_mix(ngram_mix(ngram_mix(a ^ k[0], b ^ k[1]) ^ k[2], c ^ k[3]) + len,
	                           k[4] | 1);

	return keyed << NGRAM_UNKEYED_BITS |
	       (a + b * 3 + c * 5) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - NGRAM_UNKEYED_BITS);
}

/* Rules, padding and indentation have few different bytes, and prove nothing. */
static inline bool ngram_is_varied(const struct ngram *g, size_t len)
{
	uint64_t seen = 0;

	for (size_t i = 0; i < len; i++)
		seen |= UINT64_C(1) << (ngram_byte(g, i) & 63);
	return __builtin_popcountll(seen) >= 7;
}

#endif
