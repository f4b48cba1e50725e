/* The settings of `tail` and `forward`. NULL and empty stand for the default. */
#ifndef STRAYFLOW_CONFIG_FEED_OPTIONS_H
#define STRAYFLOW_CONFIG_FEED_OPTIONS_H

#include "base/ytree.h"
#include "event/alert.h"

struct feed_options {
	const char *last, *tail_format;
	bool no_follow, monitor;
	enum level min_level;
	int64_t since;
	struct ytree_texts hosts, rules, tags, agents, where;

	struct ytree_texts outputs;
	const char *forward_format, *consumer, *stats;
	int64_t claim_after;
	bool drain;
};

#endif
