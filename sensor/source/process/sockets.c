#include "source/process/sockets.h"

#include <stdlib.h>

/* Entries with one hash that a search looks at, so that many on one port cannot slow it. */
#define MAX_CHAIN 256

static struct socket_entry *entry_of(struct table_node *node)
{
	return CONTAINER_OF(node, struct socket_entry, node);
}

static void free_entry(struct table_node *node)
{
	process_release(entry_of(node)->process);
	free(entry_of(node));
}

int sockets_init(struct sockets *t, size_t max, struct counter *stats)
{
	t->stats = stats;
	return table_init(&t->table, max);
}

void sockets_free(struct sockets *t)
{
	table_free(&t->table, free_entry);
}

static bool crosses_namespaces(const struct socket_key *key)
{
	return key->remote.port && !address_is_loopback(&key->remote.address);
}

static uint64_t hash_of(const struct sockets *t, const struct socket_key *key)
{
	const struct {
		uint64_t netns;
		struct endpoint local, remote;
		uint32_t transport;
	} hashed = { crosses_namespaces(key) ? 0 : key->netns, key->local, key->remote,
		     key->transport };

	return table_hash(&t->table, bytes_make(&hashed, sizeof(hashed)));
}

static bool same_ends(const struct socket_key *a, const struct socket_key *b)
{
	return a->transport == b->transport && endpoint_equal(&a->local, &b->local) &&
	       endpoint_equal(&a->remote, &b->remote);
}

static bool socket_has_id(const struct socket_entry *e, struct socket_id id)
{
	return (id.cookie && id.cookie == e->id.cookie) || (id.inode && id.inode == e->id.inode);
}

static bool has_expired(const struct socket_entry *e, int64_t now)
{
	return e->expires && e->expires <= now;
}

static void remove_entry(struct sockets *t, struct socket_entry *e)
{
	table_remove(&t->table, &e->node);
	free_entry(&e->node);
	counter_set(&t->stats[PROC_STAT_SOCKETS], t->table.count);
}

struct socket_entry *sockets_get(struct sockets *t, const struct socket_key *key,
                                 struct socket_id id)
{
	struct table_node *n = table_find(&t->table, hash_of(t, key));

	for (int i = 0; n && i < MAX_CHAIN; i++, n = table_find_next(n))
		if (socket_has_id(entry_of(n), id) && same_ends(&entry_of(n)->key, key))
			return entry_of(n);
	return NULL;
}

struct socket_entry *sockets_put(struct sockets *t, const struct socket_key *key,
                                 struct socket_id id)
{
	struct socket_entry *e = sockets_get(t, key, id);

	if (e) {
		e->id.cookie = id.cookie ? id.cookie : e->id.cookie;
		e->id.inode = id.inode ? id.inode : e->id.inode;
		table_touch(&t->table, &e->node);
		return e;
	}
	e = malloc(sizeof(*e));
	if (!e) {
		counter_add(&t->stats[PROC_STAT_FAILURES], 1);
		return NULL;
	}
	if (table_full(&t->table)) {
		counter_add(&t->stats[PROC_STAT_SOCKETS_EVICTED], 1);
		remove_entry(t, entry_of(t->table.oldest));
	}
	*e = (struct socket_entry){ .key = *key, .id = id };
	table_insert(&t->table, &e->node, hash_of(t, key));
	counter_set(&t->stats[PROC_STAT_SOCKETS], t->table.count);
	return e;
}

void socket_set_owner(struct socket_entry *e, const struct process_key *key, struct process *owner)
{
	process_hold(owner);
	process_release(e->process);
	e->process = owner;
	e->owner = *key;
}

void sockets_close(struct sockets *t, struct socket_entry *e, int64_t now)
{
	if (e->reported)
		remove_entry(t, e);
	else if (!e->expires)
		e->expires = now + SOCKET_LINGER;
}

void sockets_close_unseen(struct sockets *t, int64_t since)
{
	for (struct table_node *n = t->table.oldest; n; n = n->newer)
		if (entry_of(n)->seen < since && !entry_of(n)->expires)
			entry_of(n)->expires = since + SOCKET_LINGER;
}

/* Open sockets that it passes become the newest, so all are reached in turn. */
void sockets_expire(struct sockets *t, int64_t now)
{
	for (int i = 0; i < 2 && t->table.count; i++) {
		if (has_expired(entry_of(t->table.oldest), now))
			remove_entry(t, entry_of(t->table.oldest));
		else
			table_touch(&t->table, t->table.oldest);
	}
}

/* How well an entry answers a search: 0 is not at all. */
static int rank(const struct socket_entry *e, const struct socket_key *key, struct socket_id id,
                int64_t now)
{
	bool same_netns = e->key.netns == key->netns;

	if (!same_ends(&e->key, key) || has_expired(e, now) ||
	    !(same_netns || (key->netns == NETNS_HOST && crosses_namespaces(key))))
		return 0;
	return 1 + !e->expires + 2 * same_netns + 4 * socket_has_id(e, id);
}

struct search {
	struct socket_id id;
	int64_t now;
	bool for_v4;
	struct socket_entry *best;
	int best_rank;
};

/* Among equals, the one that was found first stays: the latest, or the most specific. */
static void consider(struct sockets *t, const struct socket_key *key, struct search *s)
{
	struct table_node *n = table_find(&t->table, hash_of(t, key));

	for (int i = 0; n && i < MAX_CHAIN; i++, n = table_find_next(n)) {
		int r = s->for_v4 && entry_of(n)->v6_only ? 0
		                                          : rank(entry_of(n), key, s->id, s->now);

		if (r > s->best_rank) {
			s->best = entry_of(n);
			s->best_rank = r;
		}
	}
}

struct socket_entry *sockets_find_connected(struct sockets *t, const struct socket_key *key,
                                            int64_t now)
{
	struct search s = { .now = now };

	consider(t, key, &s);
	return s.best;
}

struct socket_entry *sockets_find_bound(struct sockets *t, const struct socket_key *key,
                                        struct socket_id id, int64_t now)
{
	struct search s = { .id = id, .now = now, .for_v4 = address_is_v4(&key->local.address) };
	struct socket_key bound = { key->netns, key->local, .transport = key->transport };

	consider(t, &bound, &s);
	if (s.for_v4) {
		bound.local.address = address_v4((const uint8_t[4]){ 0 });
		consider(t, &bound, &s);
	}
	bound.local.address = (struct address){ 0 };
	consider(t, &bound, &s);
	return s.best;
}
