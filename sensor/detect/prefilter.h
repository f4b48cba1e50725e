/* Tells, on any thread, which events a detector would do nothing with. One for each thread. */
#ifndef STRAYFLOW_DETECT_PREFILTER_H
#define STRAYFLOW_DETECT_PREFILTER_H

#include "detect/route.h"

enum prefilter_verdict {
	PREFILTER_PASSES,   /* it needs the detector */
	PREFILTER_NO_MATCH, /* the detector would neither raise nor count anything */
	PREFILTER_UNROUTED, /* the detector would only count it: see detector_count_missed() */
};

struct prefilter;

/* The rules must outlive the prefilter. */
int prefilter_open(struct prefilter **out, const struct rulebase *rules,
                   const struct routing *routing);
enum prefilter_verdict prefilter_event(struct prefilter *s, struct event *e);
void prefilter_close(struct prefilter *s); /* accepts NULL */

#endif
