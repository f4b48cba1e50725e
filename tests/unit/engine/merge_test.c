#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "engine/merge.h"

#define MAX_ITEMS 32
#define SOURCES 9

/* Its items are times. Only the first `arrived` of them can be seen yet. */
struct script {
	int64_t times[MAX_ITEMS];
	size_t count, arrived, taken;
	int64_t watermark; /* told in place of being idle, unless it is 0 */
};

static int64_t next_time(void *source)
{
	const struct script *s = source;

	if (s->taken < s->arrived)
		return s->times[s->taken];
	return s->taken == s->count ? SOURCE_ENDED : s->watermark ? s->watermark : SOURCE_IDLE;
}

static int drain_until(void *source, int64_t time, struct error *error)
{
	struct script *s = source;

	(void)error;
	if (s->taken == s->arrived)
		return SOURCE_CAUGHT_UP;
	assert_int_equal(s->times[s->taken++], time);
	return SOURCE_GO_ON;
}

static const struct source_ops plain = { .next_time = next_time, .drain_until = drain_until };
static const struct source_ops ring = { next_time, drain_until, .overflows = true };

static void expect_step(struct merge *m, int64_t limit, enum merge_result result, int64_t time)
{
	struct error error;
	int64_t got = 0;

	assert_int_equal(merge_step(m, limit, &got, &error), result);
	assert_int_equal(got, time);
}

static void random_sources_come_out_sorted_with_ties_in_their_order(void **state)
{
	unsigned seed = 1;

	(void)state;
	for (int round = 0; round < 200; round++) {
		struct script scripts[SOURCES] = { 0 };
		const struct script *last = scripts;
		struct merge m = { 0 };
		struct error error;
		int64_t time, before = 0;
		size_t left = 0;

		assert_int_equal(merge_init(&m, SOURCES), 0);
		for (struct script *s = scripts; s < scripts + SOURCES; s++) {
			left += s->arrived = s->count = (size_t)rand_r(&seed) % MAX_ITEMS;
			for (size_t i = 0; i < s->count; i++)
				s->times[i] = (i ? s->times[i - 1] : 1) + rand_r(&seed) % 4;
			merge_add(&m, (struct source){ &plain, s });
		}
		merge_start(&m, MERGE_ALL);
		for (; merge_step(&m, INT64_MAX, &time, &error) == MERGE_STEPPED; left--) {
			const struct script *now = merge_current(&m);

			assert_true(time > before || (time == before && now >= last));
			before = time;
			last = now;
		}
		assert_int_equal(left, 0);
		merge_free(&m);
	}
}

static void a_watermark_holds_later_records_until_their_ring_overflows(void **state)
{
	struct script packets = { .times = { 25 }, .count = 1, .watermark = 15 };
	struct script records = { .times = { 10, 20, 30 }, .count = 3 };
	struct merge m = { 0 };

	(void)state;
	assert_int_equal(merge_init(&m, 2), 0);
	merge_add(&m, (struct source){ &plain, &packets });
	merge_add(&m, (struct source){ &ring, &records });
	merge_start(&m, MERGE_ALL);
	records.arrived = 3; /* after it was asked, and found idle */
	expect_step(&m, INT64_MAX, MERGE_STEPPED, 10);
	expect_step(&m, INT64_MAX, MERGE_WAITS, 15);

	merge_start(&m, MERGE_OVERFLOWING);
	expect_step(&m, 22, MERGE_STEPPED, 20);
	expect_step(&m, 22, MERGE_WAITS, 0);

	packets.arrived = 1;
	merge_start(&m, MERGE_ALL);
	expect_step(&m, INT64_MAX, MERGE_STEPPED, 25);
	expect_step(&m, INT64_MAX, MERGE_STEPPED, 30);
	expect_step(&m, INT64_MAX, MERGE_ENDED, 0);
	merge_free(&m);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_sources_come_out_sorted_with_ties_in_their_order),
		cmocka_unit_test(a_watermark_holds_later_records_until_their_ring_overflows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
