#include "cmd/learn/learn_store.h"

static bool is_before(struct bytes a, struct bytes b)
{
	size_t common = a.len < b.len ? a.len : b.len;
	int order = common ? memcmp(a.p, b.p, common) : 0;

	return order ? order < 0 : a.len < b.len;
}

static size_t place_of(const struct learn_set *set, struct bytes key)
{
	size_t low = 0, high = set->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (is_before(set->items[middle].key, key))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct learn_item *learn_set_find(const struct learn_set *set, struct bytes key)
{
	size_t at = place_of(set, key);

	return at < set->count && bytes_equal(set->items[at].key, key) ? &set->items[at] : NULL;
}

struct learn_item *learn_set_add(struct learn_store *store, struct learn_set *set, struct bytes key,
                                 size_t max)
{
	size_t at = place_of(set, key);
	struct learn_item *items = set->items;

	if (at < set->count && bytes_equal(items[at].key, key))
		return &items[at];
	if (set->count >= max)
		return NULL;
	/* The array doubles whenever its length is a power of two. */
	if ((set->count & (set->count - 1)) == 0) {
		items = arena_array(&store->arena, set->count * 2 + 1, sizeof(*items));
		if (items && set->count)
			memcpy(items, set->items, set->count * sizeof(*items));
	}
	key = arena_copy(&store->arena, key);
	if (!items || !key.p) {
		store->failed = true;
		return NULL;
	}
	memmove(items + at + 1, items + at, (set->count++ - at) * sizeof(*items));
	items[at] = (struct learn_item){ .key = key };
	set->items = items;
	return &items[at];
}

void learn_entry_count(struct learn_entry *entry, const struct event *e, enum learn_input input,
                       uint64_t count)
{
	struct learn_count *seen = &entry->counts[input];

	if (seen->count && seen->time == e->time && seen->record == e->origin.record)
		return;
	*seen = (struct learn_count){ seen->count + count, e->time, e->origin.record };
	if (e->time && (!entry->first || e->time < entry->first))
		entry->first = e->time;
	if (e->time > entry->last)
		entry->last = e->time;
}
