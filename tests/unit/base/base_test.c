#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>

#include "base/arena.h"
#include "base/cursor.h"
#include "base/json_write.h"
#include "base/table.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "base/ytree.h"

static void a_cursor_stays_bad(void **state)
{
	struct cursor c = cursor_over(BYTES("\x01\x02\x03"));

	(void)state;
	assert_int_equal(cursor_le16(&c), 0x0201);
	assert_int_equal(cursor_be16(&c), 0);
	assert_true(c.bad);
	assert_int_equal(cursor_u8(&c), 0);
	assert_int_equal(cursor_rest(&c).len, 0);
	assert_true(cursor_sub(&c, 0).bad);
}

static void numbers_convert_both_ways(void **state)
{
	char text[NUMBER_TEXT_SIZE];
	uint64_t n = 0;

	(void)state;
	assert_true(bytes_equal(bytes_from_number(INT64_MIN, text), BYTES("-9223372036854775808")));
	assert_true(bytes_equal(bytes_from_number(0, text), BYTES("0")));
	assert_true(bytes_to_number(BYTES("65535"), UINT16_MAX, &n));
	assert_int_equal(n, 65535);
	assert_false(bytes_to_number(BYTES("65536"), UINT16_MAX, &n));
	assert_false(bytes_to_number(BYTES("18446744073709551616"), UINT64_MAX, &n));
	assert_false(bytes_to_number(BYTES(""), UINT64_MAX, &n));
	assert_false(bytes_to_number(BYTES("-1"), UINT64_MAX, &n));
}

static uint64_t openssl_siphash13(const uint8_t key[16], struct bytes data)
{
	unsigned c_rounds = 1, d_rounds = 3;
	size_t size = 8;
	uint8_t out[8];
	const OSSL_PARAM params[] = { OSSL_PARAM_size_t(OSSL_MAC_PARAM_SIZE, &size),
		                      OSSL_PARAM_uint(OSSL_MAC_PARAM_C_ROUNDS, &c_rounds),
		                      OSSL_PARAM_uint(OSSL_MAC_PARAM_D_ROUNDS, &d_rounds),
		                      OSSL_PARAM_END };

	assert_non_null(EVP_Q_mac(NULL, "SIPHASH", NULL, NULL, params, key, 16, data.p, data.len,
	                          out, sizeof(out), NULL));
	struct cursor c = cursor_over(bytes_make(out, sizeof(out)));
	return cursor_le64(&c);
}

static void the_hash_is_siphash13(void **state)
{
	const struct hash_key key = { 0x0706050403020100, 0x0f0e0d0c0b0a0908 };
	uint8_t data[40];

	(void)state;
	for (size_t i = 0; i < sizeof(data); i++)
		data[i] = (uint8_t)i;
	for (size_t len = 0; len <= sizeof(data); len++)
		assert_int_equal(hash_bytes(&key, bytes_make(data, len)),
		                 openssl_siphash13(data, bytes_make(data, len)));
}

static void a_table_keeps_its_orders_while_it_grows(void **state)
{
	struct table_node nodes[1000];
	struct table t;

	(void)state;
	assert_int_equal(table_init(&t, COUNT_OF(nodes)), 0);
	for (size_t i = 0; i < COUNT_OF(nodes); i++)
		table_insert(&t, &nodes[i], i % 500 * 3);
	assert_true(table_full(&t));
	for (size_t i = 0; i < 500; i++) {
		assert_ptr_equal(table_find(&t, i * 3), &nodes[i + 500]);
		assert_ptr_equal(table_find_next(&nodes[i + 500]), &nodes[i]);
		assert_null(table_find(&t, i * 3 + 1));
	}
	table_touch(&t, &nodes[0]);
	table_remove(&t, &nodes[1]);
	assert_ptr_equal(t.oldest, &nodes[2]);
	assert_ptr_equal(t.newest, &nodes[0]);
	assert_null(table_find_next(&nodes[501]));
	table_free(&t, NULL);
}

static void an_arena_refuses_sizes_that_overflow(void **state)
{
	struct arena a = { 0 };

	(void)state;
	assert_null(arena_array(&a, SIZE_MAX / 2, 4));
	assert_null(arena_alloc(&a, SIZE_MAX));
	assert_non_null(memset(arena_alloc(&a, 1 << 20), 1, 1 << 20));
	arena_reset(&a);
	assert_string_equal(arena_text(&a, BYTES("again")), "again");
	arena_free(&a);
}

/* An escape code, a C1 control, a bidi override, an overlong slash, a surrogate, a cut letter. */
#define HOSTILE "\"\\\n\x1b[2J\xc2\x9b\xe2\x80\xae\xc0\xaf\xed\xa0\x80 \xc3\xa9\xc3"
#define STRAY(byte) TEXT_REPLACEMENT "\\x" #byte

static void hostile_text_stays_text(void **state)
{
	struct buffer out = { 0 };
	struct json_writer w = { .out = &out };

	(void)state;
	text_add_printable(&out, BYTES(HOSTILE));
	assert_string_equal(buffer_text(&out),
	                    "\"\\\\x0a\\x1b[2J\\u009b\\u202e" STRAY(c0) STRAY(af) STRAY(ed)
	                            STRAY(a0) STRAY(80) " \xc3\xa9" STRAY(c3));
	buffer_clear(&out);
	text_add_printable(&out, BYTES("\xfc \\xfc " STRAY(fc)));
	assert_string_equal(buffer_text(&out),
	                    STRAY(fc) " \\xfc " STRAY(ef) STRAY(bf) STRAY(bd) "\\xfc");
	buffer_clear(&out);
	json_begin_array(&w);
	json_string(&w, BYTES(HOSTILE));
	json_number(&w, -1);
	json_end_array(&w);
	assert_string_equal(buffer_text(&out),
	                    "[\"\\\"\\\\\\n\\u001b[2J\\u009b\\u202e\\uFFFD\\\\xc0\\uFFFD\\\\xaf"
	                    "\\uFFFD\\\\xed\\uFFFD\\\\xa0\\uFFFD\\\\x80 "
	                    "\xc3\xa9\\uFFFD\\\\xc3\",-1]");
	buffer_free(&out);
}

static void only_near_words_are_suggested(void **state)
{
	struct text_suggestion near = { .word = BYTES("ouptut") },
			       far = { .word = BYTES("colour") };

	(void)state;
	text_suggest(&near, BYTES("outputs"));
	text_suggest(&near, BYTES("output"));
	text_suggest(&far, BYTES("cgroup"));
	assert_true(bytes_equal(near.best, BYTES("output")));
	assert_int_equal(far.best.len, 0);
}

static void times_and_durations(void **state)
{
	char text[TIMESTAMP_TEXT_SIZE];
	int64_t d = -1;

	(void)state;
	timestamp_format(1709251199 * SECOND + 999999999, text);
	assert_string_equal(text, "2024-02-29T23:59:59.999999Z");
	assert_true(timestamp_parse_duration(BYTES("250ms"), &d));
	assert_int_equal(d, 250 * MILLISECOND);
	assert_true(timestamp_parse_duration(BYTES("2m"), &d));
	assert_int_equal(d, 120 * SECOND);
	assert_false(timestamp_parse_duration(BYTES("60"), &d));
	assert_false(timestamp_parse_duration(BYTES("99999999999d"), &d));
}

static void expect_refusal(const char *yaml, const char *message)
{
	struct arena arena = { 0 };
	const struct ytree *tree;
	struct error error;

	assert_int_equal(ytree_parse(&tree, &arena, "f.yml", bytes_of(yaml), &error), -EINVAL);
	if (!strstr(error.text, message))
		fail_msg("'%s' lacks '%s'", error.text, message);
	arena_free(&arena);
}

static void bad_yaml_is_refused_with_its_line(void **state)
{
	struct buffer bomb = { 0 };

	(void)state;
	expect_refusal("a: 1\nb: 2\na: 3\n", "f.yml:3: 'a' is already set on line 1");
	expect_refusal("a:\n\tb: 1\n", "f.yml:2: not valid YAML: a tab");
	expect_refusal("a: 1\nb: \xff\n", "f.yml:2: invalid leading UTF-8");
	expect_refusal("a: 1\n---\nb: 2\n", "f.yml:3: a second document");
	expect_refusal("a: &x [*x]\n", "f.yml:1: this alias has no anchor");
	expect_refusal("[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "f.yml:1: nested too deeply");
	buffer_add_text(&bomb, "a0: &a0 [x, x]\n");
	for (int i = 1; i < 30; i++)
		buffer_printf(&bomb, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
	expect_refusal(buffer_text(&bomb), "too many values");
	buffer_free(&bomb);
}

static void yaml_keeps_lines_nulls_and_aliases(void **state)
{
	struct arena arena = { 0 };
	const struct ytree *tree = NULL;
	struct ytree_texts texts = { 0 };
	struct error error;

	(void)state;
	assert_int_equal(
		ytree_parse(&tree, &arena, "f.yml",
	                    BYTES("\xef\xbb\xbf---\r\na: &l [x, 'null']\r\nb: *l\r\nc:\r\n---\r\n"),
	                    &error),
		0);
	assert_int_equal(ytree_texts(ytree_get(tree, "b"), &arena, &texts, &error), 0);
	assert_int_equal(texts.count, 2);
	assert_string_equal(texts.items[1], "null");
	assert_int_equal(ytree_get(tree, "b")->line, 3);
	assert_int_equal(ytree_get(tree, "c")->kind, YTREE_NULL);
	arena_free(&arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cursor_stays_bad),
		cmocka_unit_test(numbers_convert_both_ways),
		cmocka_unit_test(the_hash_is_siphash13),
		cmocka_unit_test(a_table_keeps_its_orders_while_it_grows),
		cmocka_unit_test(an_arena_refuses_sizes_that_overflow),
		cmocka_unit_test(hostile_text_stays_text),
		cmocka_unit_test(only_near_words_are_suggested),
		cmocka_unit_test(times_and_durations),
		cmocka_unit_test(bad_yaml_is_refused_with_its_line),
		cmocka_unit_test(yaml_keeps_lines_nulls_and_aliases),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
