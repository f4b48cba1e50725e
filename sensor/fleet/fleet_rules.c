#include "fleet/fleet_rules.h"

#include "base/log.h"
#include "base/timestamp.h"

const struct routing fleet_routing = { .logsource = { .product = "strayflow",
	                                              .service = "fleet" } };

#define EACH_RULE(rule, at, rules)                                                                 \
	for (uint32_t at = 0; ((rule) = sigma_ruleset_rule((rules)->sigma, at)); (at)++)

bool fleet_rules_feed(const struct rulebase *rules, const struct sigma_rule *rule)
{
	const struct route_key key = { .stage = STAGE_WHOLE, .overridden = true };

	return route_takes(rules, &fleet_routing, &key, rule);
}

/* How far back a rule looks, or -1 if entries never reach it. Nested correlations add up. */
static int64_t span_of(const struct rulebase *rules, const struct sigma_rule *rule)
{
	const struct sigma_correlation *c = rule->correlation;
	int64_t longest = -1;

	if (!c)
		return fleet_rules_feed(rules, rule) ? 0 : -1;
	for (size_t i = 0; i < c->rule_count; i++) {
		int64_t span = span_of(rules, c->rules[i]);

		longest = span > longest ? span : longest;
	}
	if (longest < 0)
		return -1;
	return longest + c->timespan_ns < DURATION_MAX ? longest + c->timespan_ns : DURATION_MAX;
}

int64_t fleet_rules_span(const struct rulebase *rules)
{
	const struct sigma_rule *rule;
	int64_t longest = 0;

	EACH_RULE(rule, at, rules)
	{
		int64_t span = span_of(rules, rule);

		longest = span > longest ? span : longest;
	}
	return longest;
}

static bool groups_by(const struct sigma_correlation *c, struct bytes key)
{
	for (size_t i = 0; i < c->group_by.count; i++) {
		struct bytes name = bytes_of(c->group_by.items[i]);
		enum field f = field_named(name);

		if (bytes_equal(name, key) ||
		    (f != FIELD_COUNT && bytes_equal(bytes_of(field_def(f)->ecs), key)))
			return true;
	}
	return false;
}

void fleet_rules_check(const struct rulebase *rules, const struct redis_url *url)
{
	struct bytes key = url->shard_by.len ? url->shard_by : BYTES(FIELD_SITE_NAME);
	const struct sigma_rule *rule;
	bool any = false;

	EACH_RULE(rule, at, rules)
	{
		if (span_of(rules, rule) < 0)
			continue;
		any = true;
		if (rule->correlation && url->shards > 1 && !groups_by(rule->correlation, key))
			log_warning(
				"%s:%u: '%s' does not group by %.*s, the key of the shards, so it "
				"counts in each shard apart; add that to group-by, or give it a "
				"stream with another shard_by=",
				rule->file, rule->line, rule->title, BYTES_ARG(key));
	}
	if (!any)
		log_warning("no rule applies to %s; give rules for it the log source {product: "
		            "strayflow, service: fleet}",
		            url->name);
}
