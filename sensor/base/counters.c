#include "base/counters.h"

#include <errno.h>
#include <stdlib.h>

#include "base/oom.h"

struct counter_block {
	struct counter_block *next;
	const struct counter_def *defs;
	size_t count;
	struct counter counters[];
};

struct counters {
	struct counter_block *blocks;
};

int counters_open(struct counters **out)
{
	struct counters *all = calloc(1, sizeof(*all));

	if (!all)
		return -ENOMEM;
	*out = all;
	return 0;
}

void counters_close(struct counters *all)
{
	while (all && all->blocks) {
		struct counter_block *block = all->blocks;
		all->blocks = block->next;
		free(block);
	}
	free(all);
}

struct counter *counters_register(struct counters *all, const struct counter_def *defs, size_t n)
{
	struct counter_block **at = &all->blocks;

	for (; *at; at = &(*at)->next)
		if ((*at)->defs == defs)
			return (*at)->counters;
	struct counter_block *block = calloc(1, sizeof(*block) + n * sizeof(block->counters[0]));
	if (!block)
		return NULL;
	block->defs = defs;
	block->count = n;
	*at = block;
	return block->counters;
}

const struct counter_def *counters_at(const struct counters *all, size_t at, uint64_t *value)
{
	static const struct counter_def oom = {
		"allocations_failed", COUNTER_LOSS,
		"allocations that failed, so events may be incomplete or missing"
	};

	if (!at--) {
		*value = oom_count();
		return &oom;
	}
	for (const struct counter_block *block = all->blocks; block; block = block->next) {
		if (at < block->count) {
			*value = counter_get(&block->counters[at]);
			return &block->defs[at];
		}
		at -= block->count;
	}
	return NULL;
}

uint64_t counters_get(const struct counters *all, const char *name)
{
	const struct counter_def *def;
	uint64_t value;

	for (size_t at = 0; (def = counters_at(all, at, &value)); at++)
		if (strcmp(def->name, name) == 0)
			return value;
	return 0;
}
