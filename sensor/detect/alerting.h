/*
 * What happens to an alert between its rule and the outputs: it is counted, hidden if it is below
 * the least level, left out if another input gave it too, and throttled.
 */
#ifndef STRAYFLOW_DETECT_ALERTING_H
#define STRAYFLOW_DETECT_ALERTING_H

#include "base/counters.h"
#include "event/alert.h"

#define LEVEL_NEVER LEVEL_COUNT

struct alerting_settings {
	int64_t throttle;
	enum level min_level, fail_on;
};

struct alerting;

int alerting_open(struct alerting **out, const struct alerting_settings *settings,
                  struct counters *counters, struct alert_sink sink);
void alerting_close(struct alerting *a); /* accepts NULL */
/* For a reload, before the old rules end: hands on all that waits, and forgets those rules. */
void alerting_restart(struct alerting *a, const struct alerting_settings *settings);

struct alert_sink alerting_sink(struct alerting *a);
/* For alerts that must not wait, since their source is told that they are safe. */
struct alert_sink alerting_unthrottled_sink(struct alerting *a);
/* Shows the sink each alert, before any is hidden or folded. */
void alerting_watch(struct alerting *a, struct alert_sink sink);
/* There are several inputs, so one connection may be in two of them (detect/dedup.h). */
void alerting_expect_duplicates(struct alerting *a);

void alerting_advance(struct alerting *a, int64_t now);
/* Hands on all that waits. */
void alerting_flush(struct alerting *a);
/* Whether an alert has reached the level of `fail_on`. */
bool alerting_failed(const struct alerting *a);

/* Take a mark, and later ask whether the alerts of logs that waited then have gone on. */
void alerting_mark(struct alerting *a);
bool alerting_passed_mark(struct alerting *a);

#endif
