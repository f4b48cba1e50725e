#include "detect/detector.h"

#include <stdlib.h>

#include "base/log.h"
#include "detect/correlation.h"
#include "detect/router.h"
#include "detect/view.h"

#define MAX_MATCHES 16

enum {
	LOADED,
	REFUSED,
	UNROUTED,
	UNMATCHED,
	REGEX_LIMITS,
	VALUES_DROPPED
};

static const struct counter_def counter_defs[] = {
	[LOADED] = { "rules_loaded", COUNTER_GAUGE, "rules loaded" },
	[REFUSED] = { "rules_refused", COUNTER_GAUGE, "rules refused" },
	[UNROUTED] = { "records_without_rules", COUNTER_TOTAL,
	               "log records whose log source no rule has" },
	[UNMATCHED] = { "events_not_matched", COUNTER_LOSS,
	                "events that were not matched for lack of memory" },
	[REGEX_LIMITS] = { "regex_limits", COUNTER_LOSS,
	                   "regex and wildcard searches given up at a limit" },
	[VALUES_DROPPED] = { "values_not_matched", COUNTER_LOSS,
	                     "values beyond the most that rules see of one event" },
};

struct detector {
	const struct rulebase *rules;
	struct counter *counters;
	struct alert_sink sink;
	struct router *router;
	struct view view;
	struct correlation *correlation;
	struct sigma_matcher_counters counted;
	void (*watch)(void *context, const struct sigma_rule *rule);
	void *watch_context;
	bool *limit_reported; /* by the rule's index */
};

int detector_open(struct detector **out, const struct rulebase *rules,
                  const struct routing *routing, struct counters *counters, struct alert_sink sink)
{
	size_t loaded = sigma_ruleset_counts(rules->sigma)->loaded;
	struct detector *d = calloc(1, sizeof(*d));
	int err = -ENOMEM;

	if (!d)
		return err;
	d->rules = rules;
	d->sink = sink;
	d->counters = counters_register(counters, counter_defs, COUNT_OF(counter_defs));
	d->limit_reported = calloc(loaded + 1, sizeof(*d->limit_reported));
	if (!d->counters || !d->limit_reported || (err = router_open(&d->router, rules, routing)) ||
	    (err = view_init(&d->view, rules)) ||
	    (err = correlation_open(&d->correlation, rules, counters, sink))) {
		detector_close(d);
		return err;
	}
	counter_set(&d->counters[LOADED], loaded);
	counter_set(&d->counters[REFUSED], rules->refused);
	*out = d;
	return 0;
}

void detector_watch(struct detector *d, void (*hit)(void *context, const struct sigma_rule *rule),
                    void *context)
{
	d->watch = hit;
	d->watch_context = context;
}

void detector_keep_journal(struct detector *d, struct correlation_journal journal)
{
	correlation_keep_journal(d->correlation, journal);
}

static void count_limits(struct detector *d)
{
	const struct sigma_matcher_counters *now = sigma_matcher_counters(d->view.matcher);
	const struct sigma_rule *rule = now->last_limited;

	if (now->regex_limits == d->counted.regex_limits &&
	    now->values_dropped == d->counted.values_dropped)
		return;
	counter_add(&d->counters[REGEX_LIMITS], now->regex_limits - d->counted.regex_limits);
	counter_add(&d->counters[VALUES_DROPPED], now->values_dropped - d->counted.values_dropped);
	d->counted = *now;
	if (rule && !d->limit_reported[rule->index]) {
		d->limit_reported[rule->index] = true;
		log_warning("%s:%u: a regex or wildcard of rule '%s' hit its limit, which counts "
		            "as no match; "
		            "simplify it",
		            rule->file, rule->line, rule->title);
	}
}

static void raise_alert(struct detector *d, const struct sigma_rule *rule, struct event *e)
{
	struct alert_value matches[MAX_MATCHES];
	const struct alert alert = { .rule = &d->rules->facts[rule->index].alert,
		                     .event = e,
		                     .matches = matches,
		                     .match_count =
		                             view_matches(&d->view, rule, matches, MAX_MATCHES),
		                     .count = 1 };

	d->sink.emit(d->sink.context, &alert);
}

/* Every alert of a refused event carries the refusal, so one of its own is only the last resort. */
static bool is_needless(const struct detector *d, const struct sigma_hits *hits,
                        const struct sigma_rule *rule)
{
	if (!d->rules->facts[rule->index].reports_refusals)
		return false;
	for (size_t i = 0; i < hits->count; i++)
		if (hits->rules[i]->alerts && hits->rules[i]->level >= rule->level &&
		    !d->rules->facts[hits->rules[i]->index].reports_refusals)
			return true;
	return false;
}

void detector_event(struct detector *d, struct event *e)
{
	const struct route *route = router_find(d->router, e);

	if (!route) {
		counter_add(&d->counters[UNMATCHED], 1);
		return;
	}
	if (!sigma_route_rule_count(route->sigma)) {
		if (e->format)
			counter_add(&d->counters[UNROUTED], 1);
		return;
	}
	view_show(&d->view, route, e);
	const struct sigma_hits *hits = sigma_matcher_match(d->view.matcher, route->sigma);
	count_limits(d);
	for (size_t i = 0; i < hits->count; i++) {
		if (d->watch)
			d->watch(d->watch_context, hits->rules[i]);
		if (hits->rules[i]->alerts && !is_needless(d, hits, hits->rules[i]))
			raise_alert(d, hits->rules[i], e);
	}
	if (hits->feeds)
		correlation_feed(d->correlation, d->view.matcher, hits, e);
}

struct correlation *detector_correlation(struct detector *d)
{
	return d->correlation;
}

void detector_count_missed(struct detector *d, uint64_t unrouted, uint64_t lost)
{
	counter_add(&d->counters[UNROUTED], unrouted);
	counter_add(&d->counters[UNMATCHED], lost);
}

void detector_advance(struct detector *d, int64_t now)
{
	correlation_advance(d->correlation, now);
}

void detector_clock_stepped(struct detector *d, int64_t step)
{
	correlation_clock_stepped(d->correlation, step);
}

void detector_finish(struct detector *d)
{
	correlation_finish(d->correlation);
}

bool detector_wants(const struct detector *d, enum event_action action, enum event_stage stage)
{
	return router_wants(d->router, action, stage);
}

void detector_inherit(struct detector *d, struct detector *old)
{
	correlation_inherit(d->correlation, old->correlation);
}

void detector_close(struct detector *d)
{
	if (!d)
		return;
	correlation_close(d->correlation);
	view_free(&d->view);
	router_close(d->router);
	free(d->limit_reported);
	free(d);
}
