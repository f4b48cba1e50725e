/* Finds a rule by its id or name, which several rules may share. */
#include <string.h>

#include "compiler.h"

static struct rule **link_of(struct rule *rule, const char *handle)
{
	return rule->public.id && !strcmp(rule->public.id, handle) ? &rule->same_id
	                                                           : &rule->same_name;
}

struct rule *sigma_link_find(const struct sigma_compiler *c, const char *handle, struct rule *after)
{
	if (after)
		return *link_of(after, handle);
	uint32_t index = sigma_names_get(&c->set->handles, handle, strlen(handle));
	return index == SIGMA_NAME_ABSENT ? NULL : c->set->rules[index];
}

const char *sigma_link_hint(struct sigma_compiler *c, struct sigma_guess *guess)
{
	const struct sigma_ruleset *set = c->set;

	for (size_t i = 0; i < set->counts.loaded && c->guessed_rules < SIGMA_MAX_GUESSED_RULES;
	     i++) {
		c->guessed_rules++;
		const struct sigma_rule *rule = &set->rules[i]->public;
		if (!strcmp(rule->title, guess->word))
			return "; that is a title: give the rule a name or id, and refer to that";
		if (rule->name)
			sigma_guess_offer(guess, rule->name);
	}
	return sigma_guess_hint(guess,
	                        "; check that its file is loaded, and that it was not refused");
}

void sigma_link_refuse(struct sigma_compiler *c)
{
	sigma_report_refusal(c);
	c->rule->refused = true;
}

/* From the last rule to the first, so that each handle ends up with its first rule. */
int sigma_link_index(struct sigma_compiler *c)
{
	struct sigma_ruleset *set = c->set;

	sigma_names_free(&set->handles);
	for (size_t i = set->counts.loaded; i-- > 0;) {
		struct rule *rule = set->rules[i];
		const char *handles[] = { rule->public.id, rule->public.name };
		for (size_t j = 0; j < SIGMA_COUNT(handles); j++) {
			struct rule *later =
				handles[j] ? sigma_link_find(c, handles[j], NULL) : NULL;
			if (!handles[j] || later == rule)
				continue;
			*link_of(rule, handles[j]) = later;
			if (sigma_names_put(&set->handles, handles[j], strlen(handles[j]),
			                    (uint32_t)i))
				return -ENOMEM;
		}
	}
	return 0;
}
