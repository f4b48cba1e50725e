#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/timestamp.h"
#include "detect/alerting.h"

static const struct alerting_settings settings = { .fail_on = LEVEL_NEVER };

static void count(void *context, const struct alert *alert)
{
	(void)alert;
	++*(int *)context;
}

/* The same connection each time, as a log of this format tells of it. */
static void raise_alert(struct alerting *a, const struct alert_rule *rule, const char *format)
{
	struct endpoint client = { .port = 40000 }, server = { .port = 80 };
	struct alert_sink sink = alerting_sink(a);
	struct event e = { 0 };

	assert_true(address_parse(BYTES("10.0.0.1"), &client.address));
	assert_true(address_parse(BYTES("10.0.0.2"), &server.address));
	event_begin(&e, ACTION_CONNECTION, 1000 * SECOND, (struct origin){ 0 });
	e.format = format;
	event_set_flow(&e, TRANSPORT_TCP, &client, &server);
	event_set_number(&e, FIELD_PROCESS_PID, 7);
	event_set_text(&e, FIELD_ATTRIBUTION, BYTES("log"));
	sink.emit(sink.context, &(struct alert){ .rule = rule, .event = &e, .count = 1 });
	event_free(&e);
}

static int alerts_of_two_inputs(bool reload_between)
{
	struct alert_rule rule = { .title = "first" };
	struct counters *counters;
	struct alerting *a;
	int alerts = 0;

	assert_int_equal(counters_open(&counters), 0);
	assert_int_equal(
		alerting_open(&a, &settings, counters, (struct alert_sink){ count, &alerts }), 0);
	alerting_expect_duplicates(a);
	raise_alert(a, &rule, "sysmon");
	if (reload_between) {
		alerting_restart(a, &settings);
		rule.title = "another rule, at the same address and with the same number";
	}
	raise_alert(a, &rule, "zeek");
	alerting_flush(a);
	alerting_close(a);
	counters_close(counters);
	return alerts;
}

static void one_rule_alerts_once_on_two_inputs(void **state)
{
	(void)state;
	assert_int_equal(alerts_of_two_inputs(false), 1);
}

static void a_rule_from_before_a_reload_hides_no_new_one(void **state)
{
	(void)state;
	assert_int_equal(alerts_of_two_inputs(true), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_rule_alerts_once_on_two_inputs),
		cmocka_unit_test(a_rule_from_before_a_reload_hides_no_new_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
