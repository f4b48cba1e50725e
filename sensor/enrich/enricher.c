#include "enrich/enricher.h"

#include <stdlib.h>

#include "enrich/agents.h"
#include "enrich/encoded.h"
#include "enrich/metadata.h"
#include "enrich/proxy_join.h"
#include "enrich/reach.h"
#include "enrich/redirects.h"
#include "enrich/resolvers.h"
#include "enrich/services.h"
#include "enrich/sysmon_join.h"

#define MAX_MEMBERS 16384

enum {
	MEMBERS_EVICTED,
	SERVICES_EVICTED
};

static const struct counter_def counter_defs[] = {
	[MEMBERS_EVICTED] = { "agent_processes_evicted", COUNTER_TOTAL,
	                      "agents' processes forgotten at the cap" },
	[SERVICES_EVICTED] = { "services_evicted", COUNTER_TOTAL,
	                       "inferred services, resolvers and servers' names forgotten at a "
	                       "cap" },
};

struct enricher {
	const struct knowledge *knowledge;
	bool enforcing;
	struct sysmon_join sysmon;
	struct proxy_join proxy;
	struct lru members;
	struct lru unread; /* the agents and programs that have had an unread connection */
	struct resolvers resolvers;
	struct services services;
	struct redirects redirects;
	struct target target; /* of the event that is passing */
	struct buffer scratch;
	struct event question; /* about a listener */
};

static int open_stage(void **out, struct counters *counters, struct event_sink next)
{
	struct counter *c = counters_register(counters, counter_defs, COUNT_OF(counter_defs));
	struct enricher *en = *out = calloc(1, sizeof(*en));
	int err;

	if (!c || !en)
		return -ENOMEM;
	if ((err = sysmon_join_init(&en->sysmon, counters)) ||
	    (err = proxy_join_init(&en->proxy, counters)) ||
	    (err = lru_init(&en->members, MAX_MEMBERS, &c[MEMBERS_EVICTED])) ||
	    (err = lru_init(&en->unread, MAX_MEMBERS, &c[MEMBERS_EVICTED])) ||
	    (err = resolvers_init(&en->resolvers, &c[SERVICES_EVICTED])) ||
	    (err = names_init(&en->services.names, &c[SERVICES_EVICTED])) ||
	    (err = inference_init(&en->services.inference, counters, &c[SERVICES_EVICTED], next)))
		return err;
	return redirects_init(&en->redirects, counters);
}

static void close_stage(void *stage)
{
	struct enricher *en = stage;

	sysmon_join_free(&en->sysmon);
	proxy_join_free(&en->proxy);
	lru_free(&en->members);
	lru_free(&en->unread);
	resolvers_free(&en->resolvers);
	names_free(&en->services.names);
	inference_free(&en->services.inference);
	redirects_free(&en->redirects);
	event_free(&en->question);
	buffer_free(&en->scratch);
	free(en);
}

static void configure(void *stage, const struct stage_settings *settings)
{
	struct enricher *en = stage;

	en->knowledge = en->services.inference.knowledge = settings->knowledge;
	en->enforcing = settings->enforce;
	if (en->enforcing)
		names_read_host(&en->services.names, en->knowledge);
	resolvers_read_host(&en->resolvers);
}

bool enricher_identify(struct enricher *en, struct event *e)
{
	return agents_identify(&en->members, en->knowledge, e);
}

static void judge_target(struct enricher *en, struct target *t, struct event *e, bool is_agent)
{
	const struct knowledge *k = en->knowledge;

	if (is_agent)
		names_follow_flow(&en->services.names, k, t, e);
	names_resolve(&en->services.names, k, t);
	if (is_agent && t->class.len)
		event_set_text(e, FIELD_REDIRECTED_BY,
		               redirects_find(&en->redirects, &t->place, e));
	if (t->proxied)
		event_set_number(e, FIELD_TARGET_PROXIED, true);
	if (!resolvers_judge(&en->resolvers, k, t, e) && !metadata_judge(k, t, e) && is_agent)
		services_judge(&en->services, k, t, e);
	target_describe(t, k, e);
	if (event_has(e, FIELD_REDIRECTED_BY))
		event_set_text(e, FIELD_TARGET_DISGUISE, BYTES("redirect"));
}

/* A ClientHello has a target for the later stages. Its connection has the fields and the alerts. */
static void judge_hello(struct enricher *en, struct target *t, struct event *e)
{
	names_follow_flow(&en->services.names, en->knowledge, t, e);
	names_resolve(&en->services.names, en->knowledge, t);
	services_judge(&en->services, en->knowledge, t, e);
}

static void note_unread(struct enricher *en, const struct target *t, struct event *e)
{
	const struct bytes parts[] = { event_text(e, FIELD_AGENT_ID),
		                       event_text(e, FIELD_PROCESS_EXECUTABLE) };
	struct bytes key = arena_join(&e->arena, parts, COUNT_OF(parts));

	target_describe(t, en->knowledge, e);
	if (t->proxied)
		event_set_number(e, FIELD_TARGET_PROXIED, true);
	if (lru_get(&en->unread, key))
		return;
	lru_put(&en->unread, key, 0);
	event_set_number(e, FIELD_TLS_UNREAD_FIRST, true);
}

/* The target of a look-up is the resolver, which passes the name on to whoever owns it. */
static void judge_lookup(struct enricher *en, struct target *t, struct event *e, bool is_agent)
{
	const struct knowledge *k = en->knowledge;
	bool has_server = target_find(t, k, e);
	bool trusted = resolvers_trust(&en->resolvers, k, &t->peer, e);

	metadata_judge_lookup(k, e);
	names_note_answer(&en->services.names, k, e, trusted);
	if (is_agent && trusted)
		services_judge_lookup(k, t, e);
	if (is_agent && has_server)
		e->target = t;
}

static bool is_own_listener(struct enricher *en, const struct event *e)
{
	if (!e->listener)
		return false;
	event_begin(&en->question, ACTION_PROCESS, e->time, e->origin);
	en->question.process = e->listener;
	return enricher_identify(en, &en->question) &&
	       bytes_equal(event_text(&en->question, FIELD_AGENT_ID),
	                   event_text(e, FIELD_AGENT_ID));
}

static void judge_reach(struct enricher *en, const struct target *t, struct event *e)
{
	bool is_resolver =
		!t->proxied && resolvers_may_be_reached(&en->resolvers, en->knowledge, &t->peer, e);

	if (!is_resolver && !is_own_listener(en, e))
		reach_judge(&en->services.names, en->knowledge, t, e);
}

static void enrich(struct enricher *en, struct event *e)
{
	bool is_agent = agents_identify(&en->members, en->knowledge, e);
	struct target *t = &en->target;

	if (event_has(e, FIELD_INITIATED) && !event_number(e, FIELD_INITIATED))
		return;
	if (e->action == ACTION_DNS) {
		judge_lookup(en, t, e, is_agent);
	} else if (e->action == ACTION_TLS && is_agent && target_find(t, en->knowledge, e)) {
		judge_hello(en, t, e);
		if (e->stage == STAGE_VERDICT)
			note_unread(en, t, e);
		e->target = t;
	} else if ((e->action == ACTION_CONNECTION || e->action == ACTION_HTTP) &&
	           target_find(t, en->knowledge, e)) {
		judge_target(en, t, e, is_agent);
		e->target = t;
	}
	if (!(e->by_agent = is_agent))
		return;
	if (en->enforcing && e->target && e->action != ACTION_DNS)
		judge_reach(en, t, e);
	encoded_find(e, &en->scratch);
	if (e->target && e->action == ACTION_HTTP && e->stage == STAGE_REQUEST && !t->class.len &&
	    !event_has(e, FIELD_METADATA_PROVIDER))
		redirects_watch(&en->redirects, e);
}

static enum stage_verdict on_event(void *stage, struct event *e)
{
	struct enricher *en = stage;

	sysmon_join_event(&en->sysmon, e);
	proxy_join_event(&en->proxy, en->knowledge, e);
	/* A request that comes again with its response has kept the fields that it got before. */
	if (e->action == ACTION_HTTP && e->stage == STAGE_RESPONSE) {
		metadata_note_response(e);
		agents_note_response(&en->members, e);
	} else {
		enrich(en, e);
	}
	return EVENT_GOES_ON;
}

static void on_time(void *stage, int64_t now)
{
	inference_advance(&((struct enricher *)stage)->services.inference, now);
}

void enricher_recall(struct enricher *en, struct event *e)
{
	if (e->action != ACTION_PROCESS)
		return;
	sysmon_join_event(&en->sysmon, e);
	enricher_identify(en, e);
}

const struct stage_type enricher_stage = {
	open_stage,
	configure,
	close_stage,
	{ .on_event = on_event, .on_time = on_time },
};
