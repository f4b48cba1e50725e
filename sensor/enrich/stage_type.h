/* How a stage (event/stage.h) is opened, given its settings, and closed. */
#ifndef STRAYFLOW_ENRICH_STAGE_TYPE_H
#define STRAYFLOW_ENRICH_STAGE_TYPE_H

#include "base/counters.h"
#include "enrich/knowledge.h"
#include "event/stage.h"

struct enforce_settings;

/* What a reload may change. It is borrowed until the next settings are given. */
struct stage_settings {
	const struct knowledge *knowledge;
	bool leaks_unread; /* no rule or output reads the proof of a leak, so it may be spared */
	const struct enforce_settings *enforce; /* NULL if it is off */
};

struct stage_type {
	/* Sets *out even if it fails halfway. `next` takes the events that it hands on later. */
	int (*open)(void **out, struct counters *counters, struct event_sink next);
	/* Before the first event, and at each reload. May be left out. */
	void (*configure)(void *stage, const struct stage_settings *settings);
	void (*close)(void *stage);
	struct stage_ops ops;
};

#endif
