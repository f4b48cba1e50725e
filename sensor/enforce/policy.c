#include "enforce/policy.h"

#include <errno.h>
#include <stdlib.h>

struct policy {
	struct enforce_settings settings;
	struct quarantine *quarantine;
	policy_stopper_fn *stop;
	void *stopper;
};

static int open_stage(void **out, struct counters *counters, struct event_sink next)
{
	struct policy *p = *out = calloc(1, sizeof(*p));

	(void)next;
	return p ? quarantine_open(&p->quarantine, counters) : -ENOMEM;
}

static void close_stage(void *stage)
{
	struct policy *p = stage;

	quarantine_close(p->quarantine);
	free(p);
}

static void configure(void *stage, const struct stage_settings *settings)
{
	struct policy *p = stage;

	p->settings = settings->enforce ? *settings->enforce : (struct enforce_settings){ 0 };
}

static enum stage_verdict on_event(void *stage, struct event *e)
{
	(void)stage;
	(void)e;
	return EVENT_GOES_ON;
}

const struct stage_type policy_stage = {
	.open = open_stage,
	.configure = configure,
	.close = close_stage,
	.ops = { on_event },
};

void policy_set_stopper(struct policy *p, policy_stopper_fn *stop, void *context)
{
	p->stop = stop;
	p->stopper = context;
}

const struct enforce_settings *policy_settings(const struct policy *p)
{
	return &p->settings;
}

struct quarantine *policy_quarantine(struct policy *p)
{
	return p->quarantine;
}
