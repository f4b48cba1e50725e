/* What the compiler refuses, its limits, and the forms that rule text may take. */
#include "support/sigma_harness.h"

#define IS(tests) SELECTION("r", tests)
#define WHEN(condition) DETECTION("r", "sel: {A: 1}, condition: " condition)
#define OVER_R(body) IS("F: a") CORRELATION("c", "rules: [r], " body)
#define HEAD "title: t\nlogsource: {category: test}\n"

static void refusals_name_the_line_and_the_fix(void **state)
{
	static const char *const cases[][2] = {
		{ "", "1: the file holds no rule" },
		{ "- a\n", "1: not a Sigma rule" },
		{ "title: t\n\nx: \xe9\n", "3: invalid YAML" },
		{ "title: t\ntitle: u\n", "2: duplicate key 'title', first on line 1" },
		{ "title: t\nlevel: \"x\\e[2J\"\n", "2: unknown level 'x?[2J'" },
		{ "a: &a [*a]\n", "no complete anchor" },
		{ "action: global\n", "rule collections" },
		{ HEAD, "'detection' is missing" },
		{ IS("F|contians: a"), "4: unknown modifier 'contians'; did you mean 'contains'?" },
		{ IS("F|not: a"), "use 'neq'" },
		{ IS("F|contains: 5"), "put quotes around 5" },
		{ IS("F|contains: null"), "does not take null" },
		{ IS("F|contains|base64: a"), "after it" },
		{ IS("F|base64: 'a*'"), "cannot encode the wildcards" },
		{ IS("F|cidr: 10.0.0.1/8"), "host bits" },
		{ IS("F|cidr: 10.0.0.0/255.0.255.0"), "prefix length" },
		{ "\n%TAG !a! b\n---\na: 1", "2: a rule cannot have a %TAG directive" },
		{ OVER_R("type: temporal, timespan: 0s"), "longer than zero" },
		{ IS("F|cidr|contains: 10.0.0.0/8"), "do not combine" },
		{ IS("F|re: '(a'"), "missing closing parenthesis" },
		{ IS("F|exists: maybe"), "true or false" },
		{ IS("F|expand: '%none%%Servers%'"), "%Servers% is not defined" },
		{ IS("F: {G: a}"), "name a nested field with dots" },
		{ IS("F|windash|base64: '-a -b -c -d -e -f'"), "at most 5 options" },
		{ WHEN("sel AND NOT sel"), "lower case" },
		{ WHEN("sell"), "did you mean 'sel'?" },
		{ WHEN("2 of them"), "write '1 of' or 'all of'" },
		{ WHEN("1 of filter*"), "covers no selection" },
		{ WHEN("(sel"), "ends where" },
		{ WHEN("sel | count() > 1"), "write a correlation rule" },
		{ FILTER("s: {A: 1}, condition: not s"), "no 'rules'" },
		{ OVER_R("type: temporal, timespan: 1h30m"), "8: the timespan '1h30m'" },
		{ OVER_R("type: temporal, timespan: 11y"), "longer than ten years" },
		{ OVER_R("type: temporal, timespan: 1m, group_by: H"), "did you mean 'group-by'?" },
		{ OVER_R("type: temporal, timespan: 1m, aliases: {p: {q: F}}"), "not in 'rules'" },
		{ OVER_R("type: value_sum, timespan: 1m, condition: {gt: 1}"), "needs a 'field'" },
		{ OVER_R("type: value_percentile, timespan: 1m, condition: {field: V, gt: 1}"),
		  "'percentile'" },
		{ IS("F: b") OVER_R("type: temporal, timespan: 1m"), "stands for two rules" },
		{ CORRELATION("c", "type: temporal, rules: [c], timespan: 1m"),
		  "cycle through 'c'" },
	};

	(void)state;
	for (size_t i = 0; i < LENGTH(cases); i++)
		assert_refused(cases[i][0], cases[i][1]);
}

static void limits_are_refusals(void **state)
{
	static const struct {
		const char *head, *unit;
		size_t count;
		const char *tail, *reason;
	} cases[] = {
		{ "", "#", SIGMA_MAX_TEXT_BYTES + 1, "", "larger than 16 MiB" },
		{ "a: ", "[", 100000, "", "nested more than 32 deep" },
		{ "a: [", "a,", 500000, "]", "more than 500000 YAML nodes" },
		{ "a: &a [x,x,x,x,x,x,x,x]\nb: &b [*a,*a,*a,*a,*a,*a,*a,*a]\nc: [", "*b,", 9000,
		  "]", "aliases stand for more" },
		{ HEAD "detection: {condition: s, s: {F: ", "a", 65537, "}}",
		  "longer than 65536 bytes" },
		{ HEAD "detection: {condition: s, s: {F", "|all", 17, ": a}}",
		  "more than 16 modifiers" },
		{ HEAD "detection: {condition: s, s: {F|expand: '", "%hosts%", 17, "'}}",
		  "16 placeholders" },
		{ HEAD "detection: {condition: s, s: {F|windash: [", "-a,", 50001, "]}}",
		  "more than 250000 values" },
		{ HEAD "detection: {s: [a], condition: ", "not ", 65, "s}",
		  "nested more than 64 deep" },
		{ HEAD "detection: {s: [a], condition: ", "s or ", 14000, "s}",
		  "longer than 65536 bytes" },
	};

	(void)state;
	for (size_t i = 0; i < LENGTH(cases); i++) {
		char *text =
			repeat_text(cases[i].head, cases[i].unit, cases[i].count, cases[i].tail);
		assert_refused(text, cases[i].reason);
		free(text);
	}
	char *filters =
		repeat_text(IS("F: a"), FILTER("rules: r, s: {A: 1}, condition: not s"), 1025, "");
	assert_refused(filters, "1024 filters already");
	free(filters);
}

static void a_chain_has_a_greatest_depth(void **state)
{
	char text[4096] = SELECTION("c0", "F: a");

	(void)state;
	for (int i = 17; i > 0; i--)
		snprintf(text + strlen(text), 200,
		         CORRELATION("c%d", "type: temporal, rules: c%d, timespan: 1m"), i, i,
		         i - 1);
	assert_refused(text, "chained more than 16 deep");
}

static void a_bad_document_spares_the_others(void **state)
{
	struct engine e;

	(void)state;
	engine_open(&e,
	            SELECTION("one", "F: a") "title: 'open\n---\n" SELECTION(
			    "bad", "F|re: [a, '(']") SELECTION("two", "F: a")
	                    CORRELATION("c", "type: temporal, rules: [one, bad], timespan: 1m"));
	assert_int_equal(sigma_ruleset_counts(e.set)->refused, 3);
	assert_non_null(strstr(e.diagnostics, "11: bad regular expression"));
	assert_int_equal(engine_match(&e, "F=a")->count, 2);
	assert_true(sigma_ruleset_find(e.set, "one")->alerts);
	assert_int_equal(sigma_ruleset_find(e.set, "two")->line, 13);
	assert_null(sigma_ruleset_find(e.set, "c"));
	engine_close(&e);
}

static uint64_t fingerprint_of(const char *text, size_t len)
{
	struct engine e;

	engine_open_bytes(&e, text, len);
	assert_string_equal(e.diagnostics, "");
	uint64_t fingerprint = sigma_ruleset_find(e.set, "r")->fingerprint;
	engine_close(&e);
	return fingerprint;
}

#define FINGERPRINT(literal)                                                                       \
	fingerprint_of((const char *)(literal), sizeof(literal) - sizeof((literal)[0]))

static void encoding_and_layout_do_not_count(void **state)
{
	uint64_t plain = FINGERPRINT(IS("F: 😀"));
	static const uint_least16_t wide[] = u"\ufeff" IS("F: 😀");
	char big[sizeof(wide)];

	(void)state;
	for (size_t i = 0; i < LENGTH(wide); i++) {
		big[2 * i] = (char)(wide[i] >> 8);
		big[2 * i + 1] = (char)wide[i];
	}
	assert_true(plain == FINGERPRINT(wide));
	assert_true(plain == fingerprint_of(big, sizeof(big) - 2));
	assert_true(plain ==
	            FINGERPRINT("\xef\xbb\xbf%YAML 1.2\r\n---\r\ntitle: r # x\r\nname: "
	                        "r\r\nlogsource:\r\n  category: test\r\n"
	                        "detection:\r\n  s:\r\n    F: '😀'\r\n  condition: s\r\n...\r\n"));
	assert_true(plain != FINGERPRINT(IS("F: b")));
	assert_true(plain !=
	            FINGERPRINT(IS("F: 😀") FILTER("rules: r, s: {A: 1}, condition: not s")));
}

static void metadata_and_warnings(void **state)
{
	struct engine e;

	(void)state;
	engine_open(&e, "author: Strayflow\ntags: [a, b]\nteam: blue\n" IS("F: a")
	                        FILTER("rules: [r, gone], s: {U: 1}, condition: s"));
	const struct sigma_rule *rule = sigma_ruleset_rule(e.set, 0);
	assert_int_equal(rule->level, SIGMA_LEVEL_MEDIUM);
	assert_string_equal(rule->author, "Strayflow");
	assert_string_equal(rule->tags.items[1], "b");
	assert_string_equal(sigma_rule_attribute(rule, "team"), "blue");
	assert_int_equal(rule->field_count, 2);
	assert_int_equal(rule->fields[1].line, 11);
	assert_int_equal(sigma_ruleset_counts(e.set)->warnings, 2);
	assert_non_null(strstr(e.diagnostics, "write 'not'"));
	assert_non_null(strstr(e.diagnostics, "names 'gone'"));
	engine_close(&e);
}

/* Under the sanitizers. Whatever the damage, each file yields a rule or a refusal. */
static void damaged_text_is_never_lost_silently(void **state)
{
	static const char whole[] = DETECTION(
		"a", "s: &s {F|re|i: 'a[b-c]+(x|y)', G|windash|contains: ['-a', b*c], "
		     "H|cidr|expand: '%nets%'}, t: [k, *s], condition: 1 of s* and not (t)")
		FILTER("rules: [a], s: {N|gt: 5}, condition: not s") CORRELATION(
			"c", "type: value_count, rules: [a], group-by: [p], aliases: {p: {a: F}}, "
			     "timespan: 1m, condition: {field: G, gte: 2}")
			CORRELATION("d", "type: temporal, timespan: 1h, condition: c and not a");
	static const char noise[] = "[]{}:,*&|'\n -%\\0a(\xff";
	uint64_t seed = 1;

	(void)state;
	for (size_t round = 0; round < 4000; round++) {
		char text[sizeof(whole)];
		struct engine e;
		memcpy(text, whole, sizeof(whole));
		if (round >= sizeof(whole))
			text[draw_below(&seed, sizeof(whole))] =
				noise[draw_below(&seed, sizeof(noise))];
		engine_open_bytes(&e, text, round < sizeof(whole) ? round : sizeof(whole) - 1);
		assert_true(sigma_ruleset_counts(e.set)->loaded +
		                    sigma_ruleset_counts(e.set)->refused >
		            0);
		engine_match(&e, "F=abx;G=/a;H=10.0.0.1;N=7");
		engine_close(&e);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(refusals_name_the_line_and_the_fix),
		cmocka_unit_test(limits_are_refusals),
		cmocka_unit_test(a_chain_has_a_greatest_depth),
		cmocka_unit_test(a_bad_document_spares_the_others),
		cmocka_unit_test(encoding_and_layout_do_not_count),
		cmocka_unit_test(metadata_and_warnings),
		cmocka_unit_test(damaged_text_is_never_lost_silently),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
