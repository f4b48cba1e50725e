/* Events in, alerts out. */
#ifndef STRAYFLOW_DETECT_DETECTOR_H
#define STRAYFLOW_DETECT_DETECTOR_H

#include "base/counters.h"
#include "detect/correlation.h"
#include "detect/route.h"

struct detector;

/* The rules must outlive the detector. */
int detector_open(struct detector **out, const struct rulebase *rules,
                  const struct routing *routing, struct counters *counters, struct alert_sink sink);
/* For rule tests: tells of each detection rule that matches, also one that only feeds others. */
void detector_watch(struct detector *d, void (*hit)(void *context, const struct sigma_rule *rule),
                    void *context);
void detector_keep_journal(struct detector *d, struct correlation_journal journal);
struct correlation *detector_correlation(struct detector *d);
void detector_event(struct detector *d, struct event *e);
/* Counts the events that it was not given: those that a prefilter found no rule for, and those
 * lost. */
void detector_count_missed(struct detector *d, uint64_t unrouted, uint64_t lost);
/* Tells the time, so that a correlation's window can close without an event. */
void detector_advance(struct detector *d, int64_t now);
/* As correlation_clock_stepped(). */
void detector_clock_stepped(struct detector *d, int64_t step);
void detector_finish(struct detector *d);
/* Whether the sensor's events of this action and stage can match any rule. */
bool detector_wants(const struct detector *d, enum event_action action, enum event_stage stage);
/* For a reload: keeps the correlations of unchanged rules. `old` can then only be closed. */
void detector_inherit(struct detector *d, struct detector *old);
void detector_close(struct detector *d);

#endif
