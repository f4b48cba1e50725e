#include "base/lru.h"

#include <stdalign.h>
#include <stdlib.h>

#include "base/oom.h"

struct entry {
	struct table_node node;
	struct bytes key; /* stands after the value */
	alignas(max_align_t) uint8_t value[];
};

int lru_init(struct lru *m, size_t max, struct counter *evictions)
{
	m->evictions = evictions;
	return table_init(&m->table, max);
}

static void release(struct table_node *node)
{
	free(CONTAINER_OF(node, struct entry, node));
}

void lru_free(struct lru *m)
{
	table_free(&m->table, release);
}

void lru_clear(struct lru *m)
{
	for (struct table_node *n; (n = m->table.oldest); release(n))
		table_remove(&m->table, n);
}

static struct table_node *find(const struct lru *m, struct bytes key)
{
	struct table_node *n =
		m->table.count ? table_find(&m->table, table_hash(&m->table, key)) : NULL;

	while (n && !bytes_equal(CONTAINER_OF(n, struct entry, node)->key, key))
		n = table_find_next(n);
	return n;
}

void *lru_get(struct lru *m, struct bytes key)
{
	struct table_node *n = find(m, key);

	if (!n)
		return NULL;
	table_touch(&m->table, n);
	return CONTAINER_OF(n, struct entry, node)->value;
}

static void drop(struct lru *m, struct table_node *n)
{
	if (!n)
		return;
	table_remove(&m->table, n);
	release(n);
}

static void forget(struct lru *m, struct bytes key)
{
	drop(m, find(m, key));
}

void *lru_put(struct lru *m, struct bytes key, size_t size)
{
	struct entry *entry = oom_check(calloc(1, sizeof(*entry) + size + key.len));

	if (!entry) {
		counter_add(m->evictions, 1);
		return NULL;
	}
	entry->key = bytes_make(memcpy(entry->value + size, key.p, key.len), key.len);
	forget(m, key);
	if (table_full(&m->table)) {
		counter_add(m->evictions, 1);
		drop(m, m->table.oldest);
	}
	table_insert(&m->table, &entry->node, table_hash(&m->table, key));
	return entry->value;
}
