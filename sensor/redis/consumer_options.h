/* The settings and limits of a feed consumer (redis/consumer.h). */
#ifndef STRAYFLOW_REDIS_CONSUMER_OPTIONS_H
#define STRAYFLOW_REDIS_CONSUMER_OPTIONS_H

#include "base/counters.h"
#include "redis/url.h"

#define REDIS_CONSUMER_BATCH 512
#define REDIS_CONSUMER_ALL UINT64_MAX
#define REDIS_CONSUMER_MAX_DEAD 100000

struct redis_consumer_options {
	const struct redis_url *url; /* copied; its text must outlive the consumer */
	struct transport_limits limits;
	struct counters *counters;
	size_t batch; /* the most entries of one consuming read; 0 for REDIS_CONSUMER_BATCH */

	/* With a group it consumes, otherwise it peeks. Both names are borrowed. */
	const char *group, *name;
	/* Of a stream: takes over what is pending for this long, for any name. 0 never does. */
	int64_t claim_after;

	uint64_t last; /* peeking starts this many entries before the end, or REDIS_CONSUMER_ALL */
	/* Follows a list with MONITOR, so as to see even what another client pops at once. */
	bool monitor;
};

#endif
