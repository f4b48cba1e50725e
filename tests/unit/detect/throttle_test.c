#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/timestamp.h"
#include "detect/throttle.h"

#define WINDOW (60 * SECOND)
#define START (1000 * SECOND)

static const struct alert_rule plain = { .title = "plain" };

struct fixture {
	struct counters *counters;
	struct throttle *throttle;
	struct event event;
	uint64_t alerts, total, last_record;
};

static void collect(void *context, const struct alert *alert)
{
	struct fixture *f = context;

	assert_int_equal(alert->match_count, 1);
	assert_true(bytes_equal(alert->matches[0].value, BYTES("value")));
	f->alerts++;
	f->total += alert->count;
	f->last_record = alert->event->origin.record;
}

static int set_up(void **state)
{
	struct fixture *f = *state = calloc(1, sizeof(*f));

	return !f || counters_open(&f->counters) ||
	       throttle_open(&f->throttle, WINDOW, f->counters, (struct alert_sink){ collect, f });
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	throttle_close(f->throttle);
	counters_close(f->counters);
	event_free(&f->event);
	free(f);
	return 0;
}

/* A port of 0 makes an alert with no destination. */
static void send(struct fixture *f, const struct alert_rule *rule, int64_t time, uint16_t port,
                 struct bytes path)
{
	const struct alert_value match = { BYTES("name"), BYTES("value"), PRIVACY_PUBLIC };
	const struct endpoint server = { .port = port };

	event_begin(&f->event, ACTION_HTTP, time,
	            (struct origin){ NULL, f->event.origin.record + 1 });
	event_set_flow(&f->event, TRANSPORT_TCP, NULL, port ? &server : NULL);
	event_set_text(&f->event, FIELD_URL_PATH, path);
	throttle_alert(f->throttle, &(struct alert){ rule, &f->event, &match, 1, NULL, 1 });
}

static void repeats_leave_as_one_alert_when_the_window_ends(void **state)
{
	struct fixture *f = *state;

	for (int i = 0; i < 5; i++)
		send(f, &plain, START + i, 80, BYTES("/"));
	throttle_advance(f->throttle, START + WINDOW - 1);
	assert_int_equal(f->alerts, 1);
	throttle_advance(f->throttle, START + WINDOW);
	assert_int_equal(f->alerts, 2);
	assert_int_equal(f->total, 5);
	assert_int_equal(f->last_record, 5);
	assert_int_equal(counters_get(f->counters, "alerts_folded"), 4);
}

static void a_clock_that_jumps_back_ends_the_window(void **state)
{
	struct fixture *f = *state;

	send(f, &plain, START, 80, BYTES("/"));
	send(f, &plain, START, 80, BYTES("/"));
	throttle_advance(f->throttle, START - 2 * WINDOW);
	assert_int_equal(f->total, 2);
}

static void some_alerts_are_never_folded(void **state)
{
	const struct alert_rule leak = { .tags = (const char *[]){ "strayflow.leak" },
		                         .tag_count = 1 };
	const struct alert_rule metadata = { .tags = (const char *[]){ "strayflow.metadata" },
		                             .tag_count = 1 };
	struct fixture *f = *state;

	for (int i = 0; i < 2; i++) {
		send(f, &leak, START, 80, BYTES("/"));
		send(f, &metadata, START, 80, i ? BYTES("/role-a") : BYTES("/role-b"));
		send(f, &plain, START, 0, BYTES("/"));
		send(f, &plain, START, (uint16_t)(80 + i), BYTES("/"));
	}
	assert_int_equal(f->alerts, 8);
}

static void the_caps_end_windows_and_lose_no_count(void **state)
{
	static const uint8_t large[64 << 10];
	struct fixture *f = *state;
	uint64_t sent = 0;

	for (uint16_t port = 1; port <= THROTTLE_MAX_WINDOWS + 10; port++, sent++)
		send(f, &plain, START, port, BYTES("/"));
	assert_int_equal(counters_get(f->counters, "throttle_evictions"), 10);
	throttle_flush(f->throttle);
	for (uint16_t port = 1; port <= THROTTLE_MAX_BYTES / sizeof(large); port++, sent += 2) {
		send(f, &plain, START, port, bytes_make(large, sizeof(large)));
		send(f, &plain, START, port, bytes_make(large, sizeof(large)));
	}
	assert_true(counters_get(f->counters, "throttle_evictions") > 10);
	throttle_flush(f->throttle);
	assert_int_equal(f->total, sent);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(repeats_leave_as_one_alert_when_the_window_ends),
		TEST(a_clock_that_jumps_back_ends_the_window),
		TEST(some_alerts_are_never_folded),
		TEST(the_caps_end_windows_and_lose_no_count),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
