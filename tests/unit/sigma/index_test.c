/* The index against the full evaluation, on seeded random rules. A small alphabet makes them
 * collide. */
#include "support/sigma_harness.h"

#define PICK(seed, array) ((array)[draw_below(seed, LENGTH(array))])

static const char *const letters[] = { "a", "a", "b", "b", "A", "B", "k", "\xe2\x84\xaa",
	                               "é", "É", "-", "/", " " };
static const char *const wildcards[] = { "*", "?", "\\*" };
static const char *const regex_items[] = { "a",     "b",          "ab",      "B",      "k",
	                                   "é",     ".",          "[Aa]",    "[^]b]",  "\\-",
	                                   "\\w",   "(a|bb)",     "(?:ab|)", "(?i:b)", "(?=a)",
	                                   "\\x61", "[[:alpha:]]" };
static const char *const regex_joints[] = { "",  "",    "",      "",   "?", "*",
	                                    "+", "{2}", "{0,1}", "+?", "|", "(?i)" };
static const char *const networks[] = { "10.0.0.0/8", "10.1.0.0/17", "10.1.2.3", "::/0",
	                                "fe80::/10" };
static const char *const oddities[] = { "10.1.2.3", "10.1.128.0", "fe80::1", "::ffff:10.0.0.1",
	                                "5",        "7",          "\xc3",    "*" };

static void write_value(FILE *out, uint64_t *seed, const char *modifiers)
{
	fputc('\'', out);
	if (strstr(modifiers, "cidr")) {
		fputs(PICK(seed, networks), out);
	} else if (strstr(modifiers, "|re")) {
		for (unsigned n = 1 + draw_below(seed, 4); n; n--) {
			fputs(PICK(seed, regex_items), out);
			fputs(PICK(seed, regex_joints), out);
		}
	} else {
		for (unsigned n = draw_below(seed, 6); n; n--)
			fputs(draw_below(seed, 12) ? PICK(seed, letters) : PICK(seed, wildcards),
			      out);
	}
	fputs("',", out);
}

static void write_test(FILE *out, uint64_t *seed, const char *field)
{
	static const char *const whole[] = {
		": null", "|exists: true",         "|exists: false",
		"|gt: 5", "|fieldref|contains: G", "|expand: '%none%'"
	};
	static const char *const chains[] = { "",
		                              "|contains",
		                              "|contains",
		                              "|startswith",
		                              "|endswith",
		                              "|contains|all",
		                              "|cased|contains",
		                              "|cased",
		                              "|windash|contains",
		                              "|neq",
		                              "|re",
		                              "|re|i",
		                              "|cidr" };

	if (*field && !draw_below(seed, 8)) {
		fprintf(out, "%s%s, ", field, PICK(seed, whole));
		return;
	}
	const char *modifiers = PICK(seed, chains);
	fprintf(out, "'%s%s': [", field, modifiers);
	for (unsigned n = draw_below(seed, 6) ? 1 + draw_below(seed, 2) : 12; n; n--)
		write_value(out, seed, modifiers);
	fputs("], ", out);
}

static void write_rule(FILE *out, uint64_t *seed)
{
	static const char *const fields[] = { "F", "F", "G", "G", "" };
	static const char *const conditions[] = { "a",
		                                  "a and b",
		                                  "a or b",
		                                  "a and not b",
		                                  "not a",
		                                  "not (not a or not b)",
		                                  "not (a and not b)",
		                                  "all of them",
		                                  "(a or b) and not c" };

	fputs("title: t\nlogsource: {category: test}\ndetection:\n", out);
	for (int name = 'a'; name <= 'c'; name++) {
		fprintf(out, "  %c: {", name);
		write_test(out, seed, PICK(seed, fields));
		if (!draw_below(seed, 4))
			write_test(out, seed, "H");
		fputs("}\n", out);
	}
	fprintf(out, "  condition: %s\n---\n", PICK(seed, conditions));
}

static void make_event(char *out, uint64_t *seed)
{
	*out = '\0';
	for (unsigned values = draw_below(seed, 6); values; values--) {
		*out++ = "FFGGHX"[draw_below(seed, 6)];
		unsigned form = draw_below(seed, 10);
		out = stpcpy(out, form ? "=" : "");
		out = stpcpy(out, form == 1 ? PICK(seed, oddities) : "");
		for (unsigned n = form > 1 ? draw_below(seed, 9) : 0; n; n--)
			out = stpcpy(out, PICK(seed, letters));
		out = stpcpy(out, ";");
	}
}

static void the_index_agrees_with_full_evaluation(void **state)
{
	size_t hits = 0;
	size_t tries = 0;

	(void)state;
	for (uint64_t round = 0; round < 120; round++) {
		uint64_t seed = round;
		size_t rules = round % 20 ? 1 + round % 20 : 1000;
		struct engine e;
		char *text;
		size_t len;
		FILE *out = open_memstream(&text, &len);
		for (size_t i = 0; i < rules; i++)
			write_rule(out, &seed);
		fclose(out);
		engine_open(&e, text);
		assert_int_equal(sigma_ruleset_counts(e.set)->loaded, rules);
		for (int i = 0; i < 200; i++, tries += rules) {
			char event[256];
			make_event(event, &seed);
			hits += engine_match(&e, event)->count;
		}
		engine_close(&e);
		free(text);
	}
	assert_in_range(hits, tries / 10, tries * 9 / 10);
}

static void a_long_literal_is_checked_in_full(void **state)
{
	char *rule = repeat_text("title: t\nlogsource: {category: test}\ndetection: {condition: s, "
	                         "s: {F|endswith: x",
	                         "a", 300, "}}");
	char *match = repeat_text("F=-X", "A", 300, "");
	char *miss = repeat_text("F=-y", "a", 300, "");
	struct engine e;

	(void)state;
	engine_open(&e, rule);
	assert_int_equal(engine_match(&e, match)->count, 1);
	assert_int_equal(engine_match(&e, miss)->count, 0);
	engine_close(&e);
	free(rule);
	free(match);
	free(miss);
}

static void only_triggered_rules_are_evaluated(void **state)
{
	struct engine e;
	char *text;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	(void)state;
	for (int i = 0; i < 2000; i++)
		fprintf(out,
		        SELECTION("r%d", "Image|endswith: /python3, Line|re: 'tool-%d\\.py \\d+'"),
		        i, i, i);
	fclose(out);
	engine_open(&e, text);
	assert_int_equal(engine_match(&e, "Image=/bin/python3;Line=python3 tool-77.py 5")->count,
	                 1);
	assert_int_equal(sigma_matcher_counters(e.matcher)->candidates, 2000 + 1);
	engine_close(&e);
	free(text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_index_agrees_with_full_evaluation),
		cmocka_unit_test(a_long_literal_is_checked_in_full),
		cmocka_unit_test(only_triggered_rules_are_evaluated),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
