#include "source/logs/follow_names.h"

#include <stdlib.h>

#include "base/oom.h"

static struct follow_name *name_of(struct table_node *node)
{
	return CONTAINER_OF(node, struct follow_name, node);
}

static void release(struct table_node *node)
{
	log_history_clear(&name_of(node)->history);
	free(name_of(node));
}

int follow_names_init(struct follow_names *names, size_t max_current, size_t max_kept)
{
	int err = table_init(&names->current, max_current);

	return err ? err : table_init(&names->kept, max_kept);
}

void follow_names_free(struct follow_names *names)
{
	table_free(&names->current, release);
	table_free(&names->kept, release);
}

static struct follow_name *find_or_add(struct table *t, const char *path, bool beyond_cap)
{
	uint64_t hash = table_hash(t, bytes_of(path));
	size_t size = strlen(path) + 1;

	for (struct table_node *n = table_find(t, hash); n; n = table_find_next(n))
		if (strcmp(name_of(n)->path, path) == 0)
			return name_of(n);
	if (table_full(t) && !beyond_cap)
		return NULL;
	struct follow_name *name = oom_check(calloc(1, sizeof(*name) + size));
	if (name) {
		memcpy(name->path, path, size);
		table_insert(t, &name->node, hash);
	}
	return name;
}

struct follow_name *follow_names_get(struct follow_names *names, const char *path,
                                     bool for_open_file)
{
	struct follow_name *name = find_or_add(&names->current, path, for_open_file);

	if (name)
		name->seen = true;
	return name;
}

void follow_names_sweep(struct follow_names *names)
{
	for (struct table_node *n = names->current.oldest, *next; n; n = next) {
		struct follow_name *name = name_of(n);

		next = n->newer;
		if (name->seen || name->files) {
			name->seen = false;
		} else {
			table_remove(&names->current, n);
			release(n);
		}
	}
}

const char *follow_names_keep(struct follow_names *names, const char *path)
{
	const struct follow_name *name = find_or_add(&names->kept, path, false);

	return name ? name->path : NULL;
}
