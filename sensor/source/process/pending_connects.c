#include "source/process/pending_connects.h"

#include <stdlib.h>

struct pending_connect {
	struct table_node node;
	uint64_t cookie;
	struct socket_event failure; /* holds its process */
};

static struct pending_connect *pending_of(struct table_node *node)
{
	return CONTAINER_OF(node, struct pending_connect, node);
}

static void free_pending(struct table_node *node)
{
	process_release(pending_of(node)->failure.process);
	free(pending_of(node));
}

int pending_connects_init(struct pending_connects *t, size_t max)
{
	return table_init(&t->table, max);
}

void pending_connects_free(struct pending_connects *t)
{
	table_free(&t->table, free_pending);
}

static uint64_t hash_of(const struct pending_connects *t, uint64_t cookie)
{
	return table_hash(&t->table, bytes_make(&cookie, sizeof(cookie)));
}

static struct table_node *find(const struct pending_connects *t, uint64_t cookie)
{
	struct table_node *n = table_find(&t->table, hash_of(t, cookie));

	while (n && pending_of(n)->cookie != cookie)
		n = table_find_next(n);
	return n;
}

static void end(struct pending_connects *t, struct table_node *n, bool failed)
{
	if (!n)
		return;
	table_remove(&t->table, n);
	if (failed && pending_of(n)->failure.time < t->lost_at)
		counter_add(&t->stats[PROC_STAT_CONNECTS_DROPPED], 1);
	else if (failed)
		t->on_socket_event(t->context, &pending_of(n)->failure);
	free_pending(n);
}

void pending_connects_begin(struct pending_connects *t, uint64_t cookie,
                            const struct socket_event *failure)
{
	struct pending_connect *pending = malloc(sizeof(*pending));

	if (!pending) {
		counter_add(&t->stats[PROC_STAT_CONNECTS_DROPPED], 1);
		return;
	}
	*pending = (struct pending_connect){ .cookie = cookie, .failure = *failure };
	process_hold(failure->process);
	end(t, find(t, cookie), true);
	if (table_full(&t->table))
		end(t, t->table.oldest, true);
	table_insert(&t->table, &pending->node, hash_of(t, cookie));
}

void pending_connects_sent(struct pending_connects *t, uint64_t cookie)
{
	end(t, find(t, cookie), false);
}

void pending_connects_expire(struct pending_connects *t, int64_t now)
{
	while (t->table.count) {
		int64_t began = pending_of(t->table.oldest)->failure.time;

		/* One from the far future is from before the clock was set back. */
		if (began > now - PENDING_CONNECT_TIMEOUT && began - 60 * SECOND < now)
			return;
		end(t, t->table.oldest, true);
	}
}
