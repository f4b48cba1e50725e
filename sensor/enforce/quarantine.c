#include "enforce/quarantine.h"

#include <errno.h>
#include <stdlib.h>

#include "base/table.h"

enum {
	HELD,
	EVICTED
};

static const struct counter_def counter_defs[] = {
	[HELD] = { "agents_quarantined", COUNTER_GAUGE, "agents in quarantine" },
	[EVICTED] = { "quarantine_evictions", COUNTER_LOSS,
	              "agents released because the quarantine was full" },
};

struct entry {
	struct table_node node;
	int64_t since;
	size_t len;
	char id[];
};

struct listener {
	quarantine_fn *changed; /* NULL if the place is free */
	void *context;
};

struct quarantine {
	struct table agents;
	struct listener listeners[QUARANTINE_MAX_LISTENERS];
	struct counter *counters;
};

int quarantine_open(struct quarantine **out, struct counters *counters)
{
	struct quarantine *q = calloc(1, sizeof(*q));

	if (!q || table_init(&q->agents, QUARANTINE_MAX_AGENTS) ||
	    !(q->counters = counters_register(counters, counter_defs, COUNT_OF(counter_defs)))) {
		quarantine_close(q);
		return -ENOMEM;
	}
	*out = q;
	return 0;
}

static void free_entry(struct table_node *n)
{
	free(CONTAINER_OF(n, struct entry, node));
}

void quarantine_close(struct quarantine *q)
{
	if (q)
		table_free(&q->agents, free_entry);
	free(q);
}

static struct bytes id_of(struct table_node *n)
{
	const struct entry *entry = CONTAINER_OF(n, struct entry, node);

	return bytes_make(entry->id, entry->len);
}

static struct table_node *find(const struct quarantine *q, struct bytes id)
{
	if (!q->agents.count)
		return NULL;
	struct table_node *n = table_find(&q->agents, table_hash(&q->agents, id));

	while (n && !bytes_equal(id_of(n), id))
		n = table_find_next(n);
	return n;
}

static void announce(struct quarantine *q, struct bytes id, bool quarantined)
{
	counter_set(&q->counters[HELD], q->agents.count);
	for (size_t i = 0; i < COUNT_OF(q->listeners); i++)
		if (q->listeners[i].changed)
			q->listeners[i].changed(q->listeners[i].context, id, quarantined);
}

static void release(struct quarantine *q, struct table_node *n)
{
	table_remove(&q->agents, n);
	announce(q, id_of(n), false);
	free_entry(n);
}

static bool is_id(struct bytes id)
{
	for (size_t i = 0; i < id.len; i++)
		if (id.p[i] <= ' ' || id.p[i] > '~')
			return false;
	return id.len && id.len <= QUARANTINE_MAX_ID;
}

int quarantine_add(struct quarantine *q, struct bytes id, int64_t since)
{
	if (!is_id(id))
		return -EINVAL;
	if (find(q, id))
		return -EEXIST;
	struct entry *entry = malloc(sizeof(*entry) + id.len);
	if (!entry)
		return -ENOMEM;
	entry->since = since;
	entry->len = id.len;
	memcpy(entry->id, id.p, id.len);
	if (table_full(&q->agents)) {
		counter_add(&q->counters[EVICTED], 1);
		release(q, q->agents.oldest);
	}
	table_insert(&q->agents, &entry->node, table_hash(&q->agents, id));
	announce(q, id, true);
	return 0;
}

int quarantine_release(struct quarantine *q, struct bytes id)
{
	struct table_node *n = find(q, id);

	if (!n)
		return -ENOENT;
	release(q, n);
	return 0;
}

bool quarantine_holds(const struct quarantine *q, struct bytes id)
{
	return find(q, id);
}

bool quarantine_covers(const struct quarantine *q, struct bytes id, int64_t time)
{
	struct table_node *n = find(q, id);

	return n && time > CONTAINER_OF(n, struct entry, node)->since;
}

void quarantine_each(const struct quarantine *q, quarantine_fn *visit, void *context)
{
	for (struct table_node *n = q->agents.oldest; n; n = n->newer)
		visit(context, id_of(n), true);
}

int quarantine_listen(struct quarantine *q, quarantine_fn *changed, void *context)
{
	for (size_t i = 0; i < COUNT_OF(q->listeners); i++) {
		if (q->listeners[i].changed)
			continue;
		q->listeners[i] = (struct listener){ changed, context };
		quarantine_each(q, changed, context);
		return 0;
	}
	return -ENOSPC;
}

void quarantine_unlisten(struct quarantine *q, const void *context)
{
	for (size_t i = 0; i < COUNT_OF(q->listeners); i++)
		if (q->listeners[i].context == context)
			q->listeners[i].changed = NULL;
}
