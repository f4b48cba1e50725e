#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "cmd/report/report_alerts.h"

static void add_alerts(struct report_alerts *alerts, enum level level, int count)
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

		assert_int_equal(report_alerts_add(alerts, &record), 0);
	}
}

static struct report_alerts *open_alerts(size_t max_alerts, size_t max_bytes)
{
	struct report_options options = { .max_alerts = max_alerts, .max_bytes = max_bytes };
	struct report_alerts *alerts;
	struct error error;

	assert_int_equal(report_alerts_open(&alerts, options, &error), 0);
	return alerts;
}

static void noise_leaves_room_for_worse_alerts(void **state)
{
	struct report_alerts *alerts = open_alerts(100, SIZE_MAX);

	(void)state;
	add_alerts(alerts, LEVEL_MEDIUM, 90);
	assert_int_equal(alerts->counts[REPORT_ALERTS], 80);
	add_alerts(alerts, LEVEL_HIGH, 15);
	assert_int_equal(alerts->counts[REPORT_ALERTS], 90);
	add_alerts(alerts, LEVEL_CRITICAL, 10);
	assert_int_equal(alerts->counts[REPORT_ALERTS], 100);
	assert_int_equal(alerts->counts[REPORT_OVERFLOW], 15);
	report_alerts_close(alerts);
}

static void bytes_are_capped_too(void **state)
{
	struct report_alerts *alerts = open_alerts(SIZE_MAX, 5000);

	(void)state;
	add_alerts(alerts, LEVEL_CRITICAL, 1000);
	assert_in_range(alerts->text.len + alerts->values.bytes, 1000, 5000);
	assert_int_equal(alerts->counts[REPORT_ALERTS] + alerts->counts[REPORT_OVERFLOW], 1000);
	report_alerts_close(alerts);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(noise_leaves_room_for_worse_alerts),
		cmocka_unit_test(bytes_are_capped_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
