#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/encoding.h"
#include "base/json.h"
#include "base/json_write.h"
#include "base/text.h"

static void text_is_the_same_wherever_a_read_ends(void **state)
{
	const struct {
		const char *name;
		struct bytes raw;
		const char *text;
	} cases[] = {
		{ "windows-1252", BYTES("\xfc\x80\x81!"), "ü€\x81!" },
		{ "SHIFT_JIS", BYTES("\x93\xfa\x96\x7b\x93"), "日本\x93" },
		{ "ISO-2022-JP", BYTES("\x1b$BF|\x1b(B!"), "日!" },
		{ "windows-1255", BYTES("\xe0"), "\u05d0" }, /* iconv holds it back for a vowel */
		{ "UTF-16BE", BYTES("\0z\xd8\x3d\xde\0"), "z😀" },
		{ "latin1", BYTES("\xff\xfez\0\x3d\xd8z\0!"), "z\ufffdz\ufffd" },
		{ NULL, BYTES("\xff\xfe\0\0z\0\0\0\xff\xff\xff\xffz\0\0\0"), "z\ufffdz" },
	};
	struct error error;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		for (size_t cut = 0; cut <= cases[i].raw.len; cut++) {
			struct buffer out = { 0 };
			struct encoding e;

			assert_int_equal(
				encoding_open(&e, cases[i].raw, cases[i].name, "f", &error), 0);
			struct bytes raw = bytes_after(cases[i].raw, e.mark);
			size_t used = encoding_convert(&e, &out, bytes_first(raw, cut), false);
			encoding_convert(&e, &out, bytes_after(raw, used), true);
			assert_string_equal(buffer_text(&out), cases[i].text);
			encoding_close(&e);
			buffer_free(&out);
		}
	}
}

static void a_whole_file_must_be_undamaged(void **state)
{
	struct buffer file = { 0 };
	struct error error;

	(void)state;
	buffer_add(&file, BYTES("\xfe\xff\0\xfc"));
	assert_int_equal(encoding_convert_file(&file, "f", &error), 0);
	assert_string_equal(buffer_text(&file), "ü");
	buffer_clear(&file);
	buffer_add(&file, BYTES("\xfe\xff\0\xfc\0"));
	assert_int_equal(encoding_convert_file(&file, "f", &error), -EINVAL);
	assert_string_equal(error.text, "f: the file is broken UTF-16; save it as UTF-8");
	buffer_free(&file);
}

static void json_gives_back_every_text_that_it_was_given(void **state)
{
	static const char *const pieces[] = { "\xfc", "\\xfc", TEXT_REPLACEMENT, "\\uFFFD",
		                              "\\",   "x41",   "\xef",           "\xbf\xbd" };
	const size_t n = COUNT_OF(pieces);
	struct buffer text = { 0 }, json = { 0 };
	struct json_parser parser = { 0 };

	(void)state;
	for (size_t choice = 0; choice < n * n * n * n; choice++) {
		const struct json_node *node;

		buffer_clear(&text);
		buffer_clear(&json);
		for (size_t i = 0, rest = choice; i < 4; i++, rest /= n)
			buffer_add_text(&text, pieces[rest % n]);
		json_string(&(struct json_writer){ .out = &json }, buffer_bytes(&text));
		assert_int_equal(json_parse(&parser, buffer_bytes(&json), &node), 0);
		assert_true(bytes_equal(node->text, buffer_bytes(&text)));
	}
	json_parser_free(&parser);
	buffer_free(&text);
	buffer_free(&json);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_is_the_same_wherever_a_read_ends),
		cmocka_unit_test(a_whole_file_must_be_undamaged),
		cmocka_unit_test(json_gives_back_every_text_that_it_was_given),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
