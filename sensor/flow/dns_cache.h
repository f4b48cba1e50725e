/* The names that DNS answers gave to addresses. When it is full, the least used gives way. */
#ifndef STRAYFLOW_FLOW_DNS_CACHE_H
#define STRAYFLOW_FLOW_DNS_CACHE_H

#include "base/counters.h"
#include "base/table.h"
#include "event/address.h"

struct dns_cache {
	struct table table;
	struct counter *evicted;
};

int dns_cache_init(struct dns_cache *cache, size_t max, struct counter *evicted);
void dns_cache_free(struct dns_cache *cache);
int dns_cache_add(struct dns_cache *cache, const struct address *client,
                  const struct address *server, struct bytes name, int64_t now);
/*
 * Many sites share an address, so the name that this client asked for wins over the latest of any.
 * It is borrowed until the next dns_cache_add(), and empty if there is none.
 */
struct bytes dns_cache_find(struct dns_cache *cache, const struct address *client,
                            const struct address *server, int64_t now);

#endif
