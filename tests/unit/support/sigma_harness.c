#include "support/sigma_harness.h"

static void note(void *context, const struct sigma_diagnostic *diagnostic)
{
	struct engine *e = context;
	size_t used = strlen(e->diagnostics);

	assert_string_equal(diagnostic->file, "rules.yml");
	snprintf(e->diagnostics + used, sizeof(e->diagnostics) - used, "%u: %s\n", diagnostic->line,
	         diagnostic->reason);
}

void engine_open_bytes(struct engine *e, const char *text, size_t len)
{
	struct sigma_compiler_options options = { sizeof(options), note, e };
	struct sigma_route_options slow = { .size = sizeof(slow), .unindexed = true };
	struct sigma_compiler *c;

	memset(e, 0, sizeof(*e));
	assert_int_equal(sigma_compiler_open(&c, &options), 0);
	assert_int_equal(sigma_compiler_define(c, "hosts", (const char *[]){ "alpha", "b*" }, 2),
	                 0);
	assert_int_equal(
		sigma_compiler_define(c, "nets", (const char *[]){ "10.0.0.0/8", "::1" }, 2), 0);
	assert_int_equal(sigma_compiler_define(c, "none", NULL, 0), 0);
	assert_int_equal(sigma_compiler_add(c, "rules.yml", text, len), 0);
	assert_int_equal(sigma_compiler_finish(c, &e->set), 0);
	sigma_compiler_close(c);
	assert_int_equal(sigma_route_open(&e->indexed, e->set, NULL), 0);
	assert_int_equal(sigma_route_open(&e->unindexed, e->set, &slow), 0);
	assert_int_equal(sigma_matcher_open(&e->matcher, e->set), 0);
}

void engine_open(struct engine *e, const char *text)
{
	engine_open_bytes(e, text, strlen(text));
}

static uint64_t digest(const struct sigma_hits *hits)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < hits->count; i++)
		sum = sum * 1000003 + hits->rules[i]->index + 1;
	return sum;
}

const struct sigma_hits *engine_match(struct engine *e, const char *event)
{
	sigma_matcher_begin(e->matcher);
	for (const char *at = event; *at; at += *at == ';') {
		size_t name = strcspn(at, "=;");
		size_t len = strcspn(at, ";");
		sigma_matcher_add(e->matcher, sigma_ruleset_field(e->set, at, name),
		                  name < len ? at + name + 1 : NULL, len - name - 1);
		at += len;
	}
	uint64_t expected = digest(sigma_matcher_match(e->matcher, e->unindexed));
	const struct sigma_hits *hits = sigma_matcher_match(e->matcher, e->indexed);
	if (digest(hits) != expected)
		fail_msg("the index disagrees on: %.300s", event);
	return hits;
}

void engine_close(struct engine *e)
{
	sigma_matcher_close(e->matcher);
	sigma_route_close(e->indexed);
	sigma_route_close(e->unindexed);
	sigma_ruleset_close(e->set);
}

void assert_refused(const char *text, const char *expected)
{
	struct engine e;

	engine_open(&e, text);
	if (sigma_ruleset_counts(e.set)->refused != 1 || !strstr(e.diagnostics, expected))
		fail_msg("%.300s\nwanted: %s\ngot: %s", text, expected, e.diagnostics);
	engine_close(&e);
}

char *repeat_text(const char *head, const char *unit, size_t count, const char *tail)
{
	char *text = malloc(strlen(head) + count * strlen(unit) + strlen(tail) + 1);

	if (!text)
		abort();
	char *end = stpcpy(text, head);
	while (count--)
		end = stpcpy(end, unit);
	stpcpy(end, tail);
	return text;
}

unsigned draw_below(uint64_t *seed, size_t limit)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (unsigned)((*seed >> 33) % limit);
}
