#include "source/capture/process_cache.h"

#include <errno.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/table.h"

static const struct counter_def evicted_def = {
	"capture_processes_evicted", COUNTER_TOTAL,
	"processes of a capture that were forgotten to make room"
};

struct entry {
	struct table_node node;
	struct process *process;
	size_t cost;
};

struct process_cache {
	struct table table;
	size_t cost;            /* of all entries */
	struct buffer identity; /* scratch */
	struct counter *evicted;
};

int process_cache_open(struct process_cache **out, struct counters *counters)
{
	struct process_cache *cache = calloc(1, sizeof(*cache));

	if (!cache)
		return -ENOMEM;
	cache->evicted = counters_register(counters, &evicted_def, 1);
	int err = cache->evicted ? table_init(&cache->table, PROCESS_CACHE_MAX_COUNT) : -ENOMEM;
	if (err) {
		process_cache_close(cache);
		return err;
	}
	*out = cache;
	return 0;
}

static void free_entry(struct table_node *node)
{
	struct entry *entry = CONTAINER_OF(node, struct entry, node);

	process_release(entry->process);
	free(entry);
}

void process_cache_close(struct process_cache *cache)
{
	if (!cache)
		return;
	table_free(&cache->table, free_entry);
	buffer_free(&cache->identity);
	free(cache);
}

static void forget(struct process_cache *cache, struct table_node *node)
{
	cache->cost -= CONTAINER_OF(node, struct entry, node)->cost;
	table_remove(&cache->table, node);
	free_entry(node);
}

/* Ancestors count too, since an entry keeps them alive after their own entries are gone. */
static size_t cost_of(const struct process *p)
{
	size_t cost = sizeof(struct entry);

	for (; p; p = p->facts.parent) {
		for (size_t i = 0; i < CONTAINER_NAME_COUNT; i++)
			cost += p->facts.container[i].len;
		cost += sizeof(*p) + p->facts.identity.len + p->facts.executable.len +
		        p->facts.command_line.len + p->facts.container_id.len +
		        p->facts.framework.len;
	}
	return cost;
}

/* Leaves the identity in the scratch buffer. Its bytes are the same on every kind of CPU. */
static struct entry *find(struct process_cache *cache, const struct process_facts *facts)
{
	struct buffer *identity = &cache->identity;

	buffer_clear(identity);
	buffer_add_number(identity, facts->pid);
	buffer_add_byte(identity, '\n'); /* which an executable from a comment never has */
	buffer_add(identity, facts->executable);
	buffer_add_byte(identity, '\n');
	buffer_add(identity, facts->command_line);
	uint64_t hash = table_hash(&cache->table, buffer_bytes(identity));
	for (struct table_node *n = table_find(&cache->table, hash); n; n = table_find_next(n)) {
		struct entry *entry = CONTAINER_OF(n, struct entry, node);

		if (!identity->failed &&
		    bytes_equal(entry->process->facts.identity, buffer_bytes(identity))) {
			table_touch(&cache->table, n);
			return entry;
		}
	}
	return NULL;
}

/* Makes the process that find() was last asked for, in place of `old` if that is not NULL. */
static struct process *store(struct process_cache *cache, struct process_facts facts,
                             struct entry *old)
{
	struct entry *entry = cache->identity.failed ? NULL : malloc(sizeof(*entry));

	facts.identity = buffer_bytes(&cache->identity);
	struct process *p = entry ? process_new(&facts) : NULL;
	if (!p) {
		free(entry);
		return NULL;
	}
	*entry = (struct entry){ .process = p, .cost = cost_of(p) };
	if (old)
		forget(cache, &old->node);
	cache->cost += entry->cost;
	while (cache->table.oldest &&
	       (table_full(&cache->table) || cache->cost > PROCESS_CACHE_MAX_BYTES)) {
		forget(cache, cache->table.oldest);
		counter_add(cache->evicted, 1);
	}
	table_insert(&cache->table, &entry->node, table_hash(&cache->table, p->facts.identity));
	return p;
}

static bool same_command(const struct process *p, const struct process_facts *facts)
{
	return p && p->facts.pid == facts->pid &&
	       bytes_equal(p->facts.executable, facts->executable) &&
	       bytes_equal(p->facts.command_line, facts->command_line);
}

static bool adds_text(struct bytes known, struct bytes stated)
{
	return stated.len && !bytes_equal(known, stated);
}

static bool adds_facts(const struct process_facts *known, const struct process_facts *stated,
                       const struct process_facts *parent)
{
	for (size_t i = 0; i < CONTAINER_NAME_COUNT; i++)
		if (adds_text(known->container[i], stated->container[i]))
			return true;
	return adds_text(known->framework, stated->framework) ||
	       adds_text(known->container_id, stated->container_id) ||
	       (stated->has_uid && (!known->has_uid || known->uid != stated->uid)) ||
	       (parent && !same_command(known->parent, parent));
}

/* Each comment is optional, so one that is missing takes nothing back. */
static void keep_known_facts(struct process_facts *facts, const struct process_facts *known)
{
	if (!facts->framework.len)
		facts->framework = known->framework;
	if (!facts->container_id.len)
		facts->container_id = known->container_id;
	for (size_t i = 0; i < CONTAINER_NAME_COUNT; i++)
		if (!facts->container[i].len)
			facts->container[i] = known->container[i];
	if (!facts->has_uid) {
		facts->has_uid = known->has_uid;
		facts->uid = known->uid;
	}
	if (!facts->parent)
		facts->parent = known->parent;
}

static struct process *renew(struct process_cache *cache, struct process_facts facts,
                             struct process *parent)
{
	struct entry *old = find(cache, &facts);

	facts.parent = parent;
	if (old)
		keep_known_facts(&facts, &old->process->facts);
	return store(cache, facts, old);
}

struct process *process_cache_get(struct process_cache *cache, const struct process_facts *stated,
                                  const struct process_facts *parent)
{
	if (parent && parent->pid == stated->pid)
		parent = NULL;
	struct entry *entry = find(cache, stated);
	if (entry && !adds_facts(&entry->process->facts, stated, parent))
		return entry->process;
	if (!parent)
		return renew(cache, *stated, NULL);
	/* If the parent sent packets itself, its own parent and its framework are known. */
	entry = find(cache, parent);
	struct process *known_parent = entry ? entry->process : renew(cache, *parent, NULL);
	return known_parent ? renew(cache, *stated, known_parent) : NULL;
}
