/* Limits a costly step, which traffic can ask for at any rate, to a share of the sensor's time. */
#ifndef STRAYFLOW_SOURCE_PROCESS_DUTY_CYCLE_H
#define STRAYFLOW_SOURCE_PROCESS_DUTY_CYCLE_H

#include "base/timestamp.h"

/* How long the step may run without a pause after an idle while. */
#define DUTY_CYCLE_BURST (100 * MILLISECOND)

/* Times are those of timestamp_monotonic(). Start with { .one_in = ... }. */
struct duty_cycle {
	int64_t one_in;     /* the share: 100 is 1% */
	int64_t busy_until; /* when the time used so far will have been made up for */
};

static inline bool duty_cycle_allows(const struct duty_cycle *b, int64_t now)
{
	return b->busy_until - now < DUTY_CYCLE_BURST * b->one_in;
}

static inline void duty_cycle_charge(struct duty_cycle *b, int64_t began, int64_t ended)
{
	if (b->busy_until < began)
		b->busy_until = began;
	b->busy_until += (ended - began) * b->one_in;
}

#endif
