#include "source/process/attempts.h"

#include <stdlib.h>

struct attempt {
	struct table_node node;
	uint64_t cookie;
	struct socket_event failure; /* holds its process */
};

static struct attempt *attempt_of(struct table_node *node)
{
	return CONTAINER_OF(node, struct attempt, node);
}

static void free_attempt(struct table_node *node)
{
	process_release(attempt_of(node)->failure.process);
	free(attempt_of(node));
}

int attempts_init(struct attempts *a, size_t max)
{
	return table_init(&a->table, max);
}

void attempts_free(struct attempts *a)
{
	table_free(&a->table, free_attempt);
}

static uint64_t hash_of(const struct attempts *a, uint64_t cookie)
{
	return table_hash(&a->table, bytes_make(&cookie, sizeof(cookie)));
}

static struct table_node *find(const struct attempts *a, uint64_t cookie)
{
	struct table_node *n = table_find(&a->table, hash_of(a, cookie));

	while (n && attempt_of(n)->cookie != cookie)
		n = table_find_next(n);
	return n;
}

static void end(struct attempts *a, struct table_node *n, bool failed)
{
	if (!n)
		return;
	table_remove(&a->table, n);
	if (failed && attempt_of(n)->failure.time < a->lost_at)
		counter_add(&a->stats[PROC_STAT_ATTEMPTS_DROPPED], 1);
	else if (failed)
		a->notice(a->context, &attempt_of(n)->failure);
	free_attempt(n);
}

void attempts_begin(struct attempts *a, uint64_t cookie, const struct socket_event *failure)
{
	struct attempt *attempt = malloc(sizeof(*attempt));

	if (!attempt) {
		counter_add(&a->stats[PROC_STAT_ATTEMPTS_DROPPED], 1);
		return;
	}
	*attempt = (struct attempt){ .cookie = cookie, .failure = *failure };
	process_hold(failure->process);
	end(a, find(a, cookie), true);
	if (table_full(&a->table))
		end(a, a->table.oldest, true);
	table_insert(&a->table, &attempt->node, hash_of(a, cookie));
}

void attempts_sent(struct attempts *a, uint64_t cookie)
{
	end(a, find(a, cookie), false);
}

void attempts_expire(struct attempts *a, int64_t now)
{
	while (a->table.count) {
		int64_t began = attempt_of(a->table.oldest)->failure.time;

		/* One from the far future is from before the clock was set back. */
		if (began > now - ATTEMPT_WAIT && began - 60 * SECOND < now)
			return;
		end(a, a->table.oldest, true);
	}
}
