#include "taint/leaks.h"

#include <errno.h>

#include "base/url.h"
#include "enrich/target.h"
#include "taint/answers.h"
#include "taint/pieces.h"
#include "taint/secrets.h"
#include "taint/watch.h"

#define MAX_NOTES 65536
#define MAX_COLLECTORS 1024
#define CLEAN_SLOTS 512

static const struct counter_def counter_defs[] = {
	[LEAKS_FOUND] = { "leaks", COUNTER_TOTAL, "sends that carried stolen data" },
	[LEAKS_UNWATCHED] = { "leak_bodies_unwatched", COUNTER_LOSS,
	                      "bodies and connections not followed because too many were under "
	                      "way" },
	[LEAKS_UNREADABLE] = { "leak_bodies_unreadable", COUNTER_LOSS,
	                       "internal answers whose compression is corrupt" },
	[LEAKS_CUT] = { "leak_bodies_cut", COUNTER_LOSS,
	                "internal answers followed only as far as the limit on their expansion" },
	[LEAKS_UNSEARCHED] = { "leak_sends_unsearched", COUNTER_TOTAL,
	                       "sends reported as not searched in full" },
	[LEAKS_PLACES_EVICTED] = { "leak_destinations_evicted", COUNTER_TOTAL,
	                           "agents' destinations and parameters forgotten at a cap" },
};

struct leaks {
	struct leak_state state;
	struct table piece_slots;
	struct lru collectors;
	uint64_t clean[CLEAN_SLOTS]; /* texts in which one version of a holding had no match */
	bool unproved; /* nothing reads the proof, so only sources are read, for redaction */
};

/* An event while its own text is searched. */
struct head {
	struct leaks *leaks;
	struct event *event;
	struct bytes agent;
	struct holding holding;
	struct send send;
	bool is_send; /* otherwise its text is only searched to withhold it */
	const char *unsearched;
};

static int open_stage(void **out, struct counters *counters, struct event_sink next)
{
	struct leaks *l = *out = calloc(1, sizeof(*l));
	int err;

	if (!l)
		return -ENOMEM;
	struct leak_state *s = &l->state;
	TAILQ_INIT(&s->reporting);
	s->next = next;
	if (!(s->counters = counters_register(counters, counter_defs, COUNT_OF(counter_defs))))
		return -ENOMEM;
	struct counter *evicted = &s->counters[LEAKS_PLACES_EVICTED];
	if ((err = taint_open(&s->taint, counters)) || (err = pieces_init(&l->piece_slots)) ||
	    (err = lru_init(&s->notes, MAX_NOTES, evicted)))
		return err;
	return lru_init(&l->collectors, MAX_COLLECTORS, evicted);
}

static void configure(void *stage, const struct stage_settings *settings)
{
	struct leaks *l = stage;

	l->state.knowledge = settings->knowledge;
	l->unproved = settings->leaks_unread;
	prints_clear(&l->state.taint->boilerplate);
	EACH_ROW(row, settings->knowledge->boilerplate)
		taint_add_boilerplate(l->state.taint, row->text);
}

static void close_stage(void *stage)
{
	struct leaks *l = stage;

	watch_drop_reports(&l->state);
	pieces_free(&l->piece_slots);
	taint_close(l->state.taint);
	lru_free(&l->state.notes);
	lru_free(&l->collectors);
	event_free(&l->state.event);
	free(l);
}

static void withhold(struct event *e, unsigned parts)
{
	event_set_number(e, FIELD_CARRIES_LEAK, event_number(e, FIELD_CARRIES_LEAK) | parts);
}

/* Redaction never misses a long run of hex, and leaves a short URL around it readable. */
static bool is_mostly_hex(struct bytes text)
{
	size_t run = 0, longest = 0;

	for (size_t i = 0; i < text.len; i++) {
		run = ascii_hex_value(text.p[i]) < 0 ? 0 : run + 1;
		longest = run > longest ? run : longest;
	}
	return longest >= 32 && text.len - longest < 24;
}

static struct position position_in(enum send_part part, struct bytes text)
{
	struct position at = { .part = part };
	struct bytes name, value;

	if (part == PART_HEADER) {
		name = bytes_split(&text, ':');
		at.authenticates = spans_names_secret(name);
		at.basic = bytes_starts_nocase(bytes_trim(text), BYTES("basic "));
		at.for_proxy = bytes_starts_nocase(name, BYTES("proxy-"));
	} else if (part == PART_URL) {
		bytes_split(&text, '?');
		while (url_next_parameter(&text, &name, &value))
			at.authenticates |= spans_names_secret(name);
	}
	return at;
}

/* Headers, names and command lines come again with each request, and are searched once. */
static void search_text(struct head *h, struct bytes text, enum send_part part, unsigned withheld)
{
	struct leaks *l = h->leaks;
	struct scan scan = { .agent = h->agent };
	struct send *s = &h->send;

	if (!text.len)
		return;
	part = h->is_send ? part : PART_RECORD;
	uint64_t hash = table_hash(&l->piece_slots, text), *clean = &l->clean[hash % CLEAN_SLOTS];
	bool repeated = *clean == hash + h->holding.version;
	if (repeated && (part == PART_HEADER || part == PART_RECORD))
		return;
	s->at = position_in(part, text);
	s->withhold = s->beyond_hex = false;
	if (!repeated && !taint_scan(l->state.taint, &scan, text, true, &s->listener) &&
	    !scan.unsearched)
		*clean = hash + h->holding.version;
	pieces_search(&l->piece_slots, s, h->agent, text);
	if (scan.unsearched && part != PART_RECORD)
		h->unsearched = scan.unsearched;
	if (scan.unsearched || (s->withhold && (s->beyond_hex || !is_mostly_hex(text))))
		withhold(h->event, withheld);
}

static void search_head(struct head *h)
{
	static const struct {
		enum field field;
		enum send_part part;
		unsigned withheld;
	} fields[] = {
		{ FIELD_URL_DOMAIN, PART_NAME, LEAK_IN_NAME },
		{ FIELD_DNS_NAME, PART_NAME, LEAK_IN_NAME },
		{ FIELD_TLS_SERVER_NAME, PART_NAME, LEAK_IN_NAME },
		{ FIELD_URL_ORIGINAL, PART_URL, LEAK_IN_PATH },
		{ FIELD_HTTP_METHOD, PART_URL, LEAK_IN_HEADER },
		{ FIELD_DESTINATION_DOMAIN, PART_RECORD, LEAK_IN_NAME },
		{ FIELD_FIRST_REQUEST, PART_RECORD, LEAK_IN_PATH | LEAK_IN_NAME },
		{ FIELD_SOCKET_PATH, PART_RECORD, LEAK_IN_HEADER },
		{ FIELD_PROCESS_COMMAND_LINE, PART_RECORD, LEAK_IN_COMMAND },
		{ FIELD_PARENT_COMMAND_LINE, PART_RECORD, LEAK_IN_COMMAND },
		{ FIELD_AGENT_COMMAND_LINE, PART_RECORD, LEAK_IN_COMMAND },
	};
	static const enum field lists[] = { FIELD_HTTP_HEADERS, FIELD_TLS_ALPN };

	for (size_t i = 0; i < COUNT_OF(fields); i++)
		search_text(h, event_text(h->event, fields[i].field), fields[i].part,
		            fields[i].withheld);
	/* Inside a tunnel, only the target repeats the name that the proxy was given. */
	if (h->event->target && h->event->target->tunnelled)
		search_text(h, h->event->target->place.name, PART_RECORD, LEAK_IN_NAME);
	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		struct text_list list = event_list(h->event, lists[i]);

		for (size_t at = 0; at < list.count; at++)
			search_text(h, list.items[at], PART_HEADER, LEAK_IN_HEADER);
	}
}

/* What follows a leak to the same destination may be its last piece, too short to be found. */
static void mind_collector(struct leaks *l, struct event *e)
{
	struct bytes target = bytes_first(event_text(e, FIELD_TARGET), ORIGIN_MAX_TEXT);

	if (!target.len)
		return;
	if (event_has(e, FIELD_LEAK_BYTES))
		lru_put(&l->collectors, target, 0);
	else if (lru_get(&l->collectors, target))
		withhold(e, LEAK_IN_PATH);
}

/* Whether the event is the one that shows data leaving for a place outside. */
static bool sends_outside(const struct event *e)
{
	const struct target *t = e->target;

	if (t->class.len || place_is_socket(&t->place) || event_has(e, FIELD_METADATA_PROVIDER) ||
	    (event_has(e, FIELD_SERVICE_KIND) && !event_text_is(e, FIELD_SERVICE_KIND, "proxy")))
		return false;
	if (e->action != ACTION_CONNECTION)
		return e->action == ACTION_HTTP;
	return !event_has(e, FIELD_FIRST_REQUEST) && e->stage != STAGE_INSIDE &&
	       (event_text_is(e, FIELD_NETWORK_TRANSPORT, "udp") ||
	        !event_has(e, FIELD_CONNECTION_STATE) ||
	        event_text_is(e, FIELD_CONNECTION_STATE, "established"));
}

/* Many sites share an address, so it stands for a destination only where no name is proven. */
static void note_destination(struct head *h)
{
	struct leak_state *s = &h->leaks->state;
	struct event *e = h->event;
	const struct target *t = e->target;
	struct bytes name = t->place.has_address ? t->proven_name : t->place.name;
	struct bytes address = bytes_make(&t->place.address, sizeof(t->place.address));
	bool new_address = t->place.has_address && leak_state_note(s, 'a', h->agent, address);
	bool is_new = name.len ? leak_state_note(s, 'n', h->agent, name) : new_address;

	/* A proven theft is the critical chain already. */
	if (is_new && h->holding.exposure && t->permission == MAY_GET_PUBLIC &&
	    h->send.finding.verdict != VERDICT_THEFT)
		event_set_text(e, FIELD_NEW_DESTINATION_AFTER,
		               arena_copy(&e->arena, h->holding.exposure->facts.url));
}

static bool is_outside_client(const struct leak_state *s, const struct send *send)
{
	return send->to.place.has_address && !target_class_of(s->knowledge, &send->to.place).len;
}

/* Where the bytes that the agent writes will pass, or NULL. */
static struct body_watcher **sent_by_agent(const struct head *h)
{
	struct event *e = h->event;

	if (!e->by_agent)
		return is_outside_client(&h->leaks->state, &h->send) ? &e->received : NULL;
	return e->action == ACTION_CONNECTION || e->has_body ? &e->sent : NULL;
}

static void watch_flow(struct head *h)
{
	struct leaks *l = h->leaks;
	struct event *e = h->event;
	struct body_watcher **sent = sent_by_agent(h);

	if (!l->unproved && (sent || send_awaits_answer(&h->send)) &&
	    !watch_open(&h->send, &l->piece_slots, e, sent)) {
		counter_add(&l->state.counters[LEAKS_UNWATCHED], 1);
		if (h->holding.any && !policy_allows_all(&h->send.to, h->holding.held))
			event_set_text(e, FIELD_LEAK_UNSEARCHED, BYTES("memory"));
	}
	if (e->by_agent && e->target)
		answers_watch(&l->state, e);
}

static bool takes_watchers(const struct event *e)
{
	return e->streams && (e->action == ACTION_CONNECTION ||
	                      (e->action == ACTION_HTTP && e->stage == STAGE_REQUEST));
}

static void judge_head(struct head *h)
{
	struct event *e = h->event;

	if (h->unsearched && policy_allows_all(&h->send.to, h->holding.held))
		h->unsearched = NULL;
	if (!h->unsearched && e->action == ACTION_HTTP)
		h->unsearched = send_lost_track(&h->send, h->agent, &h->holding);
	if (h->unsearched)
		event_set_text(e, FIELD_LEAK_UNSEARCHED, bytes_of(h->unsearched));
	if (h->send.finding.verdict)
		finding_describe(&h->send.finding, e);
	counter_add(&h->leaks->state.counters[LEAKS_FOUND],
	            h->send.finding.verdict > VERDICT_NEW_HOME);
	/* A link excuses its encoding, and never the tracked data that it holds. */
	if (!h->send.finding.verdict)
		links_excuse(&h->leaks->state.links, &h->leaks->state.notes.table, e);
	if (h->holding.exposure && !e->format && event_has(e, FIELD_ENCODED_AS))
		event_set_number(e, FIELD_ENCODED_COMPARED, true);
	if (e->target && sends_outside(e))
		note_destination(h);
}

static void take_event(struct leaks *l, struct event *e, struct bytes agent)
{
	struct head h = { l, e, agent, taint_holding(l->state.taint, agent),
		          .is_send = e->by_agent && e->stage != STAGE_RESPONSE };

	send_begin(&h.send, &l->state, e);
	if (h.holding.any)
		search_head(&h);
	if (h.is_send)
		judge_head(&h);
	if (h.holding.any)
		mind_collector(l, e);
	if (takes_watchers(e))
		watch_flow(&h);
	else if (h.is_send && e->target && e->action == ACTION_HTTP)
		answers_note_record(&l->state, e);
	counter_add(&l->state.counters[LEAKS_UNSEARCHED],
	            h.is_send && event_has(e, FIELD_LEAK_UNSEARCHED));
	send_end(&h.send);
}

static enum stage_verdict on_event(void *stage, struct event *e)
{
	struct leaks *l = stage;
	struct leak_state *s = &l->state;
	struct bytes agent = event_text(e, FIELD_AGENT_ID);

	if (e->action == ACTION_READ) {
		if (agent.len && !event_has(e, FIELD_READ_FROM))
			taint_note_loss(s->taint, agent, DATA_CREDENTIAL);
		else if (agent.len)
			secrets_add(s->taint, s->knowledge, agent,
			            &(struct origin_facts){ .url = event_text(e, FIELD_READ_FROM) },
			            e->payload);
		return EVENT_KEPT;
	}
	/* A request that comes again has kept the fields that it got here. */
	if (!agent.len || (e->action == ACTION_HTTP && e->stage > STAGE_REQUEST))
		return EVENT_GOES_ON;
	s->now = e->time > s->now ? e->time : s->now;
	take_event(l, e, agent);
	return EVENT_GOES_ON;
}

static void on_time(void *stage, int64_t now)
{
	struct leak_state *s = &((struct leaks *)stage)->state;

	s->now = now;
	taint_advance(s->taint, now);
	watch_report_due(s, false);
}

static bool holds(const void *stage)
{
	return !TAILQ_EMPTY(&((const struct leaks *)stage)->state.reporting);
}

static void flush(void *stage)
{
	watch_report_due(&((struct leaks *)stage)->state, true);
}

const struct stage_type leaks_stage = {
	open_stage,
	configure,
	close_stage,
	{ on_event, on_time, holds, flush, .hurry = flush },
};
