/* Once all text is in: applies filters, links correlations, and numbers what is left. */
#include <string.h>

#include "compiler.h"

static void warn_of_shared_handles(struct sigma_compiler *c, const struct rule *rule)
{
	const struct sigma_rule *first = &rule->public;

	c->rule = rule->same_id ? rule->same_id : rule->same_name;
	if (c->rule)
		sigma_warn(c, c->rule->public.line,
		           "'%.80s' is also the id or name of the rule at %.200s:%u",
		           rule->same_id ? first->id : first->name, first->file, first->line);
}

static bool has_filter(const struct rule *rule, const struct rule *filter)
{
	return rule->filter_count && rule->filters[rule->filter_count - 1] == filter;
}

/* Applies the current rule, a filter. */
static int attach_filter(struct sigma_compiler *c, struct rule *rule)
{
	const struct rule *filter = c->rule;

	if (has_filter(rule, filter))
		return 0;
	if (rule->filter_count == SIGMA_MAX_FILTERS)
		return sigma_refuse(c, filter->public.line,
		                    "'%.80s' has %d filters already; merge some",
		                    rule->public.title, SIGMA_MAX_FILTERS);
	size_t weight = filter->node->weight + filter->public.field_count;
	if (c->nodes + weight > SIGMA_MAX_RULESET_NODES)
		return sigma_refuse(
			c, filter->public.line,
			"with this filter the rules stand for more than %d tests; list fewer rules",
			SIGMA_MAX_RULESET_NODES);
	rule->filters = sigma_arena_extend(&c->set->arena, rule->filters, rule->filter_count,
	                                   sizeof(filter));
	if (!rule->filters)
		return -ENOMEM;
	rule->filters[rule->filter_count++] = filter;
	c->nodes += weight;
	return 0;
}

static bool covers(const struct rule *filter, const struct rule *rule)
{
	return rule->public.kind == SIGMA_DETECTION &&
	       sigma_logsource_fits(&filter->public.logsource, &rule->public.logsource);
}

static int count_trials(struct sigma_compiler *c, size_t count)
{
	if (c->filter_trials + count > SIGMA_MAX_FILTER_TRIALS)
		return sigma_refuse(
			c, c->rule->public.line,
			"the filters together are tried on more than %d rules; merge some",
			SIGMA_MAX_FILTER_TRIALS);
	c->filter_trials += count;
	return 0;
}

static int attach_to_reference(struct sigma_compiler *c, const struct reference *reference)
{
	struct rule *rule = sigma_link_find(c, reference->handle, NULL);
	struct sigma_guess guess = { .word = reference->handle };
	const struct rule *missed = NULL;
	int err = 0;

	if (!rule)
		sigma_warn(c, reference->line,
		           "the filter names '%.80s', which is no rule's id or name%s",
		           reference->handle, sigma_link_hint(c, &guess));
	for (; !err && rule; rule = sigma_link_find(c, reference->handle, rule)) {
		err = count_trials(c, 1);
		if (!covers(c->rule, rule))
			missed = rule;
		else if (!err)
			err = attach_filter(c, rule);
	}
	if (missed)
		sigma_warn(c, reference->line, "the filter does not apply to '%.80s': %s",
		           reference->handle,
		           missed->public.kind == SIGMA_DETECTION
		                   ? "its logsource must state nothing but what that rule's does"
		                   : "filters apply to detection rules only");
	return err;
}

static int link_filter(struct sigma_compiler *c, struct rule *filter)
{
	struct sigma_ruleset *set = c->set;
	size_t nodes = c->nodes;
	int err = 0;

	c->rule = filter;
	if (!filter->reference_count)
		err = count_trials(c, set->counts.loaded);
	for (size_t i = 0; !err && i < filter->reference_count; i++)
		err = attach_to_reference(c, &filter->references[i]);
	for (size_t i = 0; !err && !filter->reference_count && i < set->counts.loaded; i++)
		if (covers(filter, set->rules[i]))
			err = attach_filter(c, set->rules[i]);
	if (!err && !filter->reference_count && c->nodes == nodes)
		sigma_warn(c, filter->public.line, "the filter's logsource covers no rule");
	if (err != -EINVAL)
		return err;
	sigma_link_refuse(c);
	if (c->nodes == nodes)
		return 0;
	c->nodes = nodes;
	for (size_t i = 0; i < set->counts.loaded; i++)
		set->rules[i]->filter_count -= has_filter(set->rules[i], filter);
	/* Taking it off again went through all rules, which must not come free. */
	c->filter_trials += set->counts.loaded;
	return 0;
}

static int use_fields_of(struct sigma_compiler *c, const struct sigma_rule *rule)
{
	for (size_t i = 0; i < rule->field_count; i++) {
		c->uses = sigma_arena_extend(&c->scratch, c->uses, c->use_count, sizeof(*c->uses));
		if (!c->uses)
			return -ENOMEM;
		c->uses[c->use_count++] = rule->fields[i];
	}
	return 0;
}

/* As in pySigma, the rule becomes (rule) and (filter) and ... */
static int merge_filters(struct sigma_compiler *c, struct rule *rule)
{
	struct node_list all = { 0 };
	int err = use_fields_of(c, &rule->public);

	c->rule = rule;
	sigma_node_append(c, &all, rule->node);
	for (size_t i = 0; !err && i < rule->filter_count; i++) {
		const struct rule *filter = rule->filters[i];
		sigma_node_append(c, &all, filter->node);
		rule->public.keywords |= filter->public.keywords;
		rule->public.fingerprint =
			sigma_hash_mix(rule->public.fingerprint + 1, filter->public.fingerprint);
		err = use_fields_of(c, &filter->public);
	}
	rule->node = sigma_node_join(c, NODE_ALL, &all);
	if (!err)
		err = rule->node ? sigma_keep_fields(c) : -ENOMEM;
	sigma_arena_free(&c->scratch);
	return err;
}

static void drop_refused(struct sigma_ruleset *set)
{
	size_t kept = 0;

	for (size_t i = 0; i < set->counts.loaded; i++) {
		struct rule *rule = set->rules[i];
		if (rule->refused)
			continue;
		rule->public.index = kept;
		set->rules[kept++] = rule;
		set->counts.detections += rule->public.kind == SIGMA_DETECTION;
		set->counts.filters += rule->public.kind == SIGMA_FILTER;
	}
	set->counts.loaded = kept;
}

int sigma_link(struct sigma_compiler *c)
{
	struct sigma_ruleset *set = c->set;
	int err = sigma_link_index(c);

	for (size_t i = 0; !err && i < set->counts.loaded; i++) {
		warn_of_shared_handles(c, set->rules[i]);
		if (set->rules[i]->public.kind == SIGMA_FILTER)
			err = link_filter(c, set->rules[i]);
	}
	for (size_t i = 0; !err && i < set->counts.loaded; i++)
		if (set->rules[i]->filter_count)
			err = merge_filters(c, set->rules[i]);
	if (!err)
		err = sigma_link_correlations(c);
	if (err)
		return err;
	drop_refused(set);
	return sigma_link_index(c);
}
