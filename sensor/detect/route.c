#include "detect/route.h"

#include <stdlib.h>

struct selection {
	const struct rulebase *rules;
	const struct routing *routing;
	const struct route_key *key;
};

enum part {
	PART_CATEGORY,
	PART_PRODUCT,
	PART_SERVICE
};

static const char *part_of(const struct sigma_logsource *logsource, enum part part)
{
	const char *const parts[] = { logsource->category, logsource->product, logsource->service };

	return parts[part];
}

/* The event has every category, product and service of every source that applies to it. */
static bool event_is(const struct selection *s, enum part part, const char *wanted)
{
	if (!wanted || (s->key->overridden && s->routing->any_logsource))
		return true;
	if (s->key->overridden)
		return bytes_equal_nocase(bytes_of(part_of(&s->routing->logsource, part)),
		                          bytes_of(wanted));
	for (size_t word = 0; word < COUNT_OF(s->key->sources); word++) {
		for (uint64_t bits = s->key->sources[word]; bits; bits &= bits - 1) {
			const struct mapping_source *source =
				s->rules->mappings
					.sources[word * 64 + (size_t)__builtin_ctzll(bits)];
			const struct ytree_texts *const lists[] = { &source->categories,
				                                    &source->products,
				                                    &source->services };

			if (mapping_lists(lists[part], bytes_of(wanted)))
				return true;
		}
	}
	return false;
}

static bool product_fits(const struct selection *s, const struct sigma_rule *rule)
{
	const struct ytree_texts *also = s->rules->facts[rule->index].also;

	if (s->routing->any_product || event_is(s, PART_PRODUCT, rule->logsource.product))
		return true;
	for (size_t i = 0; also && i < also->count; i++)
		if (event_is(s, PART_PRODUCT, also->items[i]))
			return true;
	return false;
}

static bool selects(void *context, const struct sigma_rule *rule)
{
	const struct selection *s = context;
	const struct rule_facts *facts = &s->rules->facts[rule->index];

	if ((s->key->stage == STAGE_REQUEST && !facts->at_request) ||
	    (s->key->stage == STAGE_RESPONSE && !facts->at_response) ||
	    (s->key->stage == STAGE_BODY && !facts->at_body) ||
	    (s->key->stage == STAGE_VERDICT && !facts->at_verdict))
		return false;
	return event_is(s, PART_CATEGORY, rule->logsource.category) &&
	       event_is(s, PART_SERVICE, rule->logsource.service) && product_fits(s, rule);
}

bool route_takes(const struct rulebase *rules, const struct routing *routing,
                 const struct route_key *key, const struct sigma_rule *rule)
{
	struct selection s = { rules, routing, key };

	return rule->kind == SIGMA_DETECTION && selects(&s, rule);
}

static void bind(struct route *route, struct route_binding binding)
{
	if (!sigma_route_uses_field(route->sigma, binding.id))
		return;
	route->bindings[route->binding_count++] = binding;
	route->community_id |= binding.field == FIELD_NETWORK_COMMUNITY_ID;
}

static int bind_fields(struct route *route, const struct rulebase *rules)
{
	const struct mappings *m = &rules->mappings;
	size_t ids = sigma_ruleset_counts(rules->sigma)->fields, most = 1;

	for (uint32_t id = 0; id < ids; id++)
		most += rules->field_of[id] != FIELD_COUNT;
	for (size_t i = 0; i < m->source_count; i++)
		most += route_key_has(&route->key, i) ? m->sources[i]->rename_count : 0;
	route->bindings = calloc(most, sizeof(*route->bindings));
	if (!route->bindings)
		return -ENOMEM;
	for (uint32_t id = 0; id < ids; id++)
		if (rules->field_of[id] != FIELD_COUNT)
			bind(route,
			     (struct route_binding){ .id = id, .field = rules->field_of[id] });
	for (size_t i = 0; i < m->source_count; i++) {
		for (size_t k = 0; route_key_has(&route->key, i) && k < m->sources[i]->rename_count;
		     k++) {
			const struct mapping_rename *r = &m->sources[i]->renames[k];
			uint32_t id =
				sigma_ruleset_field(rules->sigma, (const char *)r->to.p, r->to.len);

			bind(route, (struct route_binding){ id, field_named(r->from), r->from });
		}
	}
	return 0;
}

int route_init(struct route *route, const struct rulebase *rules, const struct routing *routing,
               const struct route_key *key)
{
	struct selection s = { rules, routing, key };
	const struct sigma_route_options options = { .size = sizeof(options),
		                                     .select = selects,
		                                     .context = &s,
		                                     .unindexed = routing->unindexed };

	*route = (struct route){ .key = *key };
	int err = sigma_route_open(&route->sigma, rules->sigma, &options);
	if (!err)
		err = bind_fields(route, rules);
	if (err)
		route_free(route);
	return err;
}

void route_free(struct route *route)
{
	sigma_route_close(route->sigma);
	free(route->bindings);
	*route = (struct route){ 0 };
}
