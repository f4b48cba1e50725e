#include "document.h"

#include <string.h>

#include "scalar.h"
#include "unicode.h"

static const struct yaml *const *find_entry(const struct yaml *map, const char *key)
{
	size_t len = strlen(key);

	for (size_t i = 0; map->kind == YAML_IS_MAP && i < map->count; i += 2)
		if (map->children[i]->len == len && !memcmp(map->children[i]->text, key, len))
			return &map->children[i];
	return NULL;
}

const struct yaml *sigma_yaml_get(const struct yaml *map, const char *key)
{
	const struct yaml *const *entry = find_entry(map, key);

	return entry && entry[1]->kind != YAML_IS_NULL ? entry[1] : NULL;
}

unsigned sigma_yaml_key_line(const struct yaml *map, const char *key)
{
	const struct yaml *const *entry = find_entry(map, key);

	return entry ? entry[0]->line : map->line;
}

bool sigma_yaml_boolean(const struct yaml *node, bool *out)
{
	*out = sigma_same_word(node->text, "true") || sigma_same_word(node->text, "yes");
	return *out || sigma_same_word(node->text, "false") || sigma_same_word(node->text, "no");
}
