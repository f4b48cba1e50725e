#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "cmd/command.h"
#include "detect/detector.h"
#include "detect/router.h"
#include "detect/rules.h"
#include "detect/view.h"
#include "engine/inputs.h"
#include "engine/stages.h"
#include "output/redact/redact.h"
#include "output/redact/redact_key.h"

#define VALUES_SHOWN 4
#define LONGEST_VALUE 200

struct explainer {
	const struct config *config;
	struct rulebase *rules;
	bool *chosen; /* by the rule's index */
	struct counters *counters;
	struct knowledge *knowledge;
	struct stages *stages;
	struct router *router;
	struct view view;
	struct detector *detector; /* for correlations */
	struct redactor *redactor;
	struct buffer text;
	struct arena arena;
	uint64_t explained, matched, elsewhere;
};

static void print_quoted(struct bytes value)
{
	putchar('\'');
	command_print(bytes_first(value, LONGEST_VALUE), 0);
	fputs(value.len > LONGEST_VALUE ? "...'" : "'", stdout);
}

static void print_event_value(struct explainer *x, const char *name, struct sigma_text text)
{
	struct bytes value = bytes_make(text.data, text.len);

	if (!text.data) {
		fputs("null", stdout);
		return;
	}
	if (!x->config->output.no_redact) {
		buffer_clear(&x->text);
		redact_value(x->redactor, value,
		             redact_privacy(bytes_of(name), field_privacy_named(bytes_of(name))),
		             (unsigned)event_number(x->view.event, FIELD_CARRIES_LEAK), &x->text);
		value = buffer_bytes(&x->text);
	}
	print_quoted(value);
}

static void print_event_values(struct explainer *x, uint32_t field)
{
	const char *name = sigma_ruleset_field_name(x->rules->sigma, field);
	struct sigma_text text;
	size_t n = 0;

	for (; n < VALUES_SHOWN && sigma_matcher_value(x->view.matcher, field, n, &text); n++) {
		fputs(n ? ", " : "  <- ", stdout);
		print_event_value(x, name, text);
	}
	if (!n)
		fputs("  <- absent", stdout);
	else if (sigma_matcher_value(x->view.matcher, field, n, &text))
		fputs(", ...", stdout);
}

/* Of a long list, the values that decided: those that the event has, or else those that it lacks.
 */
static void print_rule_values(const struct sigma_step *step)
{
	size_t shown = 0, held = 0;

	for (size_t i = 0; i < step->values.count; i++)
		held += step->values_held[i];
	bool wanted = held && (step->held || held == step->values.count);
	for (size_t i = 0; i < step->values.count && shown < VALUES_SHOWN; i++) {
		if (step->values_held[i] != wanted)
			continue;
		fputs(shown++ ? ", " : " ", stdout);
		print_quoted(bytes_of(step->values.items[i]));
	}
	if (shown < step->values.count)
		printf(" (%zu of %zu values)", shown, step->values.count);
}

static void print_step(void *context, const struct sigma_step *step)
{
	static const char *const labels[] = { [SIGMA_STEP_CONDITION] = "condition: ",
		                              [SIGMA_STEP_FILTER] = "filter: ",
		                              [SIGMA_STEP_SELECTION] = "",
		                              [SIGMA_STEP_ALTERNATIVE] = "alternative",
		                              [SIGMA_STEP_TEST] = "" };

	printf("  %-7s%*s%s", step->held ? "held" : "FAILED", (int)step->depth * 2, "",
	       labels[step->kind]);
	command_print(bytes_of(step->text), 0);
	if (step->kind == SIGMA_STEP_TEST) {
		fputs(step->text[0] ? ":" : "keywords:", stdout);
		print_rule_values(step);
		if (step->field != SIGMA_FIELD_OTHER)
			print_event_values(context, step->field);
	}
	putchar('\n');
}

static void print_heading(const struct event *e, const char *title, const char *verdict)
{
	command_print(bytes_of(e->origin.path), 0);
	printf(":%" PRIu64 " (%s): '", e->origin.record, event_action_name(e->action));
	command_print(bytes_of(title), 0);
	printf("' %s\n", verdict);
}

static void ignore_step(void *context, const struct sigma_step *step)
{
	(void)context;
	(void)step;
}

static void explain_rule(struct explainer *x, const struct sigma_rule *rule, const struct event *e)
{
	bool matches = sigma_matcher_explain(x->view.matcher, rule, ignore_step, NULL);

	x->explained++;
	x->matched += matches;
	print_heading(e, rule->title, matches ? "matches" : "does not match");
	sigma_matcher_explain(x->view.matcher, rule, print_step, x);
	putchar('\n');
}

static void take_event(void *context, struct event *e)
{
	struct explainer *x = context;
	const struct route *route = router_find(x->router, e);
	const struct sigma_rule *rule;
	uint64_t before = x->explained;

	if (!route)
		return;
	view_show(&x->view, route, e);
	for (size_t i = 0; (rule = sigma_ruleset_rule(x->rules->sigma, i)); i++)
		if (x->chosen[i] &&
		    route_takes(x->rules, &x->config->detection.rules.routing, &route->key, rule))
			explain_rule(x, rule, e);
	x->elsewhere += x->explained == before && e->stage <= STAGE_REQUEST;
	detector_event(x->detector, e);
}

static void take_alert(void *context, const struct alert *alert)
{
	struct explainer *x = context;
	const struct rule_facts *facts = CONTAINER_OF(alert->rule, struct rule_facts, alert);

	if (!alert->correlation || !x->chosen[facts - x->rules->facts])
		return;
	print_heading(alert->event, alert->rule->title, "fires");
	printf("  %s is %g", alert->correlation->type, alert->correlation->value);
	for (size_t i = 0; i < alert->correlation->group_count; i++) {
		const struct alert_value *part = &alert->correlation->group[i];

		fputs(i ? ", " : " for ", stdout);
		command_print(part->name, 0);
		putchar(' ');
		print_event_value(
			x, arena_text(&x->arena, part->name),
			(struct sigma_text){ (const char *)part->value.p, part->value.len });
	}
	puts("\n");
}

static void choose(struct explainer *x, const struct sigma_rule *rule)
{
	if (x->chosen[rule->index])
		return;
	x->chosen[rule->index] = true;
	for (size_t i = 0; rule->correlation && i < rule->correlation->rule_count; i++)
		choose(x, rule->correlation->rules[i]);
}

/* A file is loaded beside the other rules, since its correlations and filters may refer to them. */
static int load_rules(struct explainer *x, struct config *config, const char *handle,
                      struct error *error)
{
	bool is_file = access(handle, F_OK) == 0, found = false;
	const struct sigma_rule *rule;
	int err = is_file ? option_add_rules(config, handle, error) : 0;

	if (err || (err = rules_load(&x->rules, &config->detection.rules, error)))
		return err;
	x->chosen =
		arena_array(&x->arena, sigma_ruleset_counts(x->rules->sigma)->loaded, sizeof(bool));
	if (!x->chosen)
		return error_no_memory(error);
	const struct sigma_rule *named = is_file ? NULL : rulebase_find(x->rules, handle);
	for (size_t i = 0; (rule = sigma_ruleset_rule(x->rules->sigma, i)); i++) {
		if (rule->kind != SIGMA_FILTER &&
		    (is_file ? file_is_same(rule->file, handle) : rule == named)) {
			choose(x, rule);
			found = true;
		}
	}
	return found ? 0
	             : error_set(error, -ENOENT,
	                         "'%s' is neither a file with a rule, nor the id, name or title of "
	                         "one; "
	                         "see 'strayflow rules list'",
	                         handle);
}

static int open_explainer(struct explainer *x, struct error *error)
{
	const struct routing *routing = &x->config->detection.rules.routing;
	struct hash_key key;
	int err = redact_load_key(&key, NULL, error);

	if (err || (err = rules_load_knowledge(&x->knowledge, x->rules, &x->config->detection.rules,
	                                       error)))
		return err;
	if (counters_open(&x->counters) ||
	    stages_open(&x->stages, &(struct stage_settings){ .knowledge = x->knowledge },
	                x->counters, (struct event_sink){ take_event, x }) ||
	    redact_open(&x->redactor, key) || router_open(&x->router, x->rules, routing) ||
	    view_init(&x->view, x->rules) ||
	    detector_open(&x->detector, x->rules, routing, x->counters,
	                  (struct alert_sink){ take_alert, x }))
		return error_no_memory(error);
	return 0;
}

static enum exit_status explain_files(struct explainer *x, struct ytree_texts files)
{
	const struct inputs_options options = { .settings = &x->config->input,
		                                .paths = files,
		                                .counters = x->counters,
		                                .events = stages_sink(x->stages),
		                                .want_responses = true };
	struct inputs inputs = { 0 };
	enum exit_status status = inputs_open(&inputs, &options);
	int64_t time;

	if (status == EXIT_DONE) {
		while (!ferror(stdout) && inputs_step(&inputs, &time) == MERGE_STEPPED)
			continue;
		inputs_abandon(&inputs);
		stages_flush(x->stages);
		detector_finish(x->detector);
		printf("%" PRIu64 " of %" PRIu64 " match; %" PRIu64
		       " more events are of another log source\n",
		       x->matched, x->explained, x->elsewhere);
		if (!x->explained)
			log_warning("no event is of the rule's log source; see --logsource and "
			            "--any-product");
		if (inputs_report_failures(&inputs))
			status = EXIT_FAILED;
	}
	inputs_close(&inputs);
	return status;
}

static enum exit_status run(struct config *config, struct ytree_texts operands)
{
	struct explainer x = { .config = config };
	enum exit_status status = EXIT_FAILED;
	struct error error;

	if (load_rules(&x, config, operands.items[0], &error) || open_explainer(&x, &error))
		log_error("%s", error.text);
	else
		status = explain_files(
			&x, (struct ytree_texts){ operands.items + 1, operands.count - 1 });
	stages_close(x.stages);
	knowledge_close(x.knowledge);
	detector_close(x.detector);
	view_free(&x.view);
	router_close(x.router);
	redact_close(x.redactor);
	counters_close(x.counters);
	rulebase_close(x.rules);
	buffer_free(&x.text);
	arena_free(&x.arena);
	return status;
}

const struct command command_rules_explain = {
	.name = "rules explain",
	.operands = "RULE FILE...",
	.min_operands = 2,
	.max_operands = SIZE_MAX,
	.summary = "show which tests of a rule hold on each event",
	.details =
		"Shows, for each event of a capture or log, which of a rule's tests held or "
		"failed, and\n"
		"the event's values. RULE is a rule file, or a loaded rule's id, name or title. "
		"For a\n"
		"correlation it explains the rules that feed it, and says where it fires.\n\n"
		"Examples:\n"
		"  strayflow rules explain my-rule.yml capture.pcapng\n"
		"  strayflow rules explain my-rule.yml --logsource category=proxy events.ndjson\n",
	.options = FOR_RULES | FOR_EXPLAIN,
	.run = run,
};
