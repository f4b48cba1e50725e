#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "cmd/report/report_alerts.h"

static void add_alerts(struct report_alerts *book, enum level level, int count)
{
	struct alert_rule rule = { .title = "A rule", .level = level };
	struct event event = { 0 };
	struct alert alert = { .rule = &rule, .event = &event, .count = 1 };

	for (int i = 0; i < count; i++) {
		char id[32];

		snprintf(id, sizeof(id), "%d-%d", (int)level, i);
		struct output_record record = { .event = &event,
			                        .alert = &alert,
			                        .id = bytes_of(id) };

		assert_int_equal(report_alerts_add(book, &record), 0);
	}
}

static struct report_alerts *open_book(size_t max_alerts, size_t max_bytes)
{
	struct report_options options = { .max_alerts = max_alerts, .max_bytes = max_bytes };
	struct report_alerts *book;
	struct error error;

	assert_int_equal(report_alerts_open(&book, options, &error), 0);
	return book;
}

static void noise_leaves_room_for_worse_alerts(void **state)
{
	struct report_alerts *book = open_book(100, SIZE_MAX);

	(void)state;
	add_alerts(book, LEVEL_MEDIUM, 90);
	assert_int_equal(book->counts[REPORT_ALERTS], 80);
	add_alerts(book, LEVEL_HIGH, 15);
	assert_int_equal(book->counts[REPORT_ALERTS], 90);
	add_alerts(book, LEVEL_CRITICAL, 10);
	assert_int_equal(book->counts[REPORT_ALERTS], 100);
	assert_int_equal(book->counts[REPORT_OVERFLOW], 15);
	report_alerts_close(book);
}

static void bytes_are_capped_too(void **state)
{
	struct report_alerts *book = open_book(SIZE_MAX, 5000);

	(void)state;
	add_alerts(book, LEVEL_CRITICAL, 1000);
	assert_in_range(book->text.len + book->values.bytes, 1000, 5000);
	assert_int_equal(book->counts[REPORT_ALERTS] + book->counts[REPORT_OVERFLOW], 1000);
	report_alerts_close(book);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(noise_leaves_room_for_worse_alerts),
		cmocka_unit_test(bytes_are_capped_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
