#include "flow/dns_cache.h"

#include <errno.h>
#include <stdlib.h>

#include "base/timestamp.h"

/* Programs keep an address far longer than its record's time to live, so that is not used. */
#define NAME_LIFETIME (SECOND * 3600 * 24)

struct name {
	struct table_node node;
	struct address address;
	int64_t time;
	size_t len;
	uint8_t text[];
};

static void free_name(struct table_node *node)
{
	free(CONTAINER_OF(node, struct name, node));
}

int dns_cache_init(struct dns_cache *cache, size_t max, struct counter *evicted)
{
	cache->evicted = evicted;
	return table_init(&cache->table, max);
}

void dns_cache_free(struct dns_cache *cache)
{
	table_free(&cache->table, free_name);
}

static uint64_t hash_of(const struct dns_cache *cache, const struct address *address)
{
	return table_hash(&cache->table, bytes_make(address->bytes, sizeof(address->bytes)));
}

static struct name *find(const struct dns_cache *cache, const struct address *address)
{
	for (struct table_node *node = table_find(&cache->table, hash_of(cache, address)); node;
	     node = table_find_next(node)) {
		struct name *name = CONTAINER_OF(node, struct name, node);

		if (address_equal(&name->address, address))
			return name;
	}
	return NULL;
}

static void forget(struct dns_cache *cache, struct table_node *node)
{
	table_remove(&cache->table, node);
	free_name(node);
}

int dns_cache_add(struct dns_cache *cache, const struct address *address, struct bytes name,
                  int64_t now)
{
	struct name *old = find(cache, address), *entry = malloc(sizeof(*entry) + name.len);

	if (!entry)
		return -ENOMEM;
	if (old) {
		forget(cache, &old->node);
	} else if (table_full(&cache->table)) {
		forget(cache, cache->table.oldest);
		counter_add(cache->evicted, 1);
	}
	*entry = (struct name){ .address = *address, .time = now, .len = name.len };
	memcpy(entry->text, name.p, name.len);
	table_insert(&cache->table, &entry->node, hash_of(cache, address));
	return 0;
}

struct bytes dns_cache_find(struct dns_cache *cache, const struct address *address, int64_t now)
{
	struct name *name = find(cache, address);

	if (!name || now - name->time > NAME_LIFETIME)
		return bytes_make(NULL, 0);
	table_touch(&cache->table, &name->node);
	return bytes_make(name->text, name->len);
}
