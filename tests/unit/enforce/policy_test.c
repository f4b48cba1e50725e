#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#include "enforce/policy.h"
#include "enforce/quarantine_file.h"

struct rig {
	struct counters *counters;
	void *policy;
	struct quarantine *quarantine;
	struct event event;
};

static int set_up(void **state)
{
	static const struct enforce_settings block = { ENFORCE_BLOCK, EGRESS_ANY };
	static struct rig r;

	r = (struct rig){ 0 };
	if (counters_open(&r.counters) ||
	    policy_stage.open(&r.policy, r.counters, (struct event_sink){ 0 }))
		return -1;
	policy_stage.configure(r.policy, &(struct stage_settings){ .enforce = &block });
	r.quarantine = policy_quarantine(r.policy);
	*state = &r;
	return 0;
}

static int tear_down(void **state)
{
	struct rig *r = *state;

	event_free(&r->event);
	policy_stage.close(r->policy);
	counters_close(r->counters);
	return 0;
}

static struct event *begin(struct rig *r, int64_t time)
{
	event_begin(&r->event, ACTION_CONNECTION, time, (struct origin){ 0 });
	event_set_text(&r->event, FIELD_AGENT_ID, BYTES("a"));
	return &r->event;
}

static bool says(struct rig *r, const char *enforcement)
{
	policy_stage.ops.on_event(r->policy, &r->event);
	return event_text_is(&r->event, FIELD_ENFORCEMENT, enforcement);
}

static bool stop(void *stops, const struct event *e, enum refusal why)
{
	(void)e;
	return *(bool *)stops && why == REFUSAL_LEAK;
}

static void only_what_was_stopped_says_blocked(void **state)
{
	struct rig *r = *state;
	bool stops = false;

	policy_set_stopper(r->policy, stop, &stops);
	event_set_text(begin(r, 1), FIELD_LACKS_INSIDE, BYTES("internal_services=db:1"));
	assert_true(says(r, "not-blocked"));
	event_set_text(&r->event, FIELD_ENFORCEMENT, BYTES("blocked"));
	assert_true(says(r, "blocked"));
	event_set_number(begin(r, 2), FIELD_LEAK_BYTES, 32);
	assert_true(says(r, "not-blocked"));
	stops = true;
	assert_true(says(r, "blocked"));
	assert_int_equal(counters_get(r->counters, "refusals_missed"), 2);
}

static void a_quarantine_spares_older_events_and_no_log_starts_one(void **state)
{
	struct rig *r = *state;

	event_set_number(begin(r, 5), FIELD_LEAK_BYTES, 32);
	r->event.format = "json";
	assert_true(says(r, ""));
	assert_false(quarantine_holds(r->quarantine, BYTES("a")));
	r->event.format = NULL;
	assert_true(says(r, "not-blocked"));
	begin(r, 4);
	assert_true(says(r, ""));
	begin(r, 6);
	assert_true(says(r, "not-blocked"));
}

static void a_full_quarantine_releases_its_earliest(void **state)
{
	struct rig *r = *state;
	char id[16];

	for (int i = 0; i <= QUARANTINE_MAX_AGENTS; i++) {
		snprintf(id, sizeof(id), "%d", i);
		assert_int_equal(quarantine_add(r->quarantine, bytes_of(id), 0), 0);
	}
	assert_false(quarantine_holds(r->quarantine, BYTES("0")));
	assert_true(quarantine_holds(r->quarantine, BYTES("1")));
	assert_int_equal(counters_get(r->counters, "quarantine_evictions"), 1);
}

static void the_file_is_read_up_to_a_bad_line(void **state)
{
	struct rig *r = *state;
	struct bytes text = BYTES("strayflow quarantine 1\r\na\r\n\r\na\nb c\n");
	struct error error;

	assert_int_equal(quarantine_file_parse(r->quarantine, text, &error), -EINVAL);
	assert_string_equal(error.text, "line 5 is no agent's id");
	assert_true(quarantine_holds(r->quarantine, BYTES("a")));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(only_what_was_stopped_says_blocked),
		TEST(a_quarantine_spares_older_events_and_no_log_starts_one),
		TEST(a_full_quarantine_releases_its_earliest),
		TEST(the_file_is_read_up_to_a_bad_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
