#include "taint/fingerprint.h"

#include <stdlib.h>

#include "base/oom.h"

#define FIRST_SLOTS 512
#define PRINT_SHIFT 11
#define LINK_BIT UINT64_C(0x400)
#define SOURCE_MASK UINT64_C(0xff)
#define ONE_MORE UINT64_C(0x100)
#define OTHERS_MASK UINT64_C(0x300)
#define BOILERPLATE (2 * ONE_MORE) /* three sources in all */

static bool is_same_source(const struct print_source *a, const struct print_source *b)
{
	return place_equal(&a->place, &b->place) &&
	       (a->start == b->start || bytes_equal(a->url, b->url));
}

unsigned fingerprint_add_source(struct fingerprints *p, const struct print_source *source)
{
	struct print_source copy = *source;

	copy.url = bytes_first(copy.url, FINGERPRINT_MAX_URL);
	copy.place.name = bytes_first(copy.place.name, FINGERPRINT_MAX_URL);
	for (size_t i = 0; i < p->source_count; i++)
		if (is_same_source(p->sources[i], &copy))
			return (unsigned)i + 1;
	size_t size = sizeof(copy) + copy.url.len + copy.place.name.len;
	struct print_source *kept =
		p->source_count < FINGERPRINT_MAX_SOURCES ? oom_check(malloc(size)) : NULL;
	if (!kept)
		return 0;
	uint8_t *text = (uint8_t *)(kept + 1);
	if (copy.url.len)
		copy.url.p = memcpy(text, copy.url.p, copy.url.len);
	if (copy.place.name.len)
		copy.place.name.p =
			memcpy(text + copy.url.len, copy.place.name.p, copy.place.name.len);
	*kept = copy;
	p->bytes += size;
	p->sources[p->source_count++] = kept;
	return (unsigned)p->source_count;
}

/* The print's slot, or the empty one where it belongs. */
static uint64_t *slot_of(const struct fingerprints *p, uint64_t print)
{
	size_t at = (size_t)(print >> PRINT_SHIFT) & (p->size - 1);

	while (p->slots[at] && (p->slots[at] ^ print) >> PRINT_SHIFT)
		at = (at + 1) & (p->size - 1);
	return &p->slots[at];
}

static size_t words_for(size_t slots)
{
	return slots + slots / FINGERPRINT_SLOTS_PER_SIEVE_WORD;
}

static bool grow(struct fingerprints *p)
{
	uint64_t *old = p->slots;
	size_t old_size = p->size, size = old_size ? old_size * 2 : FIRST_SLOTS;
	uint64_t *slots = size <= FINGERPRINT_MAX_SLOTS
	                          ? oom_check(calloc(words_for(size), sizeof(*slots)))
	                          : NULL;

	if (!slots)
		return false;
	p->slots = slots;
	p->size = size;
	p->bytes += (words_for(size) - words_for(old_size)) * sizeof(*slots);
	for (size_t i = 0; i < old_size; i++)
		if (old[i]) {
			*slot_of(p, old[i]) = old[i];
			*fingerprint_sieve_word(p, old[i]) |= fingerprint_sieve_bits(old[i]);
		}
	free(old);
	return true;
}

static const struct print_source *source_of(const struct fingerprints *p, uint64_t slot)
{
	return p->sources[(slot & SOURCE_MASK) - 1];
}

/* The same answer from another address is no further source. Credentials are never boilerplate. */
bool fingerprint_add(struct fingerprints *p, uint64_t print, unsigned source, unsigned flags)
{
	if (p->count >= p->size / 2 && !grow(p))
		return false;
	uint64_t *slot = slot_of(p, print), fresh = print >> PRINT_SHIFT << PRINT_SHIFT | source |
	                                            (flags & PRINT_IN_LINK ? LINK_BIT : 0);
	const struct print_source *now = p->sources[source - 1];

	p->count += !*slot;
	*fingerprint_sieve_word(p, print) |= fingerprint_sieve_bits(print);
	if (!*slot || now->credentials || flags & PRINT_SECRET) {
		*slot = fresh;
		return true;
	}
	const struct print_source *before = source_of(p, *slot);
	uint64_t others = *slot & OTHERS_MASK;
	if ((*slot & SOURCE_MASK) < source && !before->credentials && before->start != now->start &&
	    others < BOILERPLATE)
		*slot = fresh | (others + ONE_MORE);
	return true;
}

const struct print_source *fingerprint_find(const struct fingerprints *p, uint64_t print,
                                            bool *in_link)
{
	uint64_t slot = p->size ? *slot_of(p, print) : 0;

	*in_link = slot & LINK_BIT;
	return slot && (slot & OTHERS_MASK) < BOILERPLATE ? source_of(p, slot) : NULL;
}

void fingerprint_clear(struct fingerprints *p)
{
	for (size_t i = 0; i < p->source_count; i++)
		free(p->sources[i]);
	free(p->slots);
	*p = (struct fingerprints){ 0 };
}
