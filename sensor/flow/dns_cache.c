#include "flow/dns_cache.h"

#include <errno.h>
#include <stdlib.h>

#include "base/timestamp.h"

/* Programs keep an address far longer than its record's time to live, so that is not used. */
#define NAME_LIFETIME (SECOND * 3600 * 24)

/* Each answer is kept twice: for its client, and for any, whose address is all zeroes. */
struct name_key {
	struct address client, server;
};

struct name {
	struct table_node node;
	struct name_key key;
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
	return table_init(&cache->table, max * 2);
}

void dns_cache_free(struct dns_cache *cache)
{
	table_free(&cache->table, free_name);
}

static uint64_t hash_of(const struct dns_cache *cache, const struct name_key *key)
{
	return table_hash(&cache->table, bytes_make(key, sizeof(*key)));
}

static struct name *find(const struct dns_cache *cache, const struct name_key *key)
{
	for (struct table_node *node = table_find(&cache->table, hash_of(cache, key)); node;
	     node = table_find_next(node)) {
		struct name *name = CONTAINER_OF(node, struct name, node);

		if (memcmp(&name->key, key, sizeof(*key)) == 0)
			return name;
	}
	return NULL;
}

static void forget(struct dns_cache *cache, struct table_node *node)
{
	table_remove(&cache->table, node);
	free_name(node);
}

static int add(struct dns_cache *cache, const struct name_key *key, struct bytes name, int64_t now)
{
	struct name *old = find(cache, key), *entry = malloc(sizeof(*entry) + name.len);

	if (!entry)
		return -ENOMEM;
	if (old) {
		forget(cache, &old->node);
	} else if (table_full(&cache->table)) {
		struct name *oldest = CONTAINER_OF(cache->table.oldest, struct name, node);

		/* The address has lost its name only when the entry for any client goes. */
		counter_add(cache->evicted,
		            address_equal(&oldest->key.client, &(struct address){ 0 }));
		forget(cache, &oldest->node);
	}
	*entry = (struct name){ .key = *key, .time = now, .len = name.len };
	memcpy(entry->text, name.p, name.len);
	table_insert(&cache->table, &entry->node, hash_of(cache, key));
	return 0;
}

int dns_cache_add(struct dns_cache *cache, const struct address *client,
                  const struct address *server, struct bytes name, int64_t now)
{
	int err = add(cache, &(struct name_key){ *client, *server }, name, now);

	return err ? err : add(cache, &(struct name_key){ .server = *server }, name, now);
}

struct bytes dns_cache_find(struct dns_cache *cache, const struct address *client,
                            const struct address *server, int64_t now)
{
	const struct name_key keys[] = { { *client, *server }, { .server = *server } };

	for (size_t i = 0; cache->table.count && i < COUNT_OF(keys); i++) {
		struct name *name = find(cache, &keys[i]);

		if (name && now - name->time <= NAME_LIFETIME) {
			table_touch(&cache->table, &name->node);
			return bytes_make(name->text, name->len);
		}
	}
	return bytes_make(NULL, 0);
}
