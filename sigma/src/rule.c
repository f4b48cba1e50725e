/* A document's top level: its kind, its metadata and its log source. */
#include <stdlib.h>
#include <string.h>

#include "compiler.h"
#include "unicode.h"

static int read_attributes(struct sigma_compiler *c, const struct yaml *root)
{
	struct sigma_arena *arena = &c->set->arena;
	struct attribute *attributes =
		sigma_arena_alloc(arena, root->count / 2, sizeof(*attributes));

	if (!attributes)
		return -ENOMEM;
	c->rule->attributes = attributes;
	for (size_t i = 0; i < root->count; i += 2) {
		const struct yaml *key = root->children[i];
		const struct yaml *value = root->children[i + 1];
		if (!sigma_yaml_is_scalar(value) || value->kind == YAML_IS_NULL)
			continue;
		struct attribute *attribute = &attributes[c->rule->attribute_count++];
		attribute->key = sigma_arena_copy(arena, key->text, key->len);
		attribute->value = sigma_arena_copy(arena, value->text, value->len);
		if (!attribute->key || !attribute->value)
			return -ENOMEM;
	}
	return 0;
}

static int read_scalars(struct sigma_compiler *c, const struct yaml *root)
{
	struct sigma_rule *rule = &c->rule->public;
	const struct {
		const char *key;
		const char **text;
	} scalars[] = {
		{ "title", &rule->title },   { "id", &rule->id },
		{ "name", &rule->name },     { "author", &rule->author },
		{ "status", &rule->status }, { "description", &rule->description },
	};

	for (size_t i = 0; i < SIGMA_COUNT(scalars); i++) {
		const struct yaml *node = sigma_yaml_get(root, scalars[i].key);
		if (node && !sigma_yaml_is_scalar(node))
			return sigma_refuse(c, node->line, "'%s' must be text, not a list or map",
			                    scalars[i].key);
		if (node && node->len)
			*scalars[i].text = sigma_rule_attribute(rule, scalars[i].key);
	}
	return 0;
}

/* A list that is only for people. What is not text in it is no reason to lose the rule. */
static int read_notes(struct sigma_compiler *c, const struct yaml *root, const char *key,
                      struct sigma_strings *out)
{
	const struct yaml *list = sigma_yaml_get(root, key);

	if (!list)
		return 0;
	const char **items =
		sigma_arena_alloc(&c->set->arena, sigma_yaml_length(list), sizeof(*items));
	if (!items)
		return -ENOMEM;
	out->items = items;
	for (size_t i = 0; i < sigma_yaml_length(list); i++) {
		const struct yaml *item = sigma_yaml_at(list, i);
		if (!sigma_yaml_is_scalar(item))
			sigma_warn(c, item->line,
			           "an entry of '%s' is not text and is left out; quote it", key);
		if (!item->len)
			continue;
		items[out->count] = sigma_arena_copy(&c->set->arena, item->text, item->len);
		if (!items[out->count++])
			return -ENOMEM;
	}
	return 0;
}

static bool is_status(const char *word)
{
	static const char *const statuses[] = { "stable", "test", "experimental", "deprecated",
		                                "unsupported" };

	for (size_t i = 0; i < SIGMA_COUNT(statuses); i++)
		if (sigma_same_word(word, statuses[i]))
			return true;
	return false;
}

/* Unknown keys are allowed, so a slip in this one would make the rule medium without a word. */
static void warn_of_misspelt_level(struct sigma_compiler *c, const struct yaml *root)
{
	for (size_t i = 0; i < root->count; i += 2) {
		struct sigma_guess guess = { .word = root->children[i]->text };
		enum sigma_level level;

		sigma_guess_offer(&guess, "level");
		if (guess.best && sigma_yaml_is_scalar(root->children[i + 1]) &&
		    !sigma_level_parse(root->children[i + 1]->text, &level))
			sigma_warn(c, root->children[i]->line,
			           "the rule has no level, so it is medium%s",
			           sigma_guess_hint(&guess, ""));
	}
}

static int read_metadata(struct sigma_compiler *c, const struct yaml *root)
{
	struct sigma_rule *rule = &c->rule->public;
	const struct yaml *level = sigma_yaml_get(root, "level");
	const struct yaml *action = sigma_yaml_get(root, "action");
	int err = read_attributes(c, root);

	if (!err)
		err = read_scalars(c, root);
	if (err)
		return err;
	if (!level)
		warn_of_misspelt_level(c, root);
	if (action && (!strcmp(action->text, "global") || !strcmp(action->text, "reset") ||
	               !strcmp(action->text, "repeat")))
		return sigma_refuse(c, action->line,
		                    "rule collections ('action: %s') ended with Sigma 1; write "
		                    "each rule in full",
		                    action->text);
	if (!rule->title)
		return sigma_refuse(c, sigma_yaml_key_line(root, "title"), "'title' is missing");
	rule->level = SIGMA_LEVEL_MEDIUM;
	if (level && sigma_level_parse(level->text, &rule->level))
		return sigma_refuse(
			c, level->line,
			"unknown level '%.80s'; use informational, low, medium, high or critical",
			level->text);
	if (rule->status && !is_status(rule->status))
		return sigma_refuse(c, sigma_yaml_key_line(root, "status"),
		                    "unknown status '%.80s'; use stable, test, experimental, "
		                    "deprecated or unsupported",
		                    rule->status);
	if (read_notes(c, root, "tags", &rule->tags) ||
	    read_notes(c, root, "references", &rule->references) ||
	    read_notes(c, root, "falsepositives", &rule->falsepositives))
		return -ENOMEM;
	return 0;
}

static int read_logsource(struct sigma_compiler *c, const struct yaml *root)
{
	const struct yaml *map = sigma_yaml_get(root, "logsource");
	unsigned line = sigma_yaml_key_line(root, "logsource");
	struct sigma_logsource *source = &c->rule->public.logsource;
	const char *const keys[] = { "category", "product", "service" };
	const char **const parts[] = { &source->category, &source->product, &source->service };

	if (!map)
		return sigma_refuse(c, line,
		                    "'logsource' is missing; give a category, product or service");
	for (size_t i = 0; i < SIGMA_COUNT(keys); i++) {
		const struct yaml *part = sigma_yaml_get(map, keys[i]);
		int err = part ? sigma_read_text(c, part, keys[i], parts[i]) : 0;
		if (err)
			return err;
	}
	if (!source->category && !source->product && !source->service)
		return sigma_refuse(
			c, line, "'logsource' must be a map with a category, product or service");
	return 0;
}

/* Finds the one key that says what the document is. */
static int find_body(struct sigma_compiler *c, const struct yaml *root, const struct yaml **out)
{
	static const char *const keys[] = {
		[SIGMA_DETECTION] = "detection",
		[SIGMA_CORRELATION] = "correlation",
		[SIGMA_FILTER] = "filter",
	};
	struct sigma_rule *rule = &c->rule->public;

	*out = NULL;
	for (size_t kind = 0; kind < SIGMA_COUNT(keys); kind++) {
		const struct yaml *body = sigma_yaml_get(root, keys[kind]);
		if (!body)
			continue;
		unsigned line = sigma_yaml_key_line(root, keys[kind]);
		if (*out)
			return sigma_refuse(c, line,
			                    "'%s' and '%s' are in one document; indent one, or "
			                    "part them with ---",
			                    keys[rule->kind], keys[kind]);
		if (body->kind != YAML_IS_MAP)
			return sigma_refuse(c, line, "'%s' must be a map", keys[kind]);
		rule->kind = (enum sigma_kind)kind;
		*out = body;
	}
	if (!*out)
		return sigma_refuse(
			c, root->line,
			"'detection' is missing, and so are 'correlation' and 'filter'");
	return 0;
}

int sigma_compile_rule(struct sigma_compiler *c, const struct yaml *root)
{
	const struct yaml *body;

	if (root->kind != YAML_IS_MAP)
		return sigma_refuse(
			c, root->line,
			"not a Sigma rule, which is a map with title, logsource and detection");
	c->rule = sigma_arena_alloc(&c->set->arena, 1, sizeof(*c->rule));
	if (!c->rule)
		return -ENOMEM;
	struct sigma_rule *rule = &c->rule->public;
	rule->file = c->file;
	rule->line = root->line;
	rule->fingerprint = root->hash;

	int err = read_metadata(c, root);
	if (!err)
		err = find_body(c, root, &body);
	if (err)
		return err;
	rule->alerts = rule->kind != SIGMA_FILTER;
	if (rule->kind == SIGMA_CORRELATION)
		return sigma_compile_correlation(c, root, body);
	err = read_logsource(c, root);
	if (!err)
		err = sigma_compile_detection(c, body);
	return err ? err : sigma_keep_fields(c);
}
