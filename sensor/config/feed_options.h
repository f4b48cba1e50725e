/* The settings of `tail`, `forward` and `report`. NULL and empty stand for the default. */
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

struct report_settings {
	const char *output;
	bool no_redact;
	struct feed_options filter; /* only what chooses alerts */
};

#endif
