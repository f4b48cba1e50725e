/*
 * Named counters and gauges. A module describes its own in a const table, indexed by an enum of
 * its own, and gets an array of the same shape. Any thread may count; one thread registers.
 */
#ifndef STRAYFLOW_BASE_COUNTERS_H
#define STRAYFLOW_BASE_COUNTERS_H

#include <stdatomic.h>

#include "base/bytes.h"

enum counter_kind {
	COUNTER_TOTAL, /* only grows */
	COUNTER_LOSS,  /* only grows, and means that something was not seen or not delivered */
	COUNTER_GAUGE, /* a present level */
};

struct counter_def {
	const char *name; /* snake_case, unique in the product: the key in --stats */
	enum counter_kind kind;
	const char *help; /* what is counted, as a plural noun phrase: "malformed packets" */
};

struct counter {
	_Atomic uint64_t value;
};

struct counters;

int counters_open(struct counters **out);
void counters_close(struct counters *all);

/*
 * The counters that defs describes, owned by `all`, so they outlive the module that counts.
 * The same defs gives the same array. NULL when memory runs out.
 */
struct counter *counters_register(struct counters *all, const struct counter_def *defs, size_t n);
/* The counter at a position: failed allocations first, then as registered. NULL past them. */
const struct counter_def *counters_at(const struct counters *all, size_t at, uint64_t *value);
/* 0 if there is no such counter. */
uint64_t counters_get(const struct counters *all, const char *name);

static inline void counter_add(struct counter *c, uint64_t n)
{
	atomic_fetch_add_explicit(&c->value, n, memory_order_relaxed);
}

static inline void counter_set(struct counter *c, uint64_t n)
{
	atomic_store_explicit(&c->value, n, memory_order_relaxed);
}

static inline uint64_t counter_get(const struct counter *c)
{
	return atomic_load_explicit(&c->value, memory_order_relaxed);
}

#endif
