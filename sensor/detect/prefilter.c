#include "detect/prefilter.h"

#include <stdlib.h>

#include "detect/router.h"
#include "detect/view.h"

struct prefilter {
	struct router *router;
	struct view view;
};

int prefilter_open(struct prefilter **out, const struct rulebase *rules,
                   const struct routing *routing)
{
	struct prefilter *s = calloc(1, sizeof(*s));
	int err = s ? router_open(&s->router, rules, routing) : -ENOMEM;

	if (err || (err = view_init(&s->view, rules))) {
		prefilter_close(s);
		return err;
	}
	*out = s;
	return 0;
}

static uint64_t limits_hit(const struct prefilter *s)
{
	const struct sigma_matcher_counters *c = sigma_matcher_counters(s->view.matcher);

	return c->regex_limits + c->values_dropped;
}

enum prefilter_verdict prefilter_event(struct prefilter *s, struct event *e)
{
	const struct route *route = router_find(s->router, e);
	uint64_t limits = limits_hit(s);

	if (!route)
		return PREFILTER_PASSES;
	if (!sigma_route_rule_count(route->sigma))
		return e->format ? PREFILTER_UNROUTED : PREFILTER_NO_MATCH;
	view_show(&s->view, route, e);
	return sigma_matcher_match(s->view.matcher, route->sigma)->count || limits_hit(s) != limits
	               ? PREFILTER_PASSES
	               : PREFILTER_NO_MATCH;
}

void prefilter_close(struct prefilter *s)
{
	if (!s)
		return;
	view_free(&s->view);
	router_close(s->router);
	free(s);
}
