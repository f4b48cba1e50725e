/* What values, modifiers, conditions and filters mean. */
#include "support/sigma_harness.h"

#define IS(tests) SELECTION("r", tests)
#define ABC(condition)                                                                             \
	DETECTION("r", "a: {A: 1}, b: {B: 1}, orgs: {C: 1}, _x: {X: 1}, condition: " condition)

static const struct {
	const char *rule;
	const char *matches[4];
	const char *misses[4];
} cases[] = {
	{ IS("F: 'Straße-ЖУК-Σ'"), { "F=STRAẞE-жук-ς" }, { "F=strasse-жук-σ", "F=xStraße-ЖУК-Σ" } },
	{ IS("F|endswith: 'k'"), { "F=5\xe2\x84\xaa", "F=\xffK" }, { "F=kx", "F", "" } },
	{ IS("F: 'a?c*d'"),
	  { "F=aécd", "F=abc\nd",
	    "F=a\xff"
	    "cd" },
	  { "F=acd", "F=abbcd" } },
	{ IS("F: 'ab*ba'"), { "F=abba" }, { "F=aba" } },
	{ IS("F: '*'"), { "F=", "F=x" }, { "F", "" } },
	{ IS("F: '\\\\\\\\.\\pipe\\\\*'"), { "F=\\\\.\\pipe\\x" }, { "F=\\.\\pipe\\x" } },
	{ IS("F: 'a\\\\\\*\\?'"), { "F=a\\*?" }, { "F=a\\x?", "F=a\\*x" } },
	{ IS("F|startswith: 'C:\\Windows\\'"), { "F=c:\\windows\\x" }, { "F=C:\\Windows*" } },
	{ IS("F|contains|all: [ab, bc]"), { "F=abc", "F=ab;F=bc" }, { "F=ab" } },
	{ IS("F|cased|contains: 'Éa'"), { "F=xÉax" }, { "F=xéax", "F=ÉA" } },
	{ IS("F|contains: 007"), { "F=x007" }, { "F=7" } },
	{ IS("F: [0x17, 1.50, 010, no]"),
	  { "F=23", "F=0x17", "F=1.5", "F=10" },
	  { "F=8", "F=false" } },
	{ IS("F: '007', G: true"), { "F=007;G=True" }, { "F=7;G=true" } },
	{ IS("F: null"), { "", "F", "F=a;F" }, { "F=", "F=null" } },
	{ IS("F: ['', 'null']"), { "F=", "F=NULL" }, { "", "F" } },
	{ IS("F|exists: true, G|exists: false"), { "F", "F=" }, { "", "F;G" } },
	{ IS("F|neq: [a, b]"), { "F=c", "" }, { "F=b", "F=c;F=a" } },
	{ IS("F|contains|windash: 'dir*-s'"), { "F=dir x /s", "F=dir –s" }, { "F=dir s" } },
	{ IS("F|windash: 'a-b -c -d'"), { "F=a-b /c ―d" }, { "F=a/b -c -d" } },
	{ IS("F|base64: 'pi'"), { "F=cGk=" }, { "F=pi", "F=cGk" } },
	{ IS("F|windash|base64: '-a'"), { "F=LWE=", "F=L2E=" }, { "F=-a" } },
	{ IS("F|base64offset|contains: 'socket'"),
	  { "F=c29ja2V0", "F=MXNvY2tldH4=", "F=MTJzb2NrZXR+fg==" },
	  { "F=socket" } },
	{ IS("F|wide|base64offset|contains: 'ping'"), { "F=eABwAGkAbgBnAA==" }, { "F=cGluZw==" } },
	{ IS("F|utf16|base64: 'p😀'"), { "F=//5wAD3YAN4=" }, { "F=cAA92ADe" } },
	{ IS("F|utf16be|base64: 'pi'"), { "F=AHAAaQ==" }, { "F=cABpAA==" } },
	{ IS("F|re: 'a.b(?!.)'"),
	  { "F=xaéb", "F=a\xff"
	              "b" },
	  { "F=A.B", "F=a\nb", "F=a.bc" } },
	{ IS("F|re|i|m|s: '^é.b$'"), { "F=x\nÉ\nB\ny" }, { "F=xé.b" } },
	{ IS("F|re: '^[\\w-.]+\\d-\\Q\\d-\\E$'"), { "F=a-.1-\\d-" }, { "F=a,1-\\d-" } },
	{ IS("F|cidr: 10.8.0.0/255.248.0.0"), { "F=10.15.0.1" }, { "F=10.16.0.1" } },
	{ IS("F|gt: 18446744073709551614"),
	  { "F=18446744073709551615" },
	  { "F=18446744073709551614", "F=x" } },
	{ IS("F|lte: 0.1, F|gte: -2"), { "F=0.10", "F=-2", "F=1e-2" }, { "", "F=", "F=0.11" } },
	{ IS("F|week: 53, F|hour|gte: 22"),
	  { "F=2021-01-03T22:00:00+09:00" },
	  { "F=2021-01-04 22:00", "F=2021-01-03" } },
	{ IS("F|year: 2024, F|month: 2, F|day: 29, F|minute: 7"),
	  { "F=2024-02-29 01:07:00" },
	  { "F=2024-02-28 01:07:00" } },
	{ IS("F|cidr: ['2001:db8::/64', 172.16.0.0/12]"),
	  { "F=2001:DB8::5%eth0", "F=172.31.255.255", "F=::ffff:172.16.0.1" },
	  { "F=2001:db8:0:1::", "F=172.32.0.0", "F=172.16" } },
	{ IS("F|fieldref|startswith: G"), { "F=Éab;G=éA" }, { "F=ab;G=a*", "F=a", "F;G" } },
	{ IS("F|fieldref|neq: G"), { "F=a;G=b" }, { "F=a;G=A" } },
	{ IS("F|expand|endswith: '\\%.%hosts%'"),
	  { "F=x%.alpha", "F=%.beta" },
	  { "F=.alpha", "F=%.%hosts%" } },
	{ IS("F|cidr|expand: '%nets%'"), { "F=10.1.1.1", "F=0::1" }, { "F=::2" } },
	{ IS("F: a, G|expand|neq: '%none%'"), { "F=a;G=" }, { "G=" } },
	{ DETECTION("r", "s: ['rm *x', 42], condition: s"),
	  { "Any=do RM -x now", "A=1425" },
	  { "A=rm ;B=x" } },
	{ IS("'|all': [one, two]"), { "A=one;B=two" }, { "A=one" } },
	{ DETECTION("r", "s: [{A: 1, B: 1}, {C: 1}], condition: s"),
	  { "A=1;B=1", "C=1" },
	  { "A=1" } },
	{ DETECTION("r", "_m: &m {A: 1, B: 1}, s: {<<: *m, B: 2}, condition: s"),
	  { "A=1;B=2" },
	  { "A=1;B=1", "B=2" } },
	{ ABC("a or b and not orgs"), { "A=1;C=1", "B=1" }, { "B=1;C=1" } },
	{ ABC("not(a or b)"), { "" }, { "B=1" } },
	{ ABC("all of them"), { "A=1;B=1;C=1" }, { "A=1;B=1;X=1" } },
	{ ABC("[any of *g*, 1 of _*]"), { "C=1", "X=1" }, { "A=1" } },
	{ IS("F: a") FILTER("rules: [r], s_1: {U: ci}, s_2: {U: cd}, condition: not 1 of s_*")
	          FILTER("rules: any, s: {V: 1}, condition: not s"),
	  { "F=a", "F=a;U=me" },
	  { "F=a;U=cd", "F=a;V=1", "U=me" } },
};

static void values_and_conditions(void **state)
{
	(void)state;
	for (size_t i = 0; i < LENGTH(cases); i++) {
		struct engine e;
		engine_open(&e, cases[i].rule);
		for (size_t j = 0; j < LENGTH(cases[i].matches); j++) {
			if (cases[i].matches[j] && !engine_match(&e, cases[i].matches[j])->count)
				fail_msg("%s%smisses %s", cases[i].rule, e.diagnostics,
				         cases[i].matches[j]);
			if (cases[i].misses[j] && engine_match(&e, cases[i].misses[j])->count)
				fail_msg("%smatches %s", cases[i].rule, cases[i].misses[j]);
		}
		engine_close(&e);
	}
}

static void write_step(void *file, const struct sigma_step *step)
{
	fprintf(file, "%u%c%s", step->depth, step->held ? '+' : '-', step->text);
	for (size_t i = 0; i < step->values.count; i++)
		fprintf(file, ",%c%s", step->values_held[i] ? '+' : '-', step->values.items[i]);
	fputc(' ', file);
}

static void a_hit_is_explained(void **state)
{
	struct sigma_matched found[4];
	char text[256] = "";
	struct engine e;

	(void)state;
	engine_open(&e,
	            DETECTION("r", "s: [{A: 1, B: 9}, {C|contains: [x, y], D: null}], condition: s")
	                    FILTER("rules: r, f: {A: 2}, condition: not f"));
	const struct sigma_rule *rule = engine_match(&e, "A=1;C=no;C=yes")->rules[0];
	assert_int_equal(sigma_matcher_matched(e.matcher, rule, found, LENGTH(found)), 1);
	assert_string_equal(found[0].name, "C");
	assert_int_equal(found[0].position, 2);

	FILE *file = fmemopen(text, sizeof(text), "w");
	assert_true(sigma_matcher_explain(e.matcher, rule, write_step, file));
	fclose(file);
	assert_string_equal(
		text,
		"0+s 1+s 2- 3+A,+1 3-B,-9 2+ 3+C|contains,-x,+y 3+D,+null 0+not f 1-f 2-A,-2 ");
	engine_close(&e);
}

static void an_exploding_regex_is_counted(void **state)
{
	char *explosive = repeat_text("F=", "a", 5000, "!b");
	char *long_but_fair = repeat_text("G=x y", " z", 50000, "");
	struct engine e;

	(void)state;
	engine_open(&e, SELECTION("bomb", "F|re: '(a+)+b'") SELECTION("fair", "G|re: 'x(.)*y'"));
	assert_int_equal(engine_match(&e, long_but_fair)->count, 1);
	assert_int_equal(sigma_matcher_counters(e.matcher)->regex_limits, 0);
	assert_int_equal(engine_match(&e, explosive)->count, 0);
	assert_int_equal(sigma_matcher_counters(e.matcher)->regex_limits,
	                 2); /* once on each route */
	assert_string_equal(sigma_matcher_counters(e.matcher)->last_limited->title, "bomb");
	engine_close(&e);
	free(explosive);
	free(long_but_fair);
}

static void padding_hides_no_field(void **state)
{
	char *padded = repeat_text("", "Pad=1;", 65536 + 3, "F=a");
	char *long_array = repeat_text("H=b;", "G=a;", 300, "G=b");
	struct engine e;

	(void)state;
	engine_open(&e, IS("F: a") SELECTION("ref", "H|fieldref: G"));
	assert_int_equal(engine_match(&e, padded)->count, 1);
	assert_int_equal(sigma_matcher_counters(e.matcher)->values_dropped, 3);
	assert_int_equal(engine_match(&e, long_array)->count, 0);
	assert_int_equal(sigma_matcher_counters(e.matcher)->values_dropped, 5);
	engine_close(&e);
	free(padded);
	free(long_array);
}

static bool is_for_sysmon(void *context, const struct sigma_rule *rule)
{
	(void)context;
	return sigma_logsource_fits(&rule->logsource,
	                            &(struct sigma_logsource){ NULL, "windows", "sysmon" });
}

static void a_route_keeps_out_other_sources(void **state)
{
	struct sigma_route_options options = { .size = sizeof(options), .select = is_for_sysmon };
	struct sigma_route *route;
	struct engine e;

	(void)state;
	engine_open(&e, "{title: a, logsource: {product: windows, service: windefend}, detection: "
	                "{s: {Id: 1}, t: [x], condition: s or t}}\n---\n"
	                "{title: b, name: b, logsource: {product: Windows}, detection: {s: {Id: "
	                "1}, condition: s}}\n---\n" CORRELATION(
				"c", "type: temporal, rules: b, group-by: Host, timespan: 1m"));
	assert_int_equal(sigma_route_open(&route, e.set, &options), 0);
	assert_true(sigma_route_uses_field(route, sigma_ruleset_field(e.set, "Host", 4)));
	assert_false(sigma_route_has_keywords(route));
	assert_true(sigma_route_has_keywords(e.indexed));
	assert_int_equal(engine_match(&e, "Id=1")->count, 2);
	assert_int_equal(sigma_matcher_match(e.matcher, route)->count, 1);
	sigma_route_close(route);
	engine_close(&e);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_and_conditions),
		cmocka_unit_test(a_hit_is_explained),
		cmocka_unit_test(an_exploding_regex_is_counted),
		cmocka_unit_test(padding_hides_no_field),
		cmocka_unit_test(a_route_keeps_out_other_sources),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
