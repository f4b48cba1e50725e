#include "cmd/report/intern.h"

int intern_init(struct intern *p)
{
	*p = (struct intern){ 0 };
	return table_init(&p->table, UINT32_MAX);
}

void intern_free(struct intern *p)
{
	table_free(&p->table, NULL);
	arena_free(&p->arena);
}

static uint64_t hash_of(const struct intern *p, uint32_t tag, struct bytes text)
{
	return table_hash(&p->table, text) + tag;
}

static const struct intern_entry *find(const struct intern *p, uint64_t hash, uint32_t tag,
                                       struct bytes text)
{
	for (struct table_node *n = table_find(&p->table, hash); n; n = table_find_next(n)) {
		const struct intern_entry *entry = CONTAINER_OF(n, struct intern_entry, node);

		if (entry->tag == tag && bytes_equal(bytes_make(entry->text, entry->len), text))
			return entry;
	}
	return NULL;
}

bool intern_holds(const struct intern *p, uint32_t tag, struct bytes text)
{
	return find(p, hash_of(p, tag, text), tag, text);
}

uint32_t intern_add(struct intern *p, uint32_t tag, struct bytes text)
{
	uint64_t hash = hash_of(p, tag, text);
	const struct intern_entry *known = find(p, hash, tag, text);

	if (known)
		return known->number;
	struct intern_entry *entry = arena_alloc(&p->arena, sizeof(*entry) + text.len);

	if (!entry) {
		p->failed = true;
		return 0;
	}
	*entry = (struct intern_entry){ .number = (uint32_t)p->count++,
		                        .tag = tag,
		                        .len = text.len };
	if (text.len)
		memcpy(entry->text, text.p, text.len);
	p->bytes += text.len;
	table_insert(&p->table, &entry->node, hash);
	return entry->number;
}
