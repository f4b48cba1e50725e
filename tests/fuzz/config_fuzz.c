/* The configuration file, and the other YAML files: mappings and knowledge tables. */
#include "config/config_file.h"
#include "detect/mappings.h"
#include "enrich/knowledge.h"
#include "fuzz.h"

static size_t config(struct bytes input)
{
	struct error error = { "" };
	struct config c;

	config_init(&c, true);
	c.file = fuzz_file(input);
	int err = config_load(&c, &error);
	FUZZ_CHECK(!err || error.text[0]);
	config_free(&c);
	return !err;
}
FUZZ_TARGET("config", config, "sensor/config/config.c sensor/config/options.c")

static size_t tables(struct bytes input)
{
	struct mappings mappings = { 0 };
	struct knowledge *knowledge = NULL;
	struct arena arena = { 0 };
	const struct ytree *tree;
	struct error error;
	size_t accepted = 0;

	if (!ytree_parse(&tree, &arena, "fuzz.yml", input, &error)) {
		accepted += !mappings_add(&mappings, tree, &arena, &error);
		accepted += !knowledge_open(&knowledge, &tree, 1, NULL, &error);
	}
	knowledge_close(knowledge);
	arena_free(&arena);
	return accepted;
}
FUZZ_TARGET("tables", tables, "sensor/detect/mappings.c sensor/enrich/knowledge.c")
