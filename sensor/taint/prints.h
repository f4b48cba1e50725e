/* A table of windows' prints, with a small filter in front. It holds none of the data. */
#ifndef STRAYFLOW_TAINT_PRINTS_H
#define STRAYFLOW_TAINT_PRINTS_H

#include "taint/window.h"

struct __attribute__((packed, aligned(4))) print_slot {
	uint64_t word;           /* the print, and the owner's flags in its free bits; 0 if empty */
	uint16_t extent, offset; /* where the window stood, in the owner's terms */
};

/* Start with all zeroes. */
struct prints {
	struct print_slot *slots;
	uint64_t *filter; /* a Bloom filter, which fits a cache where the slots do not */
	size_t size, count, filter_words;
};

static inline __attribute__((always_inline)) size_t print_index(uint64_t print, size_t size)
{
	return (size_t)((print >> 32) * size >> 32);
}

static inline __attribute__((always_inline)) uint64_t print_filter_bits(uint64_t print)
{
	return UINT64_C(1) << (print >> 26 & 63) | UINT64_C(1) << (print >> 20 & 63) |
	       UINT64_C(1) << (print >> 14 & 63);
}

struct print_slot *prints_probe(const struct prints *p, uint64_t print);

/* The print's slot, or NULL. */
static inline __attribute__((always_inline)) struct print_slot *prints_find(const struct prints *p,
                                                                            uint64_t print)
{
	if (!p->size || print_filter_bits(print) & ~p->filter[print_index(print, p->filter_words)])
		return NULL;
	struct print_slot *slot = prints_probe(p, print);
	return slot->word ? slot : NULL;
}

/* Adds the slot, or replaces the one with its print. False when memory runs out. */
bool prints_put(struct prints *p, struct print_slot slot);
/* After the owner has emptied slots and lowered `count`: moves the rest into a smaller table. */
bool prints_repack(struct prints *p);
size_t prints_bytes(const struct prints *p);
void prints_clear(struct prints *p);

#endif
