#include "cmd/doctor/doctor_rules.h"

#include "cmd/doctor/doctor_agents.h"
#include "detect/lint.h"
#include "detect/rules.h"
#include "fleet/fleet_rules.h"

#define MAX_RULES_LISTED 10

/* Of the reasons that hold for a rule, the first is given. */
enum reason {
	ALIVE,
	NO_SOURCE,
	NO_LOG,
	NO_CAPTURE,
	NO_EXECS,
	HIDDEN,
	NO_FEED,    /* a rule for fleet workers, and this is no worker */
	ON_SENSORS, /* a rule for sensors, and this is a worker */
	NO_TRAIL,   /* a rule for CloudTrail, which few hosts follow */
};

static const struct {
	const char *why, *fix;
} reasons[NO_FEED] = {
	[NO_SOURCE] = { "no input has the log source",
	                "'strayflow rules check' says what to change" },
	[NO_LOG] = { "no log is followed", "name the log with --follow" },
	[NO_CAPTURE] = { "--no-capture leaves out the input", "drop --no-capture" },
	[NO_EXECS] = { "execs are seen only through eBPF",
	               "make the hooks work, or follow auditd's or Sysmon's log" },
	[HIDDEN] = { "--min-level hides the alerts", "lower --min-level" },
};

struct review {
	const struct doctor *doctor;
	const struct rulebase *rules;
	struct route_key traffic, execs, health; /* the sources that the sensor itself feeds */
	bool follows_files, follows_fleet;
};

static void classify_sources(struct review *r)
{
	const struct mappings *m = &r->rules->mappings;

	for (size_t i = 0; i < m->source_count; i++) {
		const struct mapping_source *source = m->sources[i];

		/* A source defined only by field tests, such as Sysmon, is a log. */
		if (!source->actions && !source->formats.count && source->test_count)
			continue;
		for (enum event_action action = 0; action < ACTION_COUNT; action++) {
			if (action == ACTION_LOG || !mapping_covers(source, action, NULL))
				continue;
			route_key_add(action == ACTION_PROCESS  ? &r->execs
			              : action == ACTION_HEALTH ? &r->health
			                                        : &r->traffic,
			              i);
		}
	}
}

static bool takes(const struct review *r, const struct route_key *key,
                  const struct sigma_rule *rule)
{
	return route_takes(r->rules, &r->doctor->config->detection.rules.routing, key, rule);
}

static bool logs_feed(const struct review *r, const struct sigma_rule *rule)
{
	const struct routing *routing = &r->doctor->config->detection.rules.routing;
	const struct sigma_logsource *given = &routing->logsource;

	if (given->category || given->product || given->service)
		return takes(r, &(struct route_key){ .overridden = true }, rule);
	return lint_is_fed(r->rules, routing, rule);
}

static enum reason judge_detection(const struct review *r, const struct sigma_rule *rule)
{
	const struct config *c = r->doctor->config;
	bool traffic = takes(r, &r->traffic, rule), execs = takes(r, &r->execs, rule);

	if (r->follows_fleet && fleet_rules_feed(r->rules, rule))
		return ALIVE;
	if (bytes_equal(bytes_of(rule->logsource.service), BYTES("fleet")) &&
	    !bytes_equal(bytes_of(c->detection.rules.routing.logsource.service), BYTES("fleet")))
		return NO_FEED;
	if (takes(r, &r->health, rule) || (r->follows_files && logs_feed(r, rule)) ||
	    (!c->sensor.no_capture && (traffic || (execs && r->doctor->ebpf))))
		return ALIVE;
	if (r->follows_fleet && (traffic || execs || logs_feed(r, rule)))
		return ON_SENSORS;
	if (bytes_equal(bytes_of(rule->logsource.service), BYTES("cloudtrail")))
		return NO_TRAIL;
	if (traffic || execs)
		return c->sensor.no_capture ? NO_CAPTURE : NO_EXECS;
	return logs_feed(r, rule) ? NO_LOG : NO_SOURCE;
}

/* NOLINTNEXTLINE(misc-no-recursion): the compiler refuses cycles, and caps the depth */
static enum reason judge_input(const struct review *r, const struct sigma_rule *rule)
{
	if (!rule->correlation)
		return judge_detection(r, rule);
	enum reason dead = ALIVE;
	for (size_t i = 0; i < rule->correlation->rule_count; i++) {
		dead = judge_input(r, rule->correlation->rules[i]);
		if (dead == ALIVE) /* which of the others it needs is up to its condition */
			break;
	}
	return dead;
}

static enum reason judge(const struct review *r, const struct sigma_rule *rule)
{
	if (rule->kind == SIGMA_FILTER)
		return ALIVE;
	enum reason reason = judge_input(r, rule);
	bool hidden = rule->alerts &&
	              (enum level)rule->level < r->doctor->config->detection.alerting.min_level;

	return reason == ALIVE && hidden ? HIDDEN : reason;
}

static size_t report(struct doctor *d, const struct review *r, enum reason reason)
{
	const struct sigma_rule *rule;
	size_t count = 0;

	for (size_t i = 0; (rule = sigma_ruleset_rule(r->rules->sigma, i)); i++)
		if (judge(r, rule) == reason && count++ < MAX_RULES_LISTED)
			doctor_say(d, VERDICT_WARN, "%s:%u: '%s' cannot fire: %s", rule->file,
			           rule->line, rule->title, reasons[reason].why);
	if (count > MAX_RULES_LISTED)
		doctor_say(d, VERDICT_WARN, "%zu more cannot fire: %s", count - MAX_RULES_LISTED,
		           reasons[reason].why);
	if (count)
		doctor_fix("%s", reasons[reason].fix);
	return count;
}

static size_t report_elsewhere(struct doctor *d, const struct review *r, enum reason reason,
                               const char *where)
{
	const struct sigma_rule *rule;
	size_t count = 0;

	for (size_t i = 0; (rule = sigma_ruleset_rule(r->rules->sigma, i)); i++)
		count += judge(r, rule) == reason;
	if (count)
		doctor_say(d, VERDICT_OK, "%zu %s for %s", count,
		           count == 1 ? "rule is" : "rules are", where);
	return count;
}

static void review(struct doctor *d, const struct rulebase *rules)
{
	struct review r = { .doctor = d, .rules = rules };
	size_t loaded = sigma_ruleset_counts(rules->sigma)->loaded, dead = 0, unknown = 0;
	const struct sigma_rule *rule;

	if (rules->refused) {
		doctor_say(d, VERDICT_FAIL, "%zu refused", rules->refused);
		doctor_fix("mend each as its error says");
	}
	classify_sources(&r);
	for (size_t i = 0; i < d->config->sensor.follow.count; i++) {
		bool is_url = strstr(d->config->sensor.follow.items[i], "://");

		r.follows_fleet |= is_url;
		r.follows_files |= !is_url;
	}
	for (enum reason reason = ALIVE + 1; reason < NO_FEED; reason++)
		dead += report(d, &r, reason);
	dead += report_elsewhere(d, &r, NO_FEED, "a fleet's workers");
	dead += report_elsewhere(d, &r, ON_SENSORS, "a fleet's sensors");
	dead += report_elsewhere(d, &r, NO_TRAIL, "CloudTrail, which is not followed");
	for (size_t i = 0; (rule = sigma_ruleset_rule(rules->sigma, i)); i++)
		if (judge(&r, rule) == ALIVE &&
		    (rule->correlation ||
		     lint_is_fed(rules, &d->config->detection.rules.routing, rule)))
			unknown += lint_rule(rules, &d->config->detection.rules.routing, rule) > 0;
	if (unknown) {
		doctor_say(d, VERDICT_WARN, "%zu with a field that no input has", unknown);
		doctor_fix("mend each as its warning says");
	}
	doctor_say(d, loaded > dead ? VERDICT_OK : VERDICT_FAIL, "%zu of %zu loaded rules can fire",
	           loaded - dead, loaded);
}

void doctor_check_rules(struct doctor *d)
{
	struct knowledge *knowledge = NULL;
	struct rulebase *rules = NULL;
	struct error error;

	doctor_section("Rules");
	if (rules_load(&rules, &d->config->detection.rules, &error) ||
	    rules_load_knowledge(&knowledge, rules, &d->config->detection.rules, &error))
		doctor_say(d, VERDICT_FAIL, "%s", error.text);
	else
		review(d, rules);
	if (knowledge)
		doctor_check_agents(d, knowledge);
	knowledge_close(knowledge);
	rulebase_close(rules);
}
