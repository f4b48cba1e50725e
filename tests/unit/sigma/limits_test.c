/* Limits that take many selections, rules or files to reach. None may cost a good rule. */
#include "support/sigma_harness.h"

#define HEAD "title: t\nlogsource: {category: test}\n"
#define RULE(name) SELECTION(name, "F: a")
#define TIMES_4(text) text text text text
#define TIMES_16(text) TIMES_4(TIMES_4(text))

/* Each `#` in `text` becomes the number of the copy, and each `$` that of the file. */
struct part {
	const char *text;
	size_t copies;
};

struct outcome {
	const char *reason;
	size_t given; /* how many refusals gave that reason */
	size_t refused;
	bool spared; /* the good rule, in a file of its own after the others, was loaded */
};

static void note(void *context, const struct sigma_diagnostic *diagnostic)
{
	struct outcome *outcome = context;

	outcome->given += diagnostic->severity == SIGMA_REFUSAL &&
	                  strstr(diagnostic->reason, outcome->reason);
}

static void add_file(struct sigma_compiler *c, const struct part *parts, size_t file)
{
	char *text;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	assert_non_null(out);
	for (const struct part *part = parts; part->text; part++)
		for (size_t copy = 0; copy < part->copies; copy++)
			for (const char *at = part->text; *at; at++)
				assert_true((*at == '#' || *at == '$'
				                     ? fprintf(out, "%zu", *at == '#' ? copy : file)
				                     : fputc(*at, out)) > 0);
	assert_int_equal(fclose(out), 0);
	assert_int_equal(sigma_compiler_add(c, "rules.yml", text, len), 0);
	free(text);
}

static struct outcome load(const char *reason, size_t files, const struct part *parts)
{
	struct outcome outcome = { .reason = reason };
	struct sigma_compiler_options options = { sizeof(options), note, &outcome };
	struct sigma_compiler *c;
	struct sigma_ruleset *set;

	assert_int_equal(sigma_compiler_open(&c, &options), 0);
	for (size_t file = 0; file < files; file++)
		add_file(c, parts, file);
	add_file(c, (const struct part[]){ { RULE("good"), 1 }, { 0 } }, 0);
	assert_int_equal(sigma_compiler_finish(c, &set), 0);
	outcome.refused = sigma_ruleset_counts(set)->refused;
	outcome.spared = sigma_ruleset_find(set, "good");
	sigma_ruleset_close(set);
	sigma_compiler_close(c);
	return outcome;
}

#define LOAD(reason, files, ...) load(reason, files, (const struct part[]){ __VA_ARGS__, { 0 } })

static void expect(struct outcome outcome, size_t refused)
{
	assert_int_equal(outcome.given, refused);
	assert_int_equal(outcome.refused, refused);
	assert_true(outcome.spared);
}

static void expect_some(struct outcome outcome)
{
	assert_true(outcome.given > 0);
	expect(outcome, outcome.given);
}

static void counts_are_exact(void **state)
{
	(void)state;
	for (size_t over = 0; over <= 1; over++) {
		expect(LOAD("more than 1024 selections", 1,
		            { HEAD "detection: {condition: 1 of them", 1 },
		            { ", s#: [a]", 1024 + over }, { "}", 1 }),
		       over);
		expect(LOAD("more than 1024 rules", 1, { RULE("r#"), 1025 },
		            { "title: c\ncorrelation: {type: event_count, timespan: 1m, condition: "
		              "{gt: 1}, rules: [",
		              1 },
		            { "r#,", 1024 + over }, { "]}", 1 }),
		       over);
		expect(LOAD("more than 64 rules", 1, { RULE("r#"), 65 },
		            { "title: c\ncorrelation: {type: temporal, timespan: 1m, rules: [", 1 },
		            { "r#,", 64 + over }, { "]}", 1 }),
		       over);
		expect(LOAD("more than 64 rules", 1, { RULE("r#") RULE("last#"), 64 },
		            { "title: c\ncorrelation: {type: temporal, timespan: 1m, condition: ",
		              1 },
		            { "r# or ", 63 + over }, { "last0}", 1 }),
		       over);
		expect(LOAD("'group-by' has more than 16 fields", 1,
		            { RULE("r") "title: c\ncorrelation: {type: temporal, timespan: 1m, "
		                        "rules: r, group-by: [",
		              1 },
		            { "f#,", 16 + over }, { "]}", 1 }),
		       over);
		expect(LOAD("'field' has more than 16 fields", 1,
		            { RULE("r") "title: c\ncorrelation: {type: value_count, timespan: 1m, "
		                        "rules: r, condition: {gt: 1, field: [",
		              1 },
		            { "f#,", 16 + over }, { "]}}", 1 }),
		       over);
		expect(LOAD("more than 1024 entries", 1,
		            { RULE("r") "title: c\ncorrelation: {type: temporal, timespan: 1m, "
		                        "rules: r, aliases: {",
		              1 },
		            { "a#: {r: F},", 1024 + over }, { "}}", 1 }),
		       over);
	}
}

/* A selection of 1,000 terms (999 tests and their `and`), used `uses` times. */
#define TERMS(uses)                                                                                \
	{ HEAD "detection: {s: {F|all: [", 1 }, { "a,", 999 }, { "]}, condition: s", 1 },          \
		{ " or s", (uses)-1 },                                                             \
	{                                                                                          \
		"}", 1                                                                             \
	}

static void conditions_are_counted_written_out(void **state)
{
	(void)state;
	expect(LOAD("", 1, TERMS(499)), 0);
	expect(LOAD("stands for more than 500000 tests", 1, TERMS(500)), 1);
	expect(LOAD("together stand for more than 16000000 tests", 33, TERMS(499)), 1);
	expect(LOAD("with this filter the rules stand for more", 1, { RULE("r#"), 40 },
	            { HEAD "filter: {rules: any, s: {F|all: [", 1 }, { "a,", 999 },
	            { "]}, condition: not s", 1 }, { " or s", 450 }, { "}", 1 }),
	       1);
	expect(LOAD("patterns take too long", 1, { HEAD "detection: {? ", 1 }, { "a", 100000 },
	            { " : [x], condition: 1 of *", 1 }, { "a", 30000 },
	            { "b}\n---\n" RULE("r"), 1 }),
	       1);
}

#define LARGE_REGEX "'(a|b){2000}',"

static void regexes_have_a_total_size(void **state)
{
	(void)state;
	expect(LOAD("the rule's regular expressions take more than 16 MiB", 1,
	            { HEAD "detection: {condition: s, s: {F|re: [", 1 }, { LARGE_REGEX, 1000 },
	            { "]}}", 1 }),
	       1);
	/* With or without a JIT, each takes over 24 KiB. */
	expect_some(LOAD("together take more than 128 MiB", 1,
	                 { SELECTION("r#", "F|re: [" LARGE_REGEX "]"), 6000 }));
}

/* 1,125 values, each of over 255 bytes. */
#define MANY_VALUES "F|windash|base64offset|base64offset: '-a -b -c " TIMES_16("0123456789") "'"

static void values_have_a_total_size(void **state)
{
	(void)state;
	expect(LOAD("together search for more than 32 MiB", 120,
	            { SELECTION("r$", MANY_VALUES), 1 }),
	       4);
}

static void a_full_set_refuses_and_does_not_fail(void **state)
{
	(void)state;
	/* Each takes over 256 KiB, and is refused when it is linked, because `r` is not defined. */
	struct outcome outcome = LOAD(
		"together take more than 512 MiB", 2100,
		{ "title: c\ncorrelation: {type: value_count, timespan: 1m, group-by: [" TIMES_16(
			  "f,") "], condition: {gt: 1, field: [" TIMES_16("f,") "]}, rules: [",
	          1 },
		{ "r,", 1024 }, { "]}", 1 });
	assert_true(outcome.given > 0);
	assert_int_equal(outcome.refused, 2100 + !outcome.spared);
}

#define BOMB SELECTION("b#", "F|windash" TIMES_4("|base64offset|base64offset") ": '-a -b -c -d -e'")

static void a_file_may_waste_only_so_much(void **state)
{
	(void)state;
	expect(LOAD("more than 128 MiB", 1, { BOMB RULE("r"), 1 }), 1);

	struct outcome bombs = LOAD("the rest of the file is not read", 1, { BOMB, 1000 });
	assert_int_equal(bombs.given, 1);
	assert_in_range(bombs.refused, 2, 10);
	assert_true(bombs.spared);

	struct outcome crumbs = LOAD("the rest of the file is not read", 1, { "a\n---\n", 40000 });
	assert_int_equal(crumbs.given, 1);
	assert_in_range(crumbs.refused, 30000, 33000);
}

static void linking_has_limits(void **state)
{
	(void)state;
	expect(LOAD("the filters together are tried on more", 1, { RULE("r#"), 4000 },
	            { "title: f\nlogsource: {category: x}\nfilter: {rules: any, s: [a], condition: "
	              "not s}\n---\n",
	              4000 }),
	       1);
	expect_some(LOAD(
		"refer to too many rules", 1, { RULE("r"), 1 },
		{ CORRELATION("c#",
	                      "type: temporal, timespan: 1m, rules: r, group-by: [a#, b#, c#, d#]"),
	          2100 }));
}

/* These take the square of the value's length, in loops that PCRE2's own limit does not see. */
static void long_scans_are_given_up_and_counted(void **state)
{
	char *glob = repeat_text(HEAD "detection: {condition: s, s: {F|contains: '", "a", 20000,
	                         "?b'}}");
	const char *rules[] = { SELECTION("r", "F|re: '[ab]*a[ab]*c\\d'"),
		                SELECTION("r", "F|re: '(?=a*b)'"), glob };
	char *slow = repeat_text("F=", "a", 100000, "cxb");
	char *plain = repeat_text("F=", "hello world ", 50000, "aac1ab");

	(void)state;
	for (size_t i = 0; i < LENGTH(rules); i++) {
		struct engine e;
		engine_open(&e, rules[i]);
		assert_int_equal(engine_match(&e, plain)->count, rules[i] != glob);
		assert_int_equal(sigma_matcher_counters(e.matcher)->regex_limits, 0);
		assert_int_equal(engine_match(&e, slow)->count, 0);
		assert_true(sigma_matcher_counters(e.matcher)->regex_limits > 0);
		engine_close(&e);
	}
	free(plain);
	free(slow);
	free(glob);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counts_are_exact),
		cmocka_unit_test(conditions_are_counted_written_out),
		cmocka_unit_test(regexes_have_a_total_size),
		cmocka_unit_test(values_have_a_total_size),
		cmocka_unit_test(a_full_set_refuses_and_does_not_fail),
		cmocka_unit_test(a_file_may_waste_only_so_much),
		cmocka_unit_test(linking_has_limits),
		cmocka_unit_test(long_scans_are_given_up_and_counted),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
