#include "taint/prints.h"

#include <stdlib.h>

#include "base/oom.h"

#define FEWEST_SLOTS 32
#define SLOTS_PER_FILTER_WORD 8

/* The print's slot, or the empty one where it belongs. */
struct print_slot *prints_probe(const struct prints *p, uint64_t print)
{
	size_t at = print_index(print, p->size);

	while (p->slots[at].word && (p->slots[at].word ^ print) & ~PRINT_FREE_BITS)
		at = at + 1 == p->size ? 0 : at + 1;
	return &p->slots[at];
}

static void place_slot(struct prints *p, struct print_slot slot)
{
	struct print_slot *at = prints_probe(p, slot.word);

	p->count += !at->word;
	*at = slot;
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that resize() replaces *p whole */
	p->filter[print_index(slot.word, p->filter_words)] |= print_filter_bits(slot.word);
}

static bool resize(struct prints *p, size_t size)
{
	struct prints fresh = { .size = size, .filter_words = size / SLOTS_PER_FILTER_WORD };

	fresh.slots = oom_check(calloc(size, sizeof(*fresh.slots)));
	fresh.filter = oom_check(calloc(fresh.filter_words, sizeof(*fresh.filter)));
	if (!fresh.slots || !fresh.filter) {
		prints_clear(&fresh);
		return false;
	}
	for (size_t i = 0; i < p->size; i++)
		if (p->slots[i].word)
			place_slot(&fresh, p->slots[i]);
	prints_clear(p);
	*p = fresh;
	return true;
}

bool prints_put(struct prints *p, struct print_slot slot)
{
	if (p->count >= p->size / 4 * 3 && !resize(p, p->size + p->size / 2 + FEWEST_SLOTS))
		return false;
	place_slot(p, slot);
	return true;
}

bool prints_repack(struct prints *p)
{
	if (p->count)
		return resize(p, p->count + p->count / 2 + FEWEST_SLOTS);
	prints_clear(p);
	return true;
}

size_t prints_bytes(const struct prints *p)
{
	return p->size * sizeof(*p->slots) + p->filter_words * sizeof(*p->filter);
}

void prints_clear(struct prints *p)
{
	free(p->slots);
	free(p->filter);
	*p = (struct prints){ 0 };
}
