#include "source/logs/year.h"

#define DAY (86400 * SECOND)
/* Between two records, a longer step back means a new year; forward, a late record of the last. */
#define MOST_BACK (270 * DAY)
#define MOST_FORWARD (330 * DAY)

static bool follows(const struct year *y, int64_t time)
{
	return !y->last || (time - y->last >= -MOST_BACK && time - y->last <= MOST_FORWARD);
}

void year_follow(struct year *y, struct record *r)
{
	static const int steps[] = { 0, 1, -1 };
	/* February 29 is no date in most years. */
	struct bytes text = r->event.time ? r->yearless : r->bad_time;
	struct timestamp_context clock = r->clock;
	int64_t time;

	if (!clock.year || !text.len)
		return;
	if (r->event.time && !y->passed && follows(y, r->event.time)) {
		y->last = r->event.time;
		return;
	}
	for (size_t i = 0; i < (y->last ? COUNT_OF(steps) : 0); i++) {
		clock.year = r->clock.year + y->passed + steps[i];
		if (timestamp_parse_in(text, &clock, &time) == TIMESTAMP_YEAR_GIVEN &&
		    follows(y, time)) {
			y->passed += steps[i];
			y->last = r->event.time = time;
			return;
		}
	}
}
