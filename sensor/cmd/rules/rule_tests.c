#include "cmd/rules/rule_tests.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "detect/detector.h"
#include "detect/rulefile.h"
#include "engine/stages.h"
#include "source/logs/record.h"

#define START (INT64_C(1767225600) * SECOND)
#define MAX_REPEAT 100000

struct trial {
	struct rule_tests *tests;
	const struct sigma_rule *rule;
	struct counters *counters;
	struct stages *stages;
	struct detector *detector;
	struct record record;
	int64_t time;
	bool matched;
};

void rule_tests_path(struct buffer *out, const char *rule_file)
{
	struct bytes path = bytes_of(rule_file), name = bytes_basename(path);

	path.len -= name.len - bytes_find_last(name, '.');
	buffer_clear(out);
	buffer_printf(out, "%.*s.tests.yml", BYTES_ARG(path));
}

static void note_hit(void *context, const struct sigma_rule *rule)
{
	struct trial *t = context;

	t->matched |= rule == t->rule;
}

static void take_event(void *context, struct event *e)
{
	struct trial *t = context;

	detector_event(t->detector, e);
}

static void note_alert(void *context, const struct alert *alert)
{
	struct trial *t = context;

	t->matched |= alert->rule == &t->tests->rules->facts[t->rule->index].alert;
}

/* In a repeated event, {n} counts from 1. */
static struct bytes numbered(struct arena *arena, const char *text, uint64_t n)
{
	const char *mark = n ? strstr(text, "{n}") : NULL;
	struct buffer out = { 0 };

	if (!mark)
		return bytes_of(text);
	buffer_printf(&out, "%.*s%llu%s", (int)(mark - text), text, (unsigned long long)n,
	              mark + strlen("{n}"));
	struct bytes copy = arena_copy(arena, buffer_bytes(&out));
	buffer_free(&out);
	return copy;
}

/* Logs have such names too: @timestamp. */
static bool is_misspelt_directive(struct bytes name)
{
	struct text_suggestion near = { .word = name };

	text_suggest(&near, BYTES("@action"));
	text_suggest(&near, BYTES("@after"));
	text_suggest(&near, BYTES("@repeat"));
	return bytes_starts(name, BYTES("@")) && near.best.len;
}

/* A log's record has the fields as they are written; the sensor's event has only its own. */
static int add_value(struct record *r, struct bytes name, const struct ytree *node, uint64_t n,
                     struct error *error)
{
	int err = 0;

	YTREE_EACH(child, node)
		if (!err)
			err = add_value(r,
			                child->key ? record_join(r, name, '.', bytes_of(child->key))
			                           : name,
			                child, n, error);
	if (node->count)
		return err;
	if (is_misspelt_directive(name))
		return ytree_fail(node, error,
		                  "unknown key '%.*s'; there are @action, @after and @repeat",
		                  BYTES_ARG(name));
	struct bytes text = node->text ? numbered(&r->event.arena, node->text, n) : bytes_of(NULL);
	enum field f = field_named(name);
	bool ours = f != FIELD_COUNT && event_parse_field(&r->event, f, text);

	if (r->event.format)
		record_add(r, name, text, text.p ? NATIVE_TEXT : NATIVE_NULL);
	else if (f == FIELD_COUNT)
		return ytree_fail(node, error, "the sensor's events have no field '%.*s'",
		                  BYTES_ARG(name));
	else if (!ours && text.p)
		return ytree_fail(node, error, "'%s' is no value for %.*s", node->text,
		                  BYTES_ARG(name));
	return 0;
}

/* What the sensor would have derived. */
static void complete(struct event *e)
{
	if (event_has(e, FIELD_URL_ORIGINAL) || event_has(e, FIELD_URL_FULL))
		event_set_url(e,
		              event_text(e, event_has(e, FIELD_URL_ORIGINAL) ? FIELD_URL_ORIGINAL
		                                                             : FIELD_URL_FULL),
		              event_text(e, FIELD_URL_DOMAIN));
	if (e->action != ACTION_PROCESS && !event_has(e, FIELD_INITIATED))
		event_set_number(e, FIELD_INITIATED, true);
}

static int send_event(struct trial *t, const struct ytree *node, uint64_t n, struct error *error)
{
	const struct ytree *action = ytree_get(node, "@action"), *after = ytree_get(node, "@after");
	struct event *e = &t->record.event;
	int64_t gap = SECOND;
	int err = 0;

	record_begin(&t->record, "json", (struct origin){ node->path, node->line });
	if (action && !event_action_parse(bytes_of(action->text), &e->action))
		return ytree_fail(action, error,
		                  "@action is connection, http, dns, tls, process or log");
	if (after && !timestamp_parse_duration(bytes_of(after->text), &gap))
		return ytree_fail(after, error, "@after is a duration, such as 100ms or 5m");
	if (e->action != ACTION_LOG)
		e->format = NULL;
	e->time = t->time = t->time + gap < TIMESTAMP_MAX ? t->time + gap : TIMESTAMP_MAX;
	YTREE_EACH(field, node)
		if (!err && field != action && field != after && strcmp(field->key, "@repeat") != 0)
			err = add_value(&t->record, bytes_of(field->key), field, n, error);
	if (err)
		return err;
	if (!e->format)
		complete(e);
	struct event_sink sink = stages_sink(t->stages);
	sink.emit(sink.context, e);
	return 0;
}

static int send_repeated(struct trial *t, const struct ytree *node, struct error *error)
{
	const struct ytree *repeat = ytree_get(node, "@repeat");
	uint64_t times = 1;
	int err = ytree_expect(node, YTREE_MAP, error);

	if (repeat && !bytes_to_number(bytes_of(repeat->text), MAX_REPEAT, &times))
		return ytree_fail(repeat, error, "@repeat is a number up to %d", MAX_REPEAT);
	for (uint64_t n = 1; !err && n <= times; n++)
		err = send_event(t, node, repeat ? n : 0, error);
	return err;
}

/* A case is an event, or a list of them. Each starts with nothing remembered. */
static int run_case(struct trial *t, const struct ytree *node, struct error *error)
{
	struct routing routing = t->tests->config->detection.rules.routing;
	int err = 0;

	routing.any_logsource = true;
	t->time = START;
	t->matched = false;
	if (detector_open(&t->detector, t->tests->rules, &routing, t->counters,
	                  (struct alert_sink){ note_alert, t }))
		return error_no_memory(error);
	if (stages_open(&t->stages, &(struct stage_settings){ .knowledge = t->tests->knowledge },
	                t->counters, (struct event_sink){ take_event, t })) {
		detector_close(t->detector);
		return error_no_memory(error);
	}
	detector_watch(t->detector, note_hit, t);
	if (node->kind != YTREE_LIST)
		err = send_repeated(t, node, error);
	YTREE_EACH(item, node)
		if (!err && node->kind == YTREE_LIST)
			err = send_repeated(t, item, error);
	stages_flush(t->stages);
	detector_finish(t->detector);
	stages_close(t->stages);
	detector_close(t->detector);
	return err;
}

static int run_cases(struct trial *t, const struct ytree *cases, bool should_match,
                     struct error *error)
{
	int err = cases ? ytree_expect(cases, YTREE_LIST, error) : 0;

	YTREE_EACH(node, cases) {
		if (err || (err = run_case(t, node, error)))
			break;
		t->tests->tested[t->rule->index] |= should_match ? TESTED_MATCH : TESTED_NO_MATCH;
		t->tests->passed += t->matched == should_match;
		t->tests->failed += t->matched != should_match;
		if (t->matched != should_match)
			log_error("%s:%u: rule '%s' %s", node->path, node->line, t->rule->title,
			          should_match ? "should match this, and does not"
			                       : "matches this, and should not");
	}
	return err;
}

/* Unless the tests name their rule, it is the one that alerts in the file beside them. */
static int find_rule(struct trial *t, const struct ytree *suite, struct error *error)
{
	const struct sigma_ruleset *set = t->tests->rules->sigma;
	const char *handle = ytree_get_text(suite, "rule");
	const struct sigma_rule *rule;
	struct buffer path = { 0 };
	size_t found = 0;

	if (handle) {
		t->rule = rulebase_find(t->tests->rules, handle);
		return t->rule ? 0
		               : ytree_fail(ytree_get(suite, "rule"), error,
		                            "no loaded rule has the id, name or title '%s'",
		                            handle);
	}
	for (size_t i = 0; (rule = sigma_ruleset_rule(set, i)); i++) {
		rule_tests_path(&path, rule->file);
		if ((rule->alerts || !found) && rule->kind != SIGMA_FILTER &&
		    strcmp(buffer_text(&path), suite->path) == 0) {
			found = found && t->rule->alerts ? found + 1 : 1;
			t->rule = rule;
		}
	}
	buffer_free(&path);
	return found == 1 ? 0
	                  : ytree_fail(suite, error, "%s; name the rule with 'rule: ID'",
	                               found ? "the file beside these tests has several rules"
	                                     : "no rule is loaded from a file beside these tests");
}

static int run_suite(struct trial *t, const struct ytree *suite, struct error *error)
{
	static const char *const keys[] = { "strayflow_tests", "rule", "match",
		                            "no_match",        "more", NULL };
	const struct ytree *more = ytree_get(suite, "more");
	int err;

	if ((err = ytree_expect_keys(suite, keys, error)) || (err = find_rule(t, suite, error)) ||
	    (err = run_cases(t, ytree_get(suite, "match"), true, error)) ||
	    (err = run_cases(t, ytree_get(suite, "no_match"), false, error)) ||
	    (more && (err = ytree_expect(more, YTREE_LIST, error))))
		return err;
	YTREE_EACH(next, more)
		if (!err)
			err = run_suite(t, next, error);
	return err;
}

void rule_tests_run(struct rule_tests *tests, const char *path)
{
	struct trial t = { .tests = tests };
	struct buffer text = { 0 };
	struct arena arena = { 0 };
	const struct ytree *file;
	struct error error = { "out of memory" };

	if (counters_open(&t.counters) || file_read(path, YTREE_MAX_FILE, &text, &error) ||
	    rulefile_parse(&file, RULEFILE_TESTS, &arena, path, buffer_bytes(&text), &error) ||
	    run_suite(&t, file, &error)) {
		log_error("%s", error.text);
		tests->failed++;
	}
	record_free(&t.record);
	counters_close(t.counters);
	arena_free(&arena);
	buffer_free(&text);
}
