/* One YAML document as a tree, with the types of YAML 1.2's core schema and a line for each node.
 */
#ifndef SIGMA_DOCUMENT_H
#define SIGMA_DOCUMENT_H

#include "sigma.h"

enum yaml_kind {
	YAML_IS_NULL,
	YAML_IS_BOOLEAN,
	YAML_IS_NUMBER,
	YAML_IS_STRING,
	YAML_IS_LIST,
	YAML_IS_MAP,
};

struct yaml {
	enum yaml_kind kind;
	unsigned line;
	const char *text; /* of a scalar, as written, with a NUL after it; else "" */
	size_t len;
	const struct yaml **children; /* in a map, each key (a scalar) is followed by its value */
	size_t count;
	size_t weight;   /* roughly its bytes, with aliases written out */
	unsigned height; /* 0 for a scalar */
	uint64_t hash;   /* of its content */
};

/* The value of a key. NULL if it is absent or null, or if `map` is no map. */
const struct yaml *sigma_yaml_get(const struct yaml *map, const char *key);

/* The line of a key; that of the map if the key is absent. */
unsigned sigma_yaml_key_line(const struct yaml *map, const char *key);

/* Takes true and false, and YAML 1.1's yes and no. */
bool sigma_yaml_boolean(const struct yaml *node, bool *out);

static inline bool sigma_yaml_is_scalar(const struct yaml *node)
{
	return node->kind < YAML_IS_LIST;
}

static inline struct sigma_text sigma_yaml_text(const struct yaml *node)
{
	return (struct sigma_text){ node->text, node->len };
}

/* These see anything but a list as a list of one. */
static inline size_t sigma_yaml_length(const struct yaml *node)
{
	return node->kind == YAML_IS_LIST ? node->count : 1;
}

static inline const struct yaml *sigma_yaml_at(const struct yaml *node, size_t index)
{
	return node->kind == YAML_IS_LIST ? node->children[index] : node;
}

#endif
