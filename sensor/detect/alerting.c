#include "detect/alerting.h"

#include <errno.h>
#include <stdlib.h>

#include "detect/dedup.h"
#include "detect/throttle.h"

enum {
	RAISED,
	REPORTED,
	ALERTS,
	HIDDEN
};

static const struct counter_def counter_defs[] = {
	[RAISED] = { "alerts_raised", COUNTER_TOTAL, "alerts that the rules raised" },
	[REPORTED] = { "alerts_reported", COUNTER_TOTAL,
	               "alerts handed to the outputs, counting each folded repeat" },
	[ALERTS] = { "alerts", COUNTER_TOTAL, "alerts handed to the outputs" },
	[HIDDEN] = { "alerts_hidden", COUNTER_TOTAL, "alerts below --min-level" },
};

struct alerting {
	struct alerting_settings settings;
	struct counter *counters;
	struct alert_sink sink, watcher;
	struct dedup dedup;
	struct throttle *throttle;
	bool expects_duplicates, failed;
	uint64_t mark;
	bool mark_in_throttle; /* otherwise it is one of the dedup, which comes first */
};

static void deliver(void *context, const struct alert *alert)
{
	struct alerting *a = context;

	counter_add(&a->counters[ALERTS], 1);
	counter_add(&a->counters[REPORTED], alert->count);
	a->sink.emit(a->sink.context, alert);
}

static void pass_to_throttle(void *context, const struct alert *alert)
{
	throttle_alert(((struct alerting *)context)->throttle, alert);
}

/* Counts the alert. False if it is hidden. */
static bool admit(struct alerting *a, const struct alert *alert)
{
	bool hidden = alert->rule->level < a->settings.min_level;

	counter_add(&a->counters[RAISED], 1);
	counter_add(&a->counters[HIDDEN], hidden);
	if (a->watcher.emit)
		a->watcher.emit(a->watcher.context, alert);
	a->failed |= alert->rule->level >= a->settings.fail_on;
	return !hidden;
}

static void take(void *context, const struct alert *alert)
{
	struct alerting *a = context;

	if (!admit(a, alert))
		return;
	if (a->expects_duplicates)
		dedup_alert(&a->dedup, alert);
	else
		throttle_alert(a->throttle, alert);
}

static void take_unthrottled(void *context, const struct alert *alert)
{
	if (admit(context, alert))
		deliver(context, alert);
}

int alerting_open(struct alerting **out, const struct alerting_settings *settings,
                  struct counters *counters, struct alert_sink sink)
{
	struct alerting *a = calloc(1, sizeof(*a));

	if (!a ||
	    !(a->counters = counters_register(counters, counter_defs, COUNT_OF(counter_defs))) ||
	    dedup_init(&a->dedup, counters, (struct alert_sink){ pass_to_throttle, a }) ||
	    throttle_open(&a->throttle, settings->throttle, counters,
	                  (struct alert_sink){ deliver, a })) {
		alerting_close(a);
		return -ENOMEM;
	}
	a->settings = *settings;
	a->sink = sink;
	*out = a;
	return 0;
}

void alerting_close(struct alerting *a)
{
	if (!a)
		return;
	dedup_free(&a->dedup);
	throttle_close(a->throttle);
	free(a);
}

void alerting_restart(struct alerting *a, const struct alerting_settings *settings)
{
	dedup_restart(&a->dedup);
	throttle_restart(a->throttle, settings->throttle);
	a->settings = *settings;
}

struct alert_sink alerting_sink(struct alerting *a)
{
	return (struct alert_sink){ take, a };
}

struct alert_sink alerting_unthrottled_sink(struct alerting *a)
{
	return (struct alert_sink){ take_unthrottled, a };
}

void alerting_watch(struct alerting *a, struct alert_sink sink)
{
	a->watcher = sink;
}

void alerting_expect_duplicates(struct alerting *a)
{
	a->expects_duplicates = true;
}

void alerting_advance(struct alerting *a, int64_t now)
{
	dedup_advance(&a->dedup, now);
	throttle_advance(a->throttle, now);
}

void alerting_flush(struct alerting *a)
{
	dedup_flush(&a->dedup);
	throttle_flush(a->throttle);
}

bool alerting_failed(const struct alerting *a)
{
	return a->failed;
}

void alerting_mark(struct alerting *a)
{
	a->mark = dedup_mark(&a->dedup);
	a->mark_in_throttle = false;
}

bool alerting_passed_mark(struct alerting *a)
{
	if (!a->mark_in_throttle && dedup_passed(&a->dedup, a->mark)) {
		a->mark = throttle_mark(a->throttle);
		a->mark_in_throttle = true;
	}
	return a->mark_in_throttle && throttle_passed(a->throttle, a->mark);
}
