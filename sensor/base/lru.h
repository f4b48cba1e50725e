/* A capped map from bytes to a block of bytes. When it is full, the longest unused entry goes. */
#ifndef STRAYFLOW_BASE_LRU_H
#define STRAYFLOW_BASE_LRU_H

#include "base/counters.h"
#include "base/table.h"

struct lru {
	struct table table;
	struct counter *evictions;
};

int lru_init(struct lru *m, size_t max, struct counter *evictions);
void lru_free(struct lru *m);
void lru_clear(struct lru *m);

/* The value, which holds until the next lru_put(); or NULL. */
void *lru_get(struct lru *m, struct bytes key);
/* A zeroed value, in place of the key's old one. NULL when memory runs out. */
void *lru_put(struct lru *m, struct bytes key, size_t size);

#endif
