#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/timestamp.h"

#define NOON "2026-03-10T12:00:00.000000Z"

static void each_spelling_gives_the_same_time(void **state)
{
	static const char *const cases[][2] = {
		{ "2026-03-10T12:00:00Z", NOON },
		{ "2026-03-10 12:00:00", NOON },
		{ "2026-03-10T14:30:00+02:30", NOON },
		{ "2026-03-10T07:00:00-0500", NOON },
		{ "2026-03-10 13:00:00 +01", NOON },
		{ "2026/03/10 12:00 UTC", NOON },
		{ "20260310T120000Z", NOON },
		{ "20260310120000", NOON },
		{ "10.03.2026 12:00:00", NOON },
		{ "[10/Mar/2026:13:00:00 +0100]", NOON },
		{ "Tue, 10 Mar 2026 12:00:00 GMT", NOON },
		{ "Tue Mar 10 12:00:00 2026", NOON },
		{ "March 10, 2026 @ 12:00:00.000", NOON },
		{ "10-Mar-2026 12:00:00 PM", NOON },
		{ "1773144000", NOON },
		{ "1773144000000", NOON },
		{ "1773144000000000", NOON },
		{ "1773144000000000000", NOON },
		{ "/Date(1773144000000+0100)/", NOON },
		{ "1773144000.25", "2026-03-10T12:00:00.250000Z" },
		{ "2026-03-10T12:00:00,1234567891Z", "2026-03-10T12:00:00.123456Z" },
		{ "3/13/2026 12:05:00 AM", "2026-03-13T00:05:00.000000Z" },
		{ "13/03/2026", "2026-03-13T00:00:00.000000Z" },
		{ "2104-02-29", "2104-02-29T00:00:00.000000Z" },
	};
	char text[TIMESTAMP_TEXT_SIZE];

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct bytes spelt = bytes_of(cases[i][0]);
		int64_t time = 0;

		for (size_t len = 0; len < spelt.len; len++)
			if (timestamp_parse(bytes_first(spelt, len), &time) == TIMESTAMP_READ)
				assert_in_range(time, 0, TIMESTAMP_MAX);
		if (timestamp_parse(spelt, &time) != TIMESTAMP_READ)
			fail_msg("'%s' is not read", cases[i][0]);
		timestamp_format(time, text);
		assert_string_equal(text, cases[i][1]);
	}
}

static void nothing_is_guessed(void **state)
{
	static const char *const unknown[] = {
		"",           "soon",       "2026-02-29",
		"2026-13-01", "12:00:00",   "2026-03-10T25:00:00Z",
		"-5",         "1601-01-01", "2026-03-10 12:00:00 CST"
	};
	int64_t time = 7;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(unknown); i++)
		assert_int_equal(timestamp_parse(bytes_of(unknown[i]), &time), TIMESTAMP_UNKNOWN);
	assert_int_equal(timestamp_parse(BYTES("03/10/2026 12:00"), &time), TIMESTAMP_AMBIGUOUS);
	assert_int_equal(time, 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_spelling_gives_the_same_time),
		cmocka_unit_test(nothing_is_guessed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
