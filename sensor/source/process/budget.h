/* Holds a costly step, which traffic can ask for at any rate, to a share of the time. */
#ifndef STRAYFLOW_SOURCE_PROCESS_BUDGET_H
#define STRAYFLOW_SOURCE_PROCESS_BUDGET_H

#include "base/timestamp.h"

/* What may be spent at once after a quiet while. */
#define BUDGET_BURST (100 * MILLISECOND)

/* Times are those of timestamp_monotonic(). Start with { .one_in = ... }. */
struct budget {
	int64_t one_in;     /* the share: 100 is 1% */
	int64_t paid_until; /* when all that was spent will have been earned */
};

static inline bool budget_allows(const struct budget *b, int64_t now)
{
	return b->paid_until - now < BUDGET_BURST * b->one_in;
}

static inline void budget_spend(struct budget *b, int64_t began, int64_t ended)
{
	if (b->paid_until < began)
		b->paid_until = began;
	b->paid_until += (ended - began) * b->one_in;
}

#endif
