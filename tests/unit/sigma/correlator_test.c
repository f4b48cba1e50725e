/* Correlations: each type, windows, chains, evidence, limits and reloads. */
#include <errno.h>

#include "support/sigma_harness.h"

#define SECOND 1000000000LL
#define STEPS                                                                                      \
	SELECTION("a", "K|contains: a")                                                            \
	SELECTION("b", "K|contains: b") SELECTION("c", "K|contains: c")
#define OVER(body) STEPS CORRELATION("x", "timespan: 10s, " body)
#define COUNT(condition)                                                                           \
	OVER("type: event_count, rules: [a, b], group-by: [H, U], condition: {" condition "}")
#define VALUES(type, condition)                                                                    \
	OVER("type: value_" type ", rules: a, condition: {field: V, " condition "}")

struct run {
	struct engine engine;
	struct sigma_correlator *correlator;
	const struct sigma_correlator_counters *counters;
	char results[1024]; /* "value@evidence,evidence " for each; `!` for `@` if its window closed
	                     */
};

static void note(void *context, const struct sigma_result *result)
{
	struct run *r = context;
	FILE *out = fmemopen(r->results, sizeof(r->results), "a");

	fprintf(out, "%g%c", result->value, result->window_closed ? '!' : '@');
	for (size_t i = 0; i < result->evidence_count; i++) {
		const struct sigma_evidence *evidence = &result->evidence[i];
		assert_int_equal((uintptr_t)evidence->data % _Alignof(max_align_t), 0);
		assert_in_range(evidence->time_ns, result->first_ns, result->last_ns);
		fprintf(out, "%s%ld%c", evidence->rule->name, *(const long *)evidence->data,
		        i + 1 < result->evidence_count ? ',' : ' ');
	}
	fclose(out);
}

static void run_open(struct run *r, const char *rules, size_t max_bytes)
{
	struct sigma_correlator_options options = { .size = sizeof(options),
		                                    .fire = note,
		                                    .context = r,
		                                    .max_bytes = max_bytes,
		                                    .max_evidence = 4 };

	r->results[0] = '\0';
	engine_open(&r->engine, rules);
	assert_string_equal(r->engine.diagnostics, "");
	assert_int_equal(sigma_correlator_open(&r->correlator, r->engine.set, &options), 0);
	r->counters = sigma_correlator_counters(r->correlator);
}

/* Events are parted by spaces. Each is its second and its K, as in `5a`, and perhaps
 * `;field=value`. */
static void feed(struct run *r, const char *events)
{
	while (*events) {
		char *rest;
		char event[64];
		long second = strtol(events, &rest, 10);
		int len = (int)strcspn(rest, " ");
		snprintf(event, sizeof(event), "K=%.*s;H=h;U=u", len, rest);
		engine_match(&r->engine, event);
		assert_int_equal(sigma_correlator_feed(r->correlator, r->engine.matcher,
		                                       second * SECOND, &second, sizeof(second)),
		                 0);
		events = rest + len;
	}
}

static void run_close(struct run *r, const char *expected)
{
	sigma_correlator_flush(r->correlator);
	assert_string_equal(r->results, expected);
	assert_int_equal(r->counters->groups + r->counters->bytes, 0);
	sigma_correlator_close(r->correlator);
	engine_close(&r->engine);
}

static void each_type_fires_when_it_should(void **state)
{
	static const char *const cases[][3] = {
		{ COUNT("gte: 3"), "0a 8a 12b 15a 16a", "3@a8,b12,a15 " },
		{ COUNT("gte: 2"), "0a 10a 20a 31a", "2@a0,a10 " },
		{ COUNT("gte: 2"), "0ab", "" },
		{ COUNT("gte: 2"), "0a;H=ab;U=c 1a;H=a;U=bc 2a;H=a;U=bc", "2@a1,a2 " },
		{ COUNT("gte: 3"), "9a 8a 2a", "3@a8,a9,a2 " },
		{ COUNT("gte: 2"), "9000a 1a 2a", "2@a1,a2 " },
		{ COUNT("gt: 5"), "1a 2a 3a 4a 5a 6a", "6@a3,a4,a5,a6 " },
		{ COUNT("lt: 3"), "0a 1a 2a 20a 21a 40c", "2!a20,a21 " },
		{ COUNT("gt: 1, lt: 4"), "0a 1a", "2@a0,a1 " },
		{ VALUES("count", "gte: 3"), "0a;V=p 7a;V=p 8a 12a;V=q 13a;V=q 14a;V=r",
		  "3@a7,a13,a14 " },
		{ VALUES("count", "gte: 2"), "0a;V=p 11a;V=q", "" },
		{ VALUES("sum", "gt: 10"), "0a;V=6 11a;V=6 12a;V=x 13a;V=4.5", "10.5@a11,a13 " },
		{ VALUES("sum", "eq: 3"), "0a;V=1e30 5a;V=1 11a;V=2", "3@a5,a11 " },
		{ VALUES("avg", "gt: 10"), "0a;V=10 1a;V=11", "10.5@a0,a1 " },
		{ VALUES("median", "gte: 5"), "0a;V=1 1a;V=2 5a;V=8 11a;V=9", "8@a1,a5,a11 " },
		{ VALUES("percentile", "percentile: 75, gt: 5"), "0a;V=0 1a;V=8", "6@a0,a1 " },
		{ OVER("type: temporal, rules: [a, b, c]"), "0c 5a 11b 12c", "3@a5,b11,c12 " },
		{ OVER("type: temporal, rules: [a, b], group-by: H"), "0a;H=x 1b", "" },
		{ OVER("type: temporal, rules: [a, b, c], condition: {gte: 2}"), "0c 1c 2a",
		  "2@c1,a2 " },
		{ OVER("type: temporal, rules: [a, b], group-by: p, aliases: {p: {a: D, b: S}}"),
		  "0a;S=x;D=y 1b;S=x;D=y 2b;S=y", "2@a0,b2 " },
		{ OVER("type: temporal_ordered, rules: [a, b, c]"), "0a 1c 2b", "" },
		{ OVER("type: temporal_ordered, rules: [a, b, c]"), "0a 6b 12c", "" },
		{ OVER("type: temporal_ordered, rules: [a, b, c]"), "0b 1a 2b 3a 4c",
		  "3@a1,b2,c4 " },
		{ OVER("type: temporal_ordered, rules: [a, b]"), "0ab 20b 20a", "" },
		{ OVER("type: temporal_ordered, rules: [a, b]"), "5b 3a", "2@b5,a3 " },
		{ OVER("type: temporal_ordered, rules: [a, a, b]"), "0a 1b 2a 3b", "3@a0,a2,b3 " },
		{ OVER("type: temporal, condition: (a or b) and c"), "0c 1b", "2@c0,b1 " },
		{ OVER("type: temporal, condition: a and not b"), "0a 5b 30b 35a 60a", "1!a60 " },
		{ OVER("type: temporal_ordered, condition: a and not b"), "0a 5b 30b 35a",
		  "1!a35 " },
		{ STEPS CORRELATION(
			  "x", "type: temporal_ordered, rules: [p, q], group-by: H, timespan: 1m")
		          CORRELATION("p", "type: event_count, rules: a, group-by: [U, H], "
		                           "timespan: 5s, condition: {gte: 2}")
		                  CORRELATION("q", "type: temporal, rules: [b, c], timespan: 5s"),
		  "0a 1a 20b 21c;H=other 30b 31c", "2@a0,a1,b30,c31 " },
	};

	(void)state;
	for (size_t i = 0; i < LENGTH(cases); i++) {
		struct run r;
		run_open(&r, cases[i][0], 0);
		feed(&r, cases[i][1]);
		run_close(&r, cases[i][2]);
	}
}

static void generate_lets_rules_alert(void **state)
{
	struct engine e;

	(void)state;
	engine_open(&e, STEPS CORRELATION(
				"x",
				"type: temporal, rules: [a, b], timespan: 1m") "generate: "
	                                                                       "true\n" CORRELATION(
										       "y", "type: "
											    "tempor"
											    "al, "
											    "rules:"
											    " b, "
											    "timesp"
											    "an: "
											    "1m"));
	assert_false(sigma_ruleset_find(e.set, "a")->alerts);
	assert_true(sigma_ruleset_find(e.set, "b")->alerts);
	assert_false(engine_match(&e, "K=c")->feeds);
	engine_close(&e);
}

static void what_is_left_out_is_counted(void **state)
{
	struct run r;

	(void)state;
	run_open(&r, OVER("type: value_sum, rules: a, group-by: G, condition: {field: V, gt: 99}"),
	         0);
	feed(&r, "50a;V=1 50a;G;V=1 50a;G=1;V=x 50a;G=1;V=1 30a;G=1;V=1");
	assert_int_equal(r.counters->missing_group, 2);
	assert_int_equal(r.counters->missing_value, 1);
	assert_int_equal(r.counters->late_events, 1);
	assert_int_equal(sigma_correlator_feed_packed(r.correlator,
	                                              (struct sigma_text){ "foreign bytes", 13 }, 0,
	                                              NULL, 0),
	                 -EINVAL);
	sigma_correlator_advance(r.correlator, 1000 * SECOND);
	assert_int_equal(r.counters->groups, 0);
	run_close(&r, "");
}

static void a_flood_of_groups_spares_other_correlations(void **state)
{
	struct run r;

	(void)state;
	run_open(&r,
	         OVER("type: event_count, rules: a, group-by: H, condition: {gte: 2}")
	                 CORRELATION("y", "type: temporal, rules: [b, c], timespan: 1m"),
	         1 << 16);
	feed(&r, "0b");
	for (int i = 0; i < 5000; i++) {
		char event[32];
		snprintf(event, sizeof(event), "1a;H=%d", i);
		feed(&r, event);
		assert_in_range(r.counters->bytes, 1, 1 << 16);
	}
	assert_int_equal(r.counters->evicted_groups + r.counters->groups, 5001);
	feed(&r, "2c");
	run_close(&r, "2@b0,c2 ");
}

static void a_flood_of_one_group_is_capped(void **state)
{
	struct run r;

	(void)state;
	run_open(&r,
	         OVER("type: event_count, rules: b, condition: {gte: 1000000}")
	                 CORRELATION("y", "type: temporal_ordered, rules: [a, b, c], timespan: 1m"),
	         0);
	feed(&r, "0a");
	for (int i = 0; i < 100005; i++)
		feed(&r, "1b");
	assert_int_equal(r.counters->evicted_events, 5);
	feed(&r, "2c");
	run_close(&r, "3@a0,b1,c2 ");
}

static void a_reload_keeps_unchanged_windows(void **state)
{
	struct run old;
	struct run fresh;

	(void)state;
	run_open(&old,
	         COUNT("gte: 2") CORRELATION("y", "type: temporal, rules: [a, c], timespan: 1m"),
	         0);
	run_open(&fresh,
	         SELECTION("new", "Z: 1") COUNT("gte: 2")
	                 CORRELATION("y", "type: temporal, rules: [a, c], timespan: 2m"),
	         0);
	feed(&old, "0a");
	sigma_correlator_inherit(fresh.correlator, old.correlator);
	sigma_correlator_close(old.correlator);
	engine_close(&old.engine);
	feed(&fresh, "1c 2b");
	run_close(&fresh, "2@a0,b2 ");
}

static bool spent_on_host_s(void *context, const struct sigma_rule *rule,
                            const struct sigma_group_value *group, size_t count)
{
	const struct run *r = context;

	assert_ptr_equal(rule, sigma_ruleset_rule(r->engine.set, rule->index));
	assert_false(rule->feeds);
	assert_int_equal(count, rule->correlation->group_by.count);
	assert_string_equal(group[0].name, "H");
	return group[0].value.len == 1 && group[0].value.data[0] == 's';
}

static void a_spent_group_takes_no_input(void **state)
{
	static const char events[] = "0a;H=s 1a;H=s 2a;H=t 3a;H=t";
	static const struct {
		const char *rules;
		size_t size;
		const char *results;
	} cases[] = {
		{ COUNT("gte: 2"), sizeof(struct sigma_correlator_options), "2@a2,a3 " },
		{ COUNT("gte: 2") CORRELATION("y", "type: event_count, rules: [x], group-by: [H], "
		                                   "timespan: 1m, condition: {gte: 1}"),
		  sizeof(struct sigma_correlator_options), "1@a2,a3 " },
		/* A host whose options end before it. */
		{ COUNT("gte: 2"), offsetof(struct sigma_correlator_options, spent),
		  "2@a0,a1 2@a2,a3 " },
	};

	(void)state;
	for (size_t i = 0; i < LENGTH(cases); i++) {
		struct run r;
		const struct sigma_correlator_options options = {
			.size = cases[i].size, .fire = note, .context = &r, .spent = spent_on_host_s
		};

		run_open(&r, cases[i].rules, 0);
		sigma_correlator_close(r.correlator);
		assert_int_equal(sigma_correlator_open(&r.correlator, r.engine.set, &options), 0);
		r.counters = sigma_correlator_counters(r.correlator);
		feed(&r, events);
		run_close(&r, cases[i].results);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_type_fires_when_it_should),
		cmocka_unit_test(generate_lets_rules_alert),
		cmocka_unit_test(what_is_left_out_is_counted),
		cmocka_unit_test(a_flood_of_groups_spares_other_correlations),
		cmocka_unit_test(a_flood_of_one_group_is_capped),
		cmocka_unit_test(a_reload_keeps_unchanged_windows),
		cmocka_unit_test(a_spent_group_takes_no_input),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
