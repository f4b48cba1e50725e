#include "enrich/enricher.h"

#include <stdlib.h>

#include "enrich/agents.h"
#include "enrich/encoded.h"
#include "enrich/metadata.h"
#include "enrich/proxy_join.h"
#include "enrich/services.h"
#include "enrich/sysmon_join.h"
#include "enrich/waiting_room.h"
#include "taint/leaks.h"

#define MAX_MEMBERS 16384
#define MAX_SERVICES 4096

enum {
	MEMBERS_EVICTED,
	SERVICES_EVICTED
};

static const struct counter_def counter_defs[] = {
	[MEMBERS_EVICTED] = { "agent_processes_evicted", COUNTER_TOTAL,
	                      "agents' processes forgotten at the cap" },
	[SERVICES_EVICTED] = { "services_evicted", COUNTER_TOTAL,
	                       "inferred services and addresses of declared ones forgotten at the "
	                       "cap" },
};

struct enricher {
	const struct knowledge *knowledge;
	struct event_sink sink;
	struct sysmon_join sysmon;
	struct proxy_join proxy;
	struct lru members;
	struct services services;
	struct waiting_room room;
	struct leaks *leaks;
	struct buffer scratch;
};

int enricher_open(struct enricher **out, const struct knowledge *k, struct counters *counters,
                  struct event_sink sink)
{
	struct counter *c = counters_register(counters, counter_defs, COUNT_OF(counter_defs));
	struct enricher *en = c ? calloc(1, sizeof(*en)) : NULL;
	int err;

	if (!en)
		return -ENOMEM;
	en->sink = en->room.sink = sink;
	if ((err = sysmon_join_init(&en->sysmon, counters)) ||
	    (err = proxy_join_init(&en->proxy, counters)) ||
	    (err = lru_init(&en->members, MAX_MEMBERS, &c[MEMBERS_EVICTED])) ||
	    (err = lru_init(&en->services.inferred, MAX_SERVICES, &c[SERVICES_EVICTED])) ||
	    (err = lru_init(&en->services.resolved, MAX_SERVICES, &c[SERVICES_EVICTED])) ||
	    (err = lru_init(&en->services.inside, MAX_SERVICES, &c[SERVICES_EVICTED])) ||
	    (err = leaks_open(&en->leaks, counters, sink))) {
		enricher_close(en);
		return err;
	}
	enricher_set_knowledge(en, k);
	*out = en;
	return 0;
}

void enricher_close(struct enricher *en)
{
	if (!en)
		return;
	sysmon_join_free(&en->sysmon);
	proxy_join_free(&en->proxy);
	lru_free(&en->members);
	lru_free(&en->services.inferred);
	lru_free(&en->services.resolved);
	lru_free(&en->services.inside);
	waiting_room_free(&en->room);
	leaks_close(en->leaks);
	buffer_free(&en->scratch);
	free(en);
}

void enricher_set_knowledge(struct enricher *en, const struct knowledge *k)
{
	en->knowledge = k;
	leaks_set_knowledge(en->leaks, k);
}

void enricher_set_proving(struct enricher *en, bool proving)
{
	leaks_set_proving(en->leaks, proving);
}

void enricher_advance(struct enricher *en, int64_t now)
{
	waiting_room_advance(&en->room, now);
	leaks_advance(en->leaks, now);
}

void enricher_finish(struct enricher *en)
{
	waiting_room_advance(&en->room, INT64_MAX);
}

bool enricher_identify(struct enricher *en, struct event *e)
{
	return agents_identify(&en->members, en->knowledge, e);
}

static void judge_target(struct enricher *en, struct target *t, struct event *e, bool is_agent)
{
	const struct knowledge *k = en->knowledge;

	services_resolve(&en->services, k, t);
	if (is_agent && t->class.len)
		event_set_text(e, FIELD_REDIRECTED_BY,
		               leaks_redirected_by(en->leaks, &t->place, e));
	if (t->proxied)
		event_set_number(e, FIELD_TARGET_PROXIED, true);
	if (!services_judge_resolver(t, e) && !metadata_judge(k, t, e) && is_agent)
		services_judge(&en->services, k, t, e);
	target_describe(t, k, e);
	if (event_has(e, FIELD_REDIRECTED_BY))
		event_set_text(e, FIELD_TARGET_DISGUISE, BYTES("redirect"));
}

/* True if the event is held back. What may complete a chain lets those before it go first. */
static bool wait_for_request(struct enricher *en, const struct target *t, const struct event *e)
{
	if (event_has(e, FIELD_ENCODED_AS) || event_has(e, FIELD_LEAK_BYTES))
		enricher_finish(en);
	if (!t || t->proxied || !t->place.has_address || !address_is_loopback(&t->place.address))
		return false;
	if (e->action == ACTION_HTTP && event_has(e, FIELD_SERVICE_KIND))
		waiting_room_clear_port(&en->room, t->place.port, e);
	return e->action == ACTION_CONNECTION && event_has(e, FIELD_INTERNAL_ACCESS) &&
	       !event_has(e, FIELD_NETWORK_PROTOCOL) && !event_has(e, FIELD_FIRST_REQUEST) &&
	       waiting_room_admit(&en->room, e, t->place.port);
}

/* False if the event is held back. */
static bool enrich(struct enricher *en, struct event *e)
{
	bool is_agent = agents_identify(&en->members, en->knowledge, e);
	bool outbound = !event_has(e, FIELD_INITIATED) || event_number(e, FIELD_INITIATED);
	bool has_target = false;
	struct target t;

	if (e->action == ACTION_DNS && outbound) {
		metadata_judge_lookup(en->knowledge, e);
		services_note_answer(&en->services, en->knowledge, e);
	} else if ((e->action == ACTION_CONNECTION || e->action == ACTION_HTTP) && outbound) {
		has_target = target_find(&t, en->knowledge, e);
	}
	if (has_target)
		judge_target(en, &t, e, is_agent);
	if (!is_agent || !outbound)
		return true;
	encoded_find(e, &en->scratch);
	leaks_search(en->leaks, has_target ? &t : NULL, e);
	if (has_target && e->action == ACTION_HTTP && e->stage == STAGE_REQUEST)
		leaks_watch(en->leaks, &t, e);
	return !wait_for_request(en, has_target ? &t : NULL, e);
}

/* A request that comes again with its response has kept its fields. */
static void take_event(void *context, struct event *e)
{
	struct enricher *en = context;

	sysmon_join_event(&en->sysmon, e);
	proxy_join_event(&en->proxy, en->knowledge, e);
	if (e->action == ACTION_HTTP && e->stage == STAGE_RESPONSE)
		metadata_note_response(e);
	else if (!enrich(en, e))
		return;
	en->sink.emit(en->sink.context, e);
}

struct event_sink enricher_sink(struct enricher *en)
{
	return (struct event_sink){ take_event, en };
}

static void recall_event(void *context, struct event *e)
{
	struct enricher *en = context;

	if (e->action != ACTION_PROCESS)
		return;
	sysmon_join_event(&en->sysmon, e);
	enricher_identify(en, e);
}

struct event_sink enricher_recall_sink(struct enricher *en)
{
	return (struct event_sink){ recall_event, en };
}

bool enricher_holds_events(const struct enricher *en)
{
	return en->room.count > 0;
}
