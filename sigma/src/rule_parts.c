/* What every kind of rule keeps: texts, references to other rules, and the fields it reads. */
#include <string.h>

#include "compiler.h"

int sigma_read_text(struct sigma_compiler *c, const struct yaml *node, const char *what,
                    const char **out)
{
	if (node->kind == YAML_IS_NULL || !node->len || strlen(node->text) != node->len)
		return sigma_refuse(c, node->line, "%s must be text that is not empty", what);
	*out = sigma_arena_copy(&c->set->arena, node->text, node->len);
	return *out ? 0 : -ENOMEM;
}

int sigma_read_texts(struct sigma_compiler *c, const struct yaml *node, const char *what,
                     struct sigma_strings *out)
{
	size_t count = sigma_yaml_length(node);
	const char **items = sigma_arena_alloc(&c->set->arena, count, sizeof(*items));
	int err = items ? 0 : -ENOMEM;

	for (size_t i = 0; !err && i < count; i++)
		err = sigma_read_text(c, sigma_yaml_at(node, i), what, &items[i]);
	*out = (struct sigma_strings){ items, count };
	return err;
}

int sigma_read_references(struct sigma_compiler *c, const struct yaml *node)
{
	size_t count = sigma_yaml_length(node);
	struct reference *references =
		sigma_arena_alloc(&c->set->arena, count, sizeof(*references));
	int err = references ? 0 : -ENOMEM;

	for (size_t i = 0; !err && i < count; i++) {
		references[i].line = sigma_yaml_at(node, i)->line;
		err = sigma_read_text(c, sigma_yaml_at(node, i), "each of 'rules'",
		                      &references[i].handle);
	}
	c->rule->references = references;
	c->rule->reference_count = count;
	return err;
}

int sigma_use_field(struct sigma_compiler *c, const char *name, size_t len, unsigned line,
                    uint32_t *out)
{
	c->uses = sigma_arena_extend(&c->scratch, c->uses, c->use_count, sizeof(*c->uses));
	if (!c->uses || sigma_ruleset_add_field(c->set, name, len, out))
		return -ENOMEM;
	c->uses[c->use_count++] = (struct sigma_field_use){ *out, c->set->field_names[*out],
		                                            c->rule->public.file, line };
	return 0;
}

int sigma_keep_fields(struct sigma_compiler *c)
{
	uint8_t *seen = sigma_arena_alloc(&c->scratch, c->set->counts.fields / 8 + 1, 1);
	size_t count = 0;

	if (!seen)
		return -ENOMEM;
	for (size_t i = 0; i < c->use_count; i++) {
		uint32_t field = c->uses[i].field;
		if (!(seen[field / 8] >> field % 8 & 1))
			c->uses[count++] = c->uses[i];
		seen[field / 8] |= (uint8_t)(1U << field % 8);
	}
	c->use_count = 0;
	c->rule->public.field_count = count;
	c->rule->public.fields =
		sigma_arena_copy(&c->set->arena, c->uses, count * sizeof(*c->uses));
	return c->rule->public.fields ? 0 : -ENOMEM;
}
