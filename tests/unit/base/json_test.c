/* The JSON parser, against json-c. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>
#include <json-c/json.h>

#include "base/json.h"

static size_t pick(unsigned *seed, size_t choices)
{
	return (size_t)rand_r(seed) % choices;
}

static void add_space(struct buffer *out, unsigned *seed)
{
	static const char *const spaces[] = { "", "", " ", "\r\n\t  " };

	buffer_add_text(out, spaces[pick(seed, COUNT_OF(spaces))]);
}

static void add_string(struct buffer *out, unsigned *seed, size_t serial)
{
	static const char *const pieces[] = { "a",       "longer than a word",
		                              "\\\\",    "\\\"",
		                              "\\n",     "\\/",
		                              "\\u00e9", "\\ud83d\\ude00",
		                              "{[,",     "\xc3\xa9\xc2\xa2",
		                              "\\t",     "\xdc\x8a" };

	buffer_printf(out, "\"%zu", serial);
	for (size_t n = pick(seed, 8); n; n--)
		buffer_add_text(out, pieces[pick(seed, COUNT_OF(pieces))]);
	buffer_add_byte(out, '"');
}

static void add_value(struct buffer *out, unsigned *seed, int depth)
{
	static const char *const scalars[] = { "true", "false", "null", "0", "-17", "1.5", "2E+3" };
	size_t kind = depth ? pick(seed, depth > 4 ? 2 : 4) : 3;

	if (kind == 0)
		buffer_add_text(out, scalars[pick(seed, COUNT_OF(scalars))]);
	if (kind == 1)
		add_string(out, seed, 0);
	if (kind < 2)
		return;
	buffer_add_byte(out, kind == 2 ? '[' : '{');
	for (size_t n = pick(seed, 5); n; n--) {
		add_space(out, seed);
		if (kind == 3) {
			add_string(out, seed, n);
			add_space(out, seed);
			buffer_add_byte(out, ':');
		}
		add_value(out, seed, depth + 1);
		add_space(out, seed);
		buffer_add_text(out, n > 1 ? "," : "");
	}
	buffer_add_byte(out, kind == 2 ? ']' : '}');
}

static void expect_same(const struct json_node *ours, struct json_object *theirs, struct arena *a)
{
	static const enum json_kind kinds[] = {
		[json_type_null] = JSON_NULL,     [json_type_boolean] = JSON_BOOL,
		[json_type_double] = JSON_NUMBER, [json_type_int] = JSON_NUMBER,
		[json_type_object] = JSON_OBJECT, [json_type_array] = JSON_ARRAY,
		[json_type_string] = JSON_STRING,
	};
	size_t count = 0;

	assert_int_equal(ours->type, kinds[json_object_get_type(theirs)]);
	JSON_EACH(child, ours) {
		expect_same(child,
		            ours->type == JSON_ARRAY
		                    ? json_object_array_get_idx(theirs, count)
		                    : json_object_object_get(theirs, arena_text(a, child->key)),
		            a);
		count++;
	}
	if (ours->type == JSON_ARRAY)
		assert_int_equal(count, json_object_array_length(theirs));
	else if (ours->type == JSON_OBJECT)
		assert_int_equal(count, json_object_object_length(theirs));
	else if (theirs)
		assert_string_equal(arena_text(a, ours->text), json_object_get_string(theirs));
}

/* A copy of exactly that length, so that ASan sees a read past it. */
static int parse_copy(struct json_parser *p, struct bytes text)
{
	const struct json_node *root;
	void *copy = memcpy(malloc(text.len), text.p, text.len);
	int err = json_parse(p, bytes_make(copy, text.len), &root);

	free(copy);
	return err;
}

static void random_documents_read_as_json_c_reads_them(void **state)
{
	struct json_parser parser = { 0 };
	struct buffer text = { 0 };
	struct arena arena = { 0 };

	(void)state;
	for (unsigned round = 0, seed = 1; round < 2000; round++) {
		const struct json_node *root;

		buffer_clear(&text);
		arena_reset(&arena);
		add_value(&text, &seed, 0);
		struct json_object *theirs = json_tokener_parse(buffer_text(&text));
		assert_int_equal(json_parse(&parser, buffer_bytes(&text), &root), 0);
		assert_int_equal(parser.length, text.len);
		expect_same(root, theirs, &arena);
		json_object_put(theirs);
		for (size_t len = 1; round < 200 && len < text.len; len++)
			assert_int_equal(parse_copy(&parser, bytes_make(text.p, len)), -ENODATA);
	}
	json_parser_free(&parser);
	buffer_free(&text);
	arena_free(&arena);
}

static void what_is_not_json_is_refused(void **state)
{
	static const char *const texts[] = {
		"{\"a\":1,}", "{'a':1}", "{\"a\" 1}", "[01]",        "{\"a\":\"C:\\x\"}",
		"[\"a\nb\"]", "[1.e]",   "[tru]",     "[\"\\u12\"]", "[1}"
	};
	struct json_parser parser = { 0 };
	char deep[JSON_MAX_DEPTH + 2];

	(void)state;
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		assert_int_equal(parse_copy(&parser, bytes_of(texts[i])), -EBADMSG);
	assert_int_equal(
		parse_copy(&parser, bytes_make(memset(deep, '[', sizeof(deep)), sizeof(deep))),
		-EBADMSG);
	assert_non_null(strstr(parser.problem, "nested"));
	json_parser_free(&parser);
}

static void a_lone_surrogate_is_replaced(void **state)
{
	struct json_parser parser = { 0 };
	const struct json_node *root;

	(void)state;
	assert_int_equal(json_parse(&parser, BYTES("\"\\ud800\\u0041\\u0000\""), &root), 0);
	assert_true(bytes_equal(root->text, BYTES("\xef\xbf\xbd"
	                                          "A\0")));
	json_parser_free(&parser);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_documents_read_as_json_c_reads_them),
		cmocka_unit_test(what_is_not_json_is_refused),
		cmocka_unit_test(a_lone_surrogate_is_replaced),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
