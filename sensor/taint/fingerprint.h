/* The fingerprints of what one agent has received, each with its source. It holds none of the data.
 */
#ifndef STRAYFLOW_TAINT_FINGERPRINT_H
#define STRAYFLOW_TAINT_FINGERPRINT_H

#include "enrich/place.h"

#define FINGERPRINT_MAX_SLOTS ((size_t)1 << 19)
#define FINGERPRINT_MAX_SOURCES 255
#define FINGERPRINT_MAX_URL 512

/* One answer, or several with the same path or the same start. */
struct print_source {
	struct place place;
	struct bytes url; /* without its query */
	uint64_t start;   /* a hash of the first piece of its content */
	bool credentials;
};

/* Start with all zeroes. */
struct fingerprints {
	uint64_t *slots; /* 53 bits of fingerprint, 1 for a link, 2 of how many sources had it, 8 of
	                    the latest */
	size_t size, count;
	struct print_source *sources[FINGERPRINT_MAX_SOURCES];
	size_t source_count;
	size_t bytes;
};

/* The source's number, from 1; 0 if there is no room. It is copied. */
unsigned fingerprint_add_source(struct fingerprints *p, const struct print_source *source);

enum {
	PRINT_IN_LINK = 1, /* the window lies inside a URL */
	PRINT_SECRET = 2,  /* it is never boilerplate, however many answers share it */
};

/* False if there is no room. */
bool fingerprint_add(struct fingerprints *p, uint64_t print, unsigned source, unsigned flags);
/* NULL if it is unknown, or if so many sources share it that it is boilerplate. */
const struct print_source *fingerprint_find(const struct fingerprints *p, uint64_t print,
                                            bool *in_link);
void fingerprint_clear(struct fingerprints *p);

#define FINGERPRINT_SLOTS_PER_SIEVE_WORD 8

/* A Bloom filter follows the slots. It fits a cache where they do not, and spares most look-ups. */
static inline uint64_t *fingerprint_sieve_word(const struct fingerprints *p, uint64_t print)
{
	return &p->slots[p->size +
	                 (print >> 16 & (p->size / FINGERPRINT_SLOTS_PER_SIEVE_WORD - 1))];
}

static inline uint64_t fingerprint_sieve_bits(uint64_t print)
{
	return UINT64_C(1) << (print >> 58) | UINT64_C(1) << (print >> 52 & 63) |
	       UINT64_C(1) << (print >> 46 & 63);
}

static inline bool fingerprint_may_hold(const struct fingerprints *p, uint64_t print)
{
	return p->size && !(fingerprint_sieve_bits(print) & ~*fingerprint_sieve_word(p, print));
}

#endif
