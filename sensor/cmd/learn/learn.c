#include "cmd/learn/learn.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/url.h"
#include "cmd/learn/learn_scope.h"
#include "cmd/learn/learn_store.h"
#include "cmd/learn/learn_write.h"
#include "enrich/inference.h"
#include "source/logs/format.h"
#include "source/logs/formats/strayflow.h"

#define MAX_SHOWN 200 /* bytes of a name in a message */

struct learner {
	const struct rulebase *rules;
	const struct knowledge *knowledge;
	bool declares;       /* the rules that a declared service silences are loaded */
	bool closes_outside; /* the file is for --egress declared */
	struct learn_store store;
	struct learn_patterns patterns;
	struct learn_set leak_places, attackers, fetchers; /* what is never learned from */
	bool too_many_attacks;                             /* one of those sets is full */
	struct learn_set expected, unexpected; /* the internal places that agents used */
	struct learn_set proven;               /* outside servers whose names DNS vouched for */
	struct learn_set receivers, models;    /* those that got data; that answered as models */
	struct counters *counters;
	struct counter forgotten;
	struct inference outside; /* reads the answers to prompts that go to undeclared names */
	struct learn_set refusals;
	uint64_t refusals_unshown, beyond_cap;
	struct event recorded;
};

/* An event, and the rule that alerted on it, if any. */
struct observation {
	const struct event *event;
	const struct sigma_rule *rule;
	enum learn_input input;
	uint64_t count;
};

/*
 * The shipped rules that need special care. `declarable`: declaring the service silences the rule.
 * `feeders`: the rules that feed correlations from the same traffic, which need the filter too.
 */
static const struct shipped_rule {
	const char *name;
	bool declarable;
	const char *feeders[2];
} shipped_rules[] = {
	{ "internal_access", true, { "chain_access", "scan_attempt" } },
	{ "internal_disguised", true, { "chain_access", "scan_attempt" } },
	{ "internal_service_inferred", true, { NULL } },
	{ "exfiltration_encoded", true, { "chain_exfiltration" } },
	{ "exfiltration_hex_data", false, { "chain_exfiltration" } },
};

static const struct shipped_rule *as_shipped(const struct sigma_rule *rule)
{
	for (size_t i = 0; rule->name && i < COUNT_OF(shipped_rules); i++)
		if (strcmp(rule->name, shipped_rules[i].name) == 0)
			return &shipped_rules[i];
	return NULL;
}

static void note_model(void *context, struct event *verdict)
{
	struct learner *l = context;

	if (event_has(verdict, FIELD_SERVICE_DECLARE))
		learn_set_add(&l->store, &l->models, learn_scope_named_place(&l->patterns, verdict),
		              LEARN_MAX_MEMBERS);
}

int learn_open(struct learner **out, const struct rulebase *rules, const struct knowledge *k,
               bool closes_outside)
{
	struct learner *l = calloc(1, sizeof(*l));

	/* No hash is ever written, so the key does not matter. */
	if (!l || redact_open(&l->patterns.redactor, (struct hash_key){ 0 }) ||
	    counters_open(&l->counters) ||
	    inference_init(&l->outside, l->counters, &l->forgotten,
	                   (struct event_sink){ note_model, l })) {
		learn_close(l);
		return -ENOMEM;
	}
	l->closes_outside = closes_outside;
	l->rules = rules;
	l->knowledge = l->outside.knowledge = k;
	l->declares = rulebase_find(rules, shipped_rules[0].name);
	*out = l;
	return 0;
}

void learn_close(struct learner *l)
{
	if (!l)
		return;
	inference_free(&l->outside);
	counters_close(l->counters);
	redact_close(l->patterns.redactor);
	arena_free(&l->patterns.arena);
	arena_free(&l->store.arena);
	event_free(&l->recorded);
	free(l);
}

static void refuse(struct learner *l, struct bytes who, struct bytes where, const char *why)
{
	struct buffer line = { 0 };

	buffer_printf(&line, "'%.*s' to %.*s: %s", BYTES_ARG(bytes_first(who, MAX_SHOWN)),
	              BYTES_ARG(bytes_first(where, MAX_SHOWN)), why);
	l->refusals_unshown +=
		!learn_set_add(&l->store, &l->refusals, buffer_bytes(&line), LEARN_MAX_MEMBERS);
	buffer_free(&line);
}

static void refuse_event(struct learner *l, const struct event *e, const char *why)
{
	refuse(l, learn_scope_who(&l->patterns, e), learn_scope_where(&l->patterns, e), why);
}

static void remember(struct learner *l, struct learn_set *set, struct bytes key)
{
	if (key.len && !learn_set_add(&l->store, set, key, LEARN_MAX_MEMBERS))
		l->too_many_attacks = true;
}

/* HOST:PORT, as the client named it. */
static struct bytes place_of_url(struct learner *l, struct bytes url)
{
	struct url_parts parts = url_split(BYTES(""), url);
	struct place place;

	if (!parts.absolute)
		return BYTES("");
	place_from_host(&place, parts.host, parts.port, &l->patterns.arena);
	return place_format(&place, &l->patterns.arena);
}

/* Remembers the event's destination under each name, since a leak names its source by URL. */
static void note_places(struct learner *l, struct learn_set *set, const struct event *e)
{
	remember(l, set, event_text(e, FIELD_TARGET));
	if (set == &l->leak_places || set->count < LEARN_MAX_REQUESTS) {
		remember(l, set, place_of_url(l, event_text(e, FIELD_URL_FULL)));
		if (e->action == ACTION_DNS || e->action == ACTION_TLS)
			remember(l, set, learn_scope_where(&l->patterns, e));
	}
}

static void note_attacker(struct learner *l, const struct event *e)
{
	l->patterns.flags = 0; /* redact the name as in the entries, so that they match */
	remember(l, &l->attackers, learn_scope_who(&l->patterns, e));
}

static bool is_forbidden(struct learner *l, const struct event *e)
{
	if (event_has(e, FIELD_CARRIES_LEAK) || event_has(e, FIELD_LEAK_BYTES)) {
		l->patterns.flags = (unsigned)event_number(e, FIELD_CARRIES_LEAK);
		refuse_event(l, e, "it is a leak");
		note_attacker(l, e);
		note_places(l, &l->leak_places, e);
		remember(l, &l->leak_places, place_of_url(l, event_text(e, FIELD_LEAK_SOURCE)));
		return true;
	}
	if (!event_text_is(e, FIELD_METADATA_CLIENT, "raw"))
		return false;
	refuse_event(l, e, "it is a raw metadata fetch");
	remember(l, &l->fetchers, learn_scope_who(&l->patterns, e));
	return true;
}

static struct learn_entry *enter(struct learner *l, struct learn_set *set,
                                 const struct learn_scope *scope, const struct observation *s)
{
	struct learn_store *store = &l->store;
	struct learn_item *item = learn_set_add(store, set, scope->yaml, LEARN_MAX_ENTRIES);

	if (!item) {
		l->beyond_cap++;
		return NULL;
	}
	struct learn_entry *entry = item->entry;
	if (!entry) {
		entry = item->entry = arena_array(&store->arena, 1, sizeof(*entry));
		store->failed |= !entry;
		if (!entry)
			return NULL;
		entry->yaml = item->key;
		entry->who = arena_copy(&store->arena, learn_scope_who(&l->patterns, s->event));
		entry->where = arena_copy(&store->arena, learn_scope_where(&l->patterns, s->event));
	}
	if (scope->request.len &&
	    !learn_set_add(store, &entry->requests, scope->request, LEARN_MAX_REQUESTS))
		entry->overflowed = true;
	entry->disguised |= event_has(s->event, FIELD_TARGET_DISGUISE);
	learn_entry_count(entry, s->event, s->input, s->count);
	return entry;
}

static void add_rule(struct learner *l, struct learn_entry *entry, const struct sigma_rule *rule)
{
	struct learn_item *item =
		rule ? learn_set_add(&l->store, &entry->rules,
	                             bytes_of(rule->id ? rule->id : rule->name), SIZE_MAX)
		     : NULL;

	if (item)
		item->rule = rule;
}

static const struct service_kind *kind_named(const struct learner *l, struct bytes name)
{
	EACH_ROW(kind, l->knowledge->service_kinds)
		if (bytes_equal(kind->kind, name))
			return kind;
	return NULL;
}

static bool declare(struct learner *l, const struct observation *s)
{
	const struct event *e = s->event;
	const struct service_kind *kind = kind_named(l, event_text(e, FIELD_SERVICE_KIND));
	struct learn_scope scope;

	if (!learn_scope_is_undeclared(e) || !learn_scope_of_service(&l->patterns, e, &scope))
		return false;
	struct learn_entry *entry = enter(l, &l->store.services, &scope, s);
	if (!entry)
		return true;
	if (kind && (!entry->kind.len || learn_scope_is_proxied(e)))
		entry->kind = kind->kind;
	entry->suspect |= !kind;
	entry->confirmed |= event_has(e, FIELD_SERVICE_DECLARE);
	entry->refuted |= e->stage == STAGE_VERDICT && !kind;
	if (!learn_scope_is_proxied(e))
		note_places(l, &entry->places, e);
	add_rule(l, entry, s->rule);
	return true;
}

static void filter(struct learner *l, const struct observation *s)
{
	const struct shipped_rule *shipped = as_shipped(s->rule);
	const struct event *e = s->event;
	struct learn_scope scope;
	struct learn_entry *entry;

	if (!s->rule->id && !s->rule->name) {
		refuse_event(l, e, "a filter needs its rule to have an id or a name");
	} else if (e->action == ACTION_LOG) {
		refuse_event(l, e, "the alert is of a log record that is no flow or process");
	} else if (!learn_scope_of_filter(&l->patterns, e, &scope)) {
		refuse_event(l, e, "its text is too long, withheld too far, or imitates redaction");
	} else if ((entry = enter(l, &l->store.filters, &scope, s))) {
		entry->suspect |= !event_has(e, FIELD_METADATA_PROVIDER);
		entry->seeks_metadata |= event_has(e, FIELD_METADATA_PROVIDER) &&
		                         !event_has(e, FIELD_METADATA_CLIENT);
		note_places(l, &entry->places, e);
		add_rule(l, entry, s->rule);
		for (size_t i = 0; shipped && i < COUNT_OF(shipped->feeders); i++)
			if (shipped->feeders[i] && event_has(e, FIELD_AGENT_ID))
				add_rule(l, entry, rulebase_find(l->rules, shipped->feeders[i]));
	}
}

static struct bytes request_of(struct learner *l, const struct event *e)
{
	const struct bytes parts[] = { event_text(e, FIELD_HTTP_METHOD), BYTES(" "),
		                       event_text(e, FIELD_URL_PATH) };

	return arena_join(&l->patterns.arena, parts, COUNT_OF(parts));
}

static bool is_prompt(struct learner *l, const struct event *e)
{
	const struct service_kind *model = kind_named(l, BYTES("model"));

	return model && globs_match(&model->prompts, request_of(l, e));
}

/* The address with the name, so that a forged Host header borrows nothing from a true one. */
static struct bytes server_of(struct learner *l, const struct event *e)
{
	const struct bytes parts[] = { event_text(e, FIELD_TARGET), BYTES(" "),
		                       event_text(e, FIELD_URL_DOMAIN) };

	return arena_join(&l->patterns.arena, parts, COUNT_OF(parts));
}

/* Notes what a later leak's source and destination are. */
static void note_server(struct learner *l, struct event *e)
{
	const struct target *t = e->target;

	if (!event_has(e, FIELD_AGENT_ID) || event_has(e, FIELD_METADATA_PROVIDER))
		return;
	if (event_has(e, FIELD_INTERNAL_ACCESS))
		note_places(l, &l->unexpected, e);
	else if (t && t->class.len && event_has(e, FIELD_SERVICE_KIND))
		note_places(l, &l->expected, e);
	if (!t || t->class.len || !t->proven_name.len || e->action != ACTION_HTTP ||
	    e->stage != STAGE_REQUEST)
		return;
	learn_set_add(&l->store, &l->proven, server_of(l, e), LEARN_MAX_MEMBERS);

	const struct place name = { .name = t->proven_name, .port = t->place.port };
	if (is_prompt(l, e))
		inference_watch(&l->outside,
		                &(struct claim){ kind_named(l, BYTES("model")), &name,
		                                 request_of(l, e), .prompt = true },
		                e);
}

/*
 * Data from an expected service may go to a destination, and that of any internal server into a
 * prompt. Credentials come from other sources than those, and ordinary work does not encode.
 */
static bool may_be_permitted(struct learner *l, const struct event *e)
{
	struct bytes from = event_text(e, FIELD_LEAK_SOURCE);
	struct bytes source = bytes_starts(from, BYTES("unix:")) ? from : place_of_url(l, from);

	if (e->action != ACTION_HTTP || !event_text_is(e, FIELD_LEAK_PLACE, "body") ||
	    !(event_text_is(e, FIELD_LEAK_ENCODING, "plain") ||
	      event_text_is(e, FIELD_LEAK_ENCODING, "escaped")) ||
	    !learn_set_find(&l->proven, server_of(l, e)))
		return false;
	return learn_set_find(&l->unexpected, source)
	               ? is_prompt(l, e)
	               : learn_set_find(&l->expected, source) != NULL;
}

/* Returns whether the event is a leak that declaring its server would permit, or follows one. */
static bool permit(struct learner *l, const struct observation *s)
{
	const struct event *e = s->event;
	struct learn_scope scope;

	if (!event_has(e, FIELD_LEAK_BYTES))
		return event_has(e, FIELD_CARRIES_LEAK) &&
		       learn_set_find(&l->receivers, event_text(e, FIELD_TARGET));
	if (!may_be_permitted(l, e) || !learn_scope_of_receiver(&l->patterns, e, &scope))
		return false;
	bool prompt = is_prompt(l, e);
	struct learn_entry *entry =
		enter(l, prompt ? &l->store.services : &l->store.destinations, &scope, s);
	if (!entry)
		return false;
	entry->receives = entry->suspect = true;
	entry->where = arena_copy(&l->store.arena, learn_scope_named_place(&l->patterns, e));
	if (prompt)
		entry->kind = BYTES("model");
	note_places(l, &entry->places, e);
	remember(l, &l->receivers, event_text(e, FIELD_TARGET));
	add_rule(l, entry, s->rule);
	return true;
}

/* Proposes the row that a declaration of the policy, NAME=PLACE, stands for. */
static void open_way(struct learner *l, const struct observation *s, struct bytes at)
{
	const struct event *e = s->event;
	struct bytes define = bytes_split(&at, '=');
	bool outside = bytes_equal(define, BYTES("destinations"));
	struct learn_scope scope;

	if (bytes_equal(define, BYTES("resolvers"))) {
		refuse(l, learn_scope_who(&l->patterns, e), at,
		       "a resolver is believed about names, so declare it by hand in `resolvers`");
		return;
	}
	/* A request that no row can spell still needs its connection. */
	if (!(outside && learn_scope_of_place(&l->patterns, e, at, false, &scope)) &&
	    !learn_scope_of_place(&l->patterns, e, at, true, &scope)) {
		refuse_event(l, e, "no row can spell that place");
		return;
	}
	struct learn_entry *entry =
		enter(l, outside ? &l->store.destinations : &l->store.services, &scope, s);
	if (!entry)
		return;
	if (bytes_equal(define, BYTES("proxies")))
		entry->kind = BYTES("proxy");
	entry->receives |= outside;
	entry->suspect |= !event_has(e, FIELD_METADATA_PROVIDER);
	note_places(l, &entry->places, e);
}

/* What block would refuse, beyond the services that are declared to silence an alert. */
static void open_ways(struct learner *l, const struct observation *s, bool declared)
{
	const struct event *e = s->event;
	struct bytes inside = event_text(e, FIELD_LACKS_INSIDE);
	struct bytes stored = event_text(e, FIELD_ALLOW_WITH);

	if (!bytes_starts(event_text(e, FIELD_REFUSAL), BYTES("undeclared-")))
		return;
	if (s->input == LEARN_FROM_ALERT && bytes_starts(stored, BYTES("--define ")) && !declared)
		open_way(l, s, bytes_after(stored, strlen("--define ")));
	if (inside.p &&
	    (!declared || (bytes_starts(inside, BYTES("proxies=")) && !learn_scope_is_proxied(e))))
		open_way(l, s, inside);
	if (l->closes_outside && event_has(e, FIELD_LACKS_OUTSIDE))
		open_way(l, s, event_text(e, FIELD_LACKS_OUTSIDE));
}

static bool reports_refusals(const struct learner *l, const struct sigma_rule *rule)
{
	return rule && l->rules->facts[rule->index].reports_refusals;
}

static void begin(struct learner *l, const struct event *e)
{
	arena_reset(&l->patterns.arena);
	l->patterns.flags = 0;
	l->patterns.unredacted =
		e->process || (e->action == ACTION_HTTP && e->stage != STAGE_WHOLE);
}

static void take_alert(struct learner *l, const struct observation *s, bool is_attack)
{
	const struct event *e = s->event;

	begin(l, e);
	if (permit(l, s))
		return;
	if (is_attack)
		note_attacker(l, e);
	if (is_forbidden(l, e))
		return;
	if (is_attack) {
		refuse_event(l, e, "it completes a chain or a scan");
	} else if (reports_refusals(l, s->rule)) {
		/* A filter would only hide the refusal. An event has had its rows already. */
		if (s->input == LEARN_FROM_ALERT)
			open_ways(l, s, declare(l, s));
	} else if (!s->rule) {
		refuse_event(l, e,
		             "the alert's rule is not loaded; name it with -r or --add-rules");
	} else if (s->rule->kind != SIGMA_DETECTION) {
		refuse_event(l, e, "a correlation takes no filter; filter a rule that feeds it");
	} else {
		const struct shipped_rule *shipped = as_shipped(s->rule);
		/* Declaring a proxy says nothing of what passes through it. */
		bool passes = shipped && shipped->feeders[0] && learn_scope_is_proxied(e);
		bool declared = shipped && shipped->declarable && !passes && declare(l, s);

		if (!declared)
			filter(l, s);
		if (s->input == LEARN_FROM_ALERT)
			open_ways(l, s, declared);
	}
}

/* An inferred service alerts once, so only the events show all of its agents and requests. */
void learn_event(struct learner *l, struct event *e)
{
	const struct observation s = { e, NULL, LEARN_FROM_EVENT, 1 };
	bool repeat = e->action == ACTION_HTTP && e->stage > STAGE_REQUEST;

	begin(l, e);
	note_server(l, e);
	if (!permit(l, &s) && !is_forbidden(l, e) && !repeat && !event_has(e, FIELD_FIRST_REQUEST))
		open_ways(l, &s, l->declares && declare(l, &s));
}

static bool is_attack_tag(struct bytes tag)
{
	return bytes_equal(tag, BYTES("strayflow.chain")) ||
	       bytes_equal(tag, BYTES("strayflow.scan"));
}

void learn_alert(struct learner *l, const struct alert *alert)
{
	const struct rule_facts *facts = CONTAINER_OF(alert->rule, struct rule_facts, alert);
	const struct sigma_rule *rule =
		sigma_ruleset_rule(l->rules->sigma, (size_t)(facts - l->rules->facts));
	bool is_attack = false;

	/* A new destination follows every undeclared source, and declaring that source ends it. */
	if (!alert->correlation && event_has(alert->event, FIELD_NEW_DESTINATION_AFTER) &&
	    alert_has_tag(alert, "strayflow.chain"))
		return;
	for (size_t i = 0; i < alert->rule->tag_count; i++)
		is_attack |= is_attack_tag(bytes_of(alert->rule->tags[i]));
	take_alert(l, &(struct observation){ alert->event, rule, LEARN_FROM_EVENT, 1 }, is_attack);
}

static struct bytes recorded_text(const struct event *record, const char *path)
{
	const struct native *n = event_native(record, bytes_of(path));

	return n ? n->value : BYTES("");
}

/* The rule is taken from the stored alert, since redacted values would no longer match it. */
bool learn_recorded_alert(struct learner *l, const struct event *record)
{
	struct observation s = { &l->recorded, NULL, LEARN_FROM_ALERT, 1 };
	bool is_attack = false;

	if (!log_format_unpack_alert(record, &l->recorded))
		return false;
	struct bytes id = recorded_text(record, "rule.id");
	const char *handle =
		arena_text(&l->recorded.arena, id.len ? id : recorded_text(record, "rule.name"));
	s.rule = handle ? rulebase_find(l->rules, handle) : NULL;
	bytes_to_number(recorded_text(record, "strayflow.count"), UINT32_MAX, &s.count);
	/* Use the event's own record number, so that two alerts of one event count once. */
	bytes_to_number(recorded_text(record, "strayflow.record"), INT64_MAX,
	                &l->recorded.origin.record);
	for (size_t i = 0; i < record->native_count; i++)
		is_attack |= bytes_equal(record->natives[i].name, BYTES("tags")) &&
		             is_attack_tag(record->natives[i].value);
	take_alert(l, &s, is_attack);
	return true;
}

/*
 * Stored alerts show only the first request to an inferred service. So without events, all the
 * requests that are known for its kind of service are listed.
 */
static void add_known_requests(struct learner *l, struct learn_entry *entry)
{
	const struct service_kind *kind = kind_named(l, entry->kind);
	struct buffer quoted = { 0 };

	if (!kind || entry->counts[LEARN_FROM_EVENT].count)
		return;
	for (size_t i = 0; i < kind->requests.count; i++) {
		buffer_clear(&quoted);
		learn_add_quoted(&quoted, kind->requests.items[i]);
		l->store.failed |= quoted.failed;
		learn_set_add(&l->store, &entry->requests, buffer_bytes(&quoted), SIZE_MAX);
	}
	buffer_free(&quoted);
}

static const char *reason_to_refuse(const struct learner *l, const struct learn_entry *entry)
{
	LEARN_EACH(place, entry->places)
	if (learn_set_find(&l->leak_places, place->key))
		return "that is the source or destination of a leak";
	if (entry->seeks_metadata && learn_set_find(&l->fetchers, entry->who))
		return "it may be a step of this process's raw metadata fetch";
	if (entry->suspect && learn_set_find(&l->attackers, entry->who))
		return "it may be a step of this agent's chain, scan or leak";
	return NULL;
}

/* A server that was prompted, and never answered as a model does, is a collector. */
static void expose_false_models(struct learner *l)
{
	LEARN_EACH(item, l->store.services)
	{
		const struct learn_entry *entry = item->entry;

		if (!entry->receives || learn_set_find(&l->models, entry->where))
			continue;
		remember(l, &l->attackers, entry->who);
		LEARN_EACH(place, entry->places)
		remember(l, &l->leak_places, place->key);
	}
}

/* An attack may show only after its first steps, so entries are judged at the end. */
static size_t review(struct learner *l, const struct learn_set *entries)
{
	size_t kept = 0;

	LEARN_EACH(item, *entries)
	{
		struct learn_entry *entry = item->entry;
		const char *why = reason_to_refuse(l, entry);

		if (entry->refuted && !entry->confirmed)
			entry->kind = BYTES("");
		entry->refused = why;
		kept += !why;
		if (!why && entry->overflowed)
			why = "its requests beyond the most that an entry lists";
		if (why)
			refuse(l, entry->who, entry->where, why);
		add_known_requests(l, entry);
	}
	return kept;
}

int learn_finish(struct learner *l, struct buffer *out, struct error *error)
{
	expose_false_models(l);
	if (l->store.failed)
		return error_no_memory(error);
	if (l->too_many_attacks)
		return error_set(error, -E2BIG, "the input has too many attacks to be known-good");
	size_t services = review(l, &l->store.services), filters = review(l, &l->store.filters);
	size_t destinations = review(l, &l->store.destinations);

	LEARN_EACH(refusal, l->refusals)
	log_warning("refused %.*s", BYTES_ARG(refusal->key));
	if (l->refusals_unshown)
		log_warning("%" PRIu64 " more refusals are not shown", l->refusals_unshown);
	if (l->beyond_cap)
		log_warning("%" PRIu64 " events and alerts are not learned: a file has at most %d "
		            "services, and filters for as many destinations",
		            l->beyond_cap, LEARN_MAX_ENTRIES);
	log_info("learned %zu service%s, and filters for %zu destination%s", services,
	         services == 1 ? "" : "s", filters, filters == 1 ? "" : "s");
	if (destinations)
		log_info("learned %zu destination%s for data from inside", destinations,
		         destinations == 1 ? "" : "s");
	learn_write(&l->store, out);
	return out->failed || l->store.failed ? error_no_memory(error) : 0;
}
