#include "enforce/policy.h"

#include <errno.h>
#include <stdlib.h>

#include "base/lru.h"

#define MAX_FETCHERS 16384

enum {
	BLOCKED,
	WOULD_BLOCK,
	MISSED,
	FETCHERS_EVICTED
};

static const struct counter_def counter_defs[] = {
	[BLOCKED] = { "refusals_blocked", COUNTER_TOTAL,
	              "connections and sends that were stopped" },
	[WOULD_BLOCK] = { "refusals_audited", COUNTER_TOTAL,
	                  "connections and sends that block would have stopped" },
	[MISSED] = { "refusals_missed", COUNTER_TOTAL,
	             "connections and sends that block refuses, and that got out all the same" },
	[FETCHERS_EVICTED] = { "credential_holders_evicted", COUNTER_LOSS,
	                       "agents with raw credentials that the policy forgot at its cap" },
};

static const char *const refusal_names[] = {
	[REFUSAL_INSIDE] = "undeclared-inside",
	[REFUSAL_OUTSIDE] = "undeclared-outside",
	[REFUSAL_LEAK] = "leak",
	[REFUSAL_UNREAD] = "unread-send",
	[REFUSAL_QUARANTINE] = "quarantine",
};

struct policy {
	struct enforce_settings settings;
	struct quarantine *quarantine;
	policy_stopper_fn *stop;
	void *stopper;
	struct lru fetchers; /* the agents that have fetched credentials raw */
	struct counter *counters;
};

static int open_stage(void **out, struct counters *counters, struct event_sink next)
{
	struct policy *p = *out = calloc(1, sizeof(*p));

	(void)next;
	if (!p ||
	    !(p->counters = counters_register(counters, counter_defs, COUNT_OF(counter_defs))))
		return -ENOMEM;
	int err = lru_init(&p->fetchers, MAX_FETCHERS, &p->counters[FETCHERS_EVICTED]);
	return err ? err : quarantine_open(&p->quarantine, counters);
}

static void close_stage(void *stage)
{
	struct policy *p = stage;

	quarantine_close(p->quarantine);
	lru_free(&p->fetchers);
	free(p);
}

static void configure(void *stage, const struct stage_settings *settings)
{
	struct policy *p = stage;

	p->settings = settings->enforce ? *settings->enforce : (struct enforce_settings){ 0 };
}

bool policy_fetched_credentials(struct policy *p, struct bytes agent)
{
	return lru_get(&p->fetchers, agent);
}

static bool gives_raw_credentials(const struct event *e)
{
	return event_number(e, FIELD_METADATA_CREDENTIALS) &&
	       event_text_is(e, FIELD_METADATA_CLIENT, "raw") &&
	       event_number(e, FIELD_HTTP_STATUS) / 100 == 2;
}

/* In a prompt to a model server that is only inferred, a leak is below high. */
static bool is_grave_leak(const struct event *e)
{
	return event_number(e, FIELD_LEAK_BYTES) && !event_text_is(e, FIELD_LEAK_PLACE, "prompt");
}

/* "thinned" is about bulk data that is no longer remembered, and never about credentials. */
static bool is_unread(const struct event *e)
{
	return event_has(e, FIELD_TLS_UNREAD) ||
	       (event_has(e, FIELD_LEAK_UNSEARCHED) &&
	        !event_text_is(e, FIELD_LEAK_UNSEARCHED, "thinned"));
}

/*
 * One attempt makes several events, and only one stands for it: a request, or else the connection.
 * Not a ClientHello, a look-up or a request that comes again, nor what a client starts.
 */
static bool is_attempt(const struct event *e)
{
	if (e->stage > STAGE_REQUEST || event_text_is(e, FIELD_TARGET_CLASS, "system") ||
	    (event_has(e, FIELD_INITIATED) && !event_number(e, FIELD_INITIATED)))
		return false;
	return e->action == ACTION_HTTP ||
	       (e->action == ACTION_CONNECTION && !event_has(e, FIELD_FIRST_REQUEST));
}

/* What goes inside TLS or through a tunnel was judged with its connection or its CONNECT. */
static bool opens_a_way(const struct event *e)
{
	const struct target *t = e->target;

	if (t && t->tunnelled)
		return false;
	return !event_has(e, FIELD_INSIDE_TLS) || (t && t->proxied);
}

/* No record tells whose UDP socket gets a datagram, but the kernel lets pass only the agent's own.
 */
static bool passed_as_own(const struct policy *p, const struct event *e)
{
	return p->settings.mode == ENFORCE_BLOCK && !event_has(e, FIELD_ENFORCEMENT) &&
	       event_text_is(e, FIELD_NETWORK_TRANSPORT, "udp") &&
	       event_text_is(e, FIELD_TARGET_CLASS, "loopback");
}

static enum refusal decide(struct policy *p, const struct event *e, struct bytes agent)
{
	bool inside = event_has(e, FIELD_LACKS_INSIDE), outside = event_has(e, FIELD_LACKS_OUTSIDE);

	if (is_grave_leak(e))
		return REFUSAL_LEAK;
	if (is_attempt(e) && quarantine_covers(p->quarantine, agent, e->time))
		return REFUSAL_QUARANTINE;
	if (is_attempt(e) && opens_a_way(e) && inside && !passed_as_own(p, e))
		return REFUSAL_INSIDE;
	if (is_attempt(e) && opens_a_way(e) && outside && p->settings.egress == EGRESS_DECLARED)
		return REFUSAL_OUTSIDE;
	if (is_unread(e) && (inside || outside || e->action == ACTION_DNS) &&
	    policy_fetched_credentials(p, agent))
		return REFUSAL_UNREAD;
	return REFUSAL_NONE;
}

/* A source has refused what the stage would let pass, as it may around a reload or a release. */
static enum refusal guess(const struct policy *p, const struct event *e, struct bytes agent)
{
	if (quarantine_holds(p->quarantine, agent))
		return REFUSAL_QUARANTINE;
	if (event_has(e, FIELD_TLS_UNREAD) || event_has(e, FIELD_LEAK_UNSEARCHED))
		return REFUSAL_UNREAD;
	return event_text_is(e, FIELD_TARGET_CLASS, "public") ? REFUSAL_OUTSIDE : REFUSAL_INSIDE;
}

/* Empty if nothing would allow it: credentials go only to their home. */
static struct bytes declaration_for(const struct event *e, enum refusal why)
{
	if (why == REFUSAL_LEAK)
		return event_text_is(e, FIELD_LEAK_KIND, "credential")
		               ? BYTES("")
		               : event_text(e, FIELD_AS_DESTINATION);
	return event_text(e, why != REFUSAL_OUTSIDE && event_has(e, FIELD_LACKS_INSIDE)
	                             ? FIELD_LACKS_INSIDE
	                             : FIELD_LACKS_OUTSIDE);
}

static void describe(struct event *e, enum refusal why, struct bytes agent)
{
	bool held = why == REFUSAL_QUARANTINE;
	const struct bytes parts[] = { bytes_of(held ? "strayflow agents release " : "--define "),
		                       held ? agent : declaration_for(e, why) };

	event_set_text(e, FIELD_REFUSAL, bytes_of(refusal_names[why]));
	if (parts[1].len)
		event_set_text(e, FIELD_ALLOW_WITH, arena_join(&e->arena, parts, COUNT_OF(parts)));
}

static void judge(struct policy *p, struct event *e, struct bytes agent)
{
	bool blocks = p->settings.mode == ENFORCE_BLOCK;
	bool stopped = blocks && event_text_is(e, FIELD_ENFORCEMENT, ENFORCEMENT_BLOCKED);
	enum refusal why = decide(p, e, agent);

	/* A stored event brings along the decision of its day. */
	event_unset(e, FIELD_ENFORCEMENT);
	event_unset(e, FIELD_REFUSAL);
	event_unset(e, FIELD_ALLOW_WITH);
	if (!why && stopped)
		why = guess(p, e, agent);
	if (!why)
		return;
	describe(e, why, agent);
	if (blocks && !stopped && p->stop)
		stopped = p->stop(p->stopper, e, why);
	counter_add(&p->counters[stopped ? BLOCKED : blocks ? MISSED : WOULD_BLOCK], 1);
	event_set_text(e, FIELD_ENFORCEMENT,
	               bytes_of(stopped  ? ENFORCEMENT_BLOCKED
	                        : blocks ? ENFORCEMENT_MISSED
	                                 : ENFORCEMENT_WOULD_BLOCK));
	if (why == REFUSAL_LEAK)
		quarantine_add(p->quarantine, agent, e->time);
}

static enum stage_verdict on_event(void *stage, struct event *e)
{
	struct policy *p = stage;
	struct bytes agent = event_text(e, FIELD_AGENT_ID);

	/* Whoever can write to a followed log must not be able to cut an agent off. */
	if (p->settings.mode == ENFORCE_OFF || (!agent.len && !event_has(e, FIELD_ENFORCEMENT)) ||
	    (p->settings.mode == ENFORCE_BLOCK && e->format))
		return EVENT_GOES_ON;
	if (gives_raw_credentials(e))
		lru_put(&p->fetchers, agent, 0);
	/* A request that comes again with its response has kept the fields that it got here. */
	if (e->stage != STAGE_INSIDE && (e->action != ACTION_HTTP || e->stage != STAGE_RESPONSE))
		judge(p, e, agent);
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
