#include "taint/leaks.h"

#include <stdlib.h>

#include "base/lru.h"
#include "base/oom.h"
#include "base/timestamp.h"
#include "event/pack.h"
#include "taint/decompress.h"
#include "taint/fingerprint_store.h"

#define MAX_WATCHED_BYTES ((size_t)16 << 20)
#define MAX_UNZIPPING 16
#define MAX_BODY ((uint64_t)4 << 20) /* after decompression */
#define MAX_EXPANSION                                                                              \
	100 /* beyond FREE_BODY, so that a bomb costs little more than its packets                 \
	     */
#define FREE_BODY ((uint64_t)256 << 10)
#define COMMON_BYTES 2048 /* of an outside answer: where its boilerplate stands */
#define MAX_COLLECTORS 1024
#define REPORT_WITHIN SECOND

enum {
	FOUND,
	UNWATCHED,
	UNREADABLE,
	CUT,
	COLLECTORS_EVICTED
};

static const struct counter_def counter_defs[] = {
	[FOUND] = { "leaks", COUNTER_TOTAL, "requests and look-ups that carried stolen data" },
	[UNWATCHED] = { "leak_bodies_unwatched", COUNTER_LOSS,
	                "bodies not followed because too many were under way" },
	[UNREADABLE] = { "leak_bodies_unreadable", COUNTER_LOSS,
	                 "bodies whose compression is unknown or corrupt" },
	[CUT] = { "leak_bodies_cut", COUNTER_LOSS,
	          "bodies followed only as far as the limit on their size" },
	[COLLECTORS_EVICTED] = { "leak_destinations_evicted", COUNTER_TOTAL,
	                         "destinations of leaks forgotten at the cap" },
};

struct leaks {
	struct fingerprint_store *store;
	struct counter *counters;
	struct event_sink sink;
	struct lru collectors;
	struct watch *pending; /* have found a leak, and not yet reported it */
	size_t watched_bytes, unzipping;
	bool unproved; /* nothing reads the proof, so only sources are read, for redaction */
	int64_t now;
	struct event event;
};

enum watch_kind {
	WATCH_SENT,
	WATCH_SOURCE,
	WATCH_OUTSIDE
};

struct watch {
	struct body_watcher watcher;
	struct leaks *leaks;
	enum watch_kind kind;
	size_t size;
	struct bytes agent, url;
	int64_t time;
	struct decompress *unzip;
	uint64_t received, seen; /* before and after decompression */
	bool stopped;
	struct watch *next_pending;
	int64_t found_at; /* 0 unless it is pending */
	struct buffer request;
	union {
		struct search search;
		struct deposit deposit; /* of an outside answer, only its window */
	};
	uint8_t text[];
};

static int open_stage(void **out, struct counters *counters, struct event_sink next)
{
	struct leaks *l = *out = calloc(1, sizeof(*l));

	if (!l ||
	    !(l->counters = counters_register(counters, counter_defs, COUNT_OF(counter_defs))))
		return -ENOMEM;
	l->sink = next;
	int err = fingerprint_store_open(&l->store, counters);
	return err ? err
	           : lru_init(&l->collectors, MAX_COLLECTORS, &l->counters[COLLECTORS_EVICTED]);
}

static void configure(void *stage, const struct stage_settings *settings)
{
	struct leaks *l = stage;

	fingerprint_store_set_knowledge(l->store, settings->knowledge);
	l->unproved = settings->leaks_unread;
}

static void close_stage(void *stage)
{
	struct leaks *l = stage;

	fingerprint_store_close(l->store);
	lru_free(&l->collectors);
	event_free(&l->event);
	free(l);
}

/* Keeps the larger of this finding and the event's last. */
static void set_finding(struct event *e, const struct search *s, const char *place)
{
	const char *encoding;
	int64_t bytes = (int64_t)leak_scan_result(&s->scan, &encoding);

	if (bytes <= event_number(e, FIELD_LEAK_BYTES))
		return;
	event_set_text(e, FIELD_LEAK_SOURCE,
	               arena_copy(&e->arena, bytes_make(s->source, s->source_len)));
	event_set_text(e, FIELD_LEAK_ENCODING, bytes_of(encoding));
	event_set_text(e, FIELD_LEAK_PLACE, bytes_of(place));
	event_set_number(e, FIELD_LEAK_BYTES, bytes);
}

/* Stolen data is withheld from the output wherever it stands, and is a leak only in some places. */
struct searched_field {
	enum field field;
	unsigned part;
	const char *place; /* or NULL */
};

/* Redaction never misses plain hex, and leaves a short URL around it readable. */
static bool is_only_hex(const struct search *s, struct bytes text)
{
	size_t run = 0, longest = 0;

	for (size_t i = 0; i < LANE_COUNT; i++)
		if ((i == ALPHABET_HEX) != (s->scan.lanes[i].matched != 0))
			return false;
	for (size_t i = 0; i < text.len; i++) {
		run = ascii_hex_value(text.p[i]) < 0 ? 0 : run + 1;
		longest = run > longest ? run : longest;
	}
	return longest >= 2 * NGRAM_MIN_BYTES && text.len - longest < NGRAM_BYTES;
}

static void search_text(struct leaks *l, struct event *e, const struct target *t, struct bytes text,
                        const struct searched_field *where)
{
	const char *encoding;
	struct search s;

	if (text.len < NGRAM_MIN_BYTES ||
	    !fingerprint_store_search_text(l->store, event_text(e, FIELD_AGENT_ID),
	                                   t ? &t->place : NULL, text, &s))
		return;
	if (!is_only_hex(&s, text))
		event_set_number(e, FIELD_CARRIES_LEAK,
		                 event_number(e, FIELD_CARRIES_LEAK) | where->part);
	if (where->place && leak_scan_result(&s.scan, &encoding))
		set_finding(e, &s, where->place);
}

/* What follows a leak to the same destination may be its last piece, too short to be found. */
static void mind_collector(struct leaks *l, struct event *e)
{
	struct bytes target = event_text(e, FIELD_TARGET);

	if (!target.len)
		return;
	if (event_has(e, FIELD_LEAK_BYTES))
		lru_put(&l->collectors, bytes_first(target, FINGERPRINT_MAX_URL), 0);
	else if (lru_get(&l->collectors, bytes_first(target, FINGERPRINT_MAX_URL)))
		event_set_number(e, FIELD_CARRIES_LEAK,
		                 event_number(e, FIELD_CARRIES_LEAK) | LEAK_IN_PATH);
}

static void search_event(struct leaks *l, const struct target *t, struct event *e)
{
	static const struct searched_field header = { FIELD_HTTP_HEADERS, LEAK_IN_HEADER,
		                                      "header" };
	static const struct searched_field fields[] = {
		{ FIELD_URL_DOMAIN, LEAK_IN_NAME, "name" },
		{ FIELD_DNS_NAME, LEAK_IN_NAME, "name" },
		{ FIELD_TLS_SERVER_NAME, LEAK_IN_NAME, "name" },
		{ FIELD_URL_ORIGINAL, LEAK_IN_PATH, "url" },
		{ FIELD_DESTINATION_DOMAIN, LEAK_IN_NAME, NULL },
		{ FIELD_FIRST_REQUEST, LEAK_IN_PATH | LEAK_IN_NAME, NULL },
		{ FIELD_PROCESS_COMMAND_LINE, LEAK_IN_COMMAND, NULL },
		{ FIELD_PARENT_COMMAND_LINE, LEAK_IN_COMMAND, NULL },
	};
	struct text_list headers = event_list(e, FIELD_HTTP_HEADERS);

	if (!fingerprint_store_holds(l->store, event_text(e, FIELD_AGENT_ID)))
		return;
	for (size_t i = 0; i < COUNT_OF(fields); i++)
		search_text(l, e, t, event_text(e, fields[i].field), &fields[i]);
	for (size_t i = 0; i < headers.count; i++)
		search_text(l, e, t, headers.items[i], &header);
	mind_collector(l, e);
	if (event_has(e, FIELD_LEAK_BYTES) && e->stage != STAGE_RESPONSE)
		counter_add(&l->counters[FOUND], 1);
}

static void report(struct watch *w)
{
	struct leaks *l = w->leaks;
	struct watch **link = &l->pending;

	while (*link != w)
		link = &(*link)->next_pending;
	*link = w->next_pending;
	w->found_at = 0;
	w->stopped = true;
	if (event_unpack(&l->event, buffer_bytes(&w->request))) {
		counter_add(&l->counters[UNWATCHED], 1);
		return;
	}
	l->event.stage = STAGE_BODY;
	event_unset(&l->event, FIELD_LEAK_BYTES);
	set_finding(&l->event, &w->search, "body");
	counter_add(&l->counters[FOUND], 1);
	l->sink.emit(l->sink.context, &l->event);
}

/* Reports the leaks in bodies that are slow to end. */
static void on_time(void *stage, int64_t now)
{
	struct leaks *l = stage;

	l->now = now;
	for (struct watch *w = l->pending, *next; w; w = next) {
		next = w->next_pending;
		if (llabs(now - w->found_at) >= REPORT_WITHIN)
			report(w);
	}
}

static void take_sent(struct watch *w, struct bytes data)
{
	struct leaks *l = w->leaks;
	const char *encoding;

	fingerprint_store_search(l->store, w->agent, &w->search, data);
	if (w->found_at || !leak_scan_result(&w->search.scan, &encoding))
		return;
	w->found_at = (l->now > w->time ? l->now : w->time) | 1;
	w->next_pending = l->pending;
	l->pending = w;
}

static bool take_plain(void *context, struct bytes data)
{
	struct watch *w = context;
	uint64_t most = FREE_BODY + w->received * MAX_EXPANSION;
	uint64_t room = (w->kind == WATCH_OUTSIDE ? COMMON_BYTES
	                 : most < MAX_BODY        ? most
	                                          : MAX_BODY) -
	                w->seen;

	w->stopped = data.len > room;
	data = bytes_first(data, room);
	w->seen += data.len;
	if (w->kind == WATCH_SENT)
		take_sent(w, data);
	else if (w->kind == WATCH_SOURCE)
		fingerprint_store_deposit(w->leaks->store, w->agent, &w->deposit, data);
	else
		fingerprint_store_note_common(w->leaks->store, &w->deposit.gram, data);
	if (w->stopped && w->kind != WATCH_OUTSIDE)
		counter_add(&w->leaks->counters[CUT], 1);
	return !w->stopped;
}

static void give_up(struct watch *w, unsigned why)
{
	w->stopped = true;
	if (w->kind != WATCH_OUTSIDE)
		counter_add(&w->leaks->counters[why], 1);
}

static void watch_data(struct body_watcher *watcher, struct bytes piece)
{
	struct watch *w = CONTAINER_OF(watcher, struct watch, watcher);

	w->received += piece.len;
	if (!w->stopped && !decompress_feed(w->unzip, piece, take_plain, w) && !w->stopped)
		give_up(w, UNREADABLE);
}

/* Outside answers may take only half of the decompressors, which are large. */
static void start_unzipping(struct watch *w, struct bytes content_encoding)
{
	struct leaks *l = w->leaks;

	if (content_encoding.len &&
	    l->unzipping >= MAX_UNZIPPING / (w->kind == WATCH_OUTSIDE ? 2 : 1))
		give_up(w, UNWATCHED);
	else if (decompress_open(&w->unzip, content_encoding))
		give_up(w, UNREADABLE);
	l->unzipping += w->unzip != NULL;
}

static void watch_head(struct body_watcher *watcher, const struct response_head *head)
{
	struct watch *w = CONTAINER_OF(watcher, struct watch, watcher);

	if (!w->stopped)
		start_unzipping(w, head->content_encoding);
}

static void watch_close(struct body_watcher *watcher)
{
	struct watch *w = CONTAINER_OF(watcher, struct watch, watcher);
	struct leaks *l = w->leaks;

	if (w->found_at)
		report(w);
	if (w->kind == WATCH_SOURCE)
		fingerprint_store_end_deposit(l->store, w->agent, &w->deposit);
	l->unzipping -= w->unzip != NULL;
	l->watched_bytes -= w->size;
	decompress_close(w->unzip);
	buffer_free(&w->request);
	free(w);
}

static struct bytes keep_text(uint8_t **at, struct bytes text)
{
	struct bytes kept = bytes_make(*at, text.len);

	if (text.len)
		*at = mempcpy(*at, text.p, text.len);
	return kept;
}

/* Outside answers only help to tell boilerplate, so they may take only half of the memory. */
static struct watch *new_watch(struct leaks *l, enum watch_kind kind, const struct target *t,
                               const struct event *e)
{
	struct bytes agent = event_text(e, FIELD_AGENT_ID), url = event_text(e, FIELD_URL_FULL);
	struct place place = t->place;

	/* This URL may be shown as a source, and then is not withheld. */
	if (event_number(e, FIELD_CARRIES_LEAK) & (LEAK_IN_PATH | LEAK_IN_NAME))
		url = event_has(e, FIELD_DESTINATION_IP) && !t->proxied
		              ? event_text(e, FIELD_TARGET)
		              : BYTES("");
	url = bytes_first(bytes_first(url, bytes_find(url, '?')), FINGERPRINT_MAX_URL);
	place.name = bytes_first(place.name, FINGERPRINT_MAX_URL);
	size_t size = sizeof(struct watch) + agent.len + url.len + place.name.len;
	bool fits = l->watched_bytes < MAX_WATCHED_BYTES / (kind == WATCH_OUTSIDE ? 2 : 1);
	struct watch *w = fits ? oom_check(calloc(1, size)) : NULL;

	if (!w) {
		counter_add(&l->counters[UNWATCHED], kind != WATCH_OUTSIDE);
		return NULL;
	}
	uint8_t *at = w->text;
	w->watcher = (struct body_watcher){ NULL, watch_head, watch_data, watch_close, NULL };
	w->leaks = l;
	w->kind = kind;
	w->time = e->time;
	w->agent = keep_text(&at, agent);
	w->url = keep_text(&at, url);
	place.name = keep_text(&at, place.name);
	if (kind == WATCH_SENT) {
		w->search.to = place;
		event_pack(e, &w->request);
	} else {
		w->deposit.source = (struct print_source){
			place, w->url, .credentials = event_number(e, FIELD_METADATA_CREDENTIALS)
		};
	}
	l->watched_bytes += w->size = size + w->request.capacity;
	return w;
}

static struct bytes content_encoding_of(const struct event *e)
{
	const struct bytes name = BYTES("content-encoding:");
	struct text_list headers = event_list(e, FIELD_HTTP_HEADERS);

	for (size_t i = 0; i < headers.count; i++)
		if (bytes_starts_nocase(headers.items[i], name))
			return bytes_after(headers.items[i], name.len);
	return BYTES("");
}

/* A source may echo the request, whose text the agent will send to others too. */
static void note_own_words(struct leaks *l, const struct event *e)
{
	struct text_list headers = event_list(e, FIELD_HTTP_HEADERS);
	struct ngram gram = { 0 };

	fingerprint_store_note_common(l->store, &gram, event_text(e, FIELD_URL_FULL));
	for (size_t i = 0; i < headers.count; i++)
		fingerprint_store_note_common(l->store, &gram, headers.items[i]);
}

static void watch_bodies(struct leaks *l, const struct target *t, struct event *e)
{
	bool is_source = event_has(e, FIELD_INTERNAL_ACCESS) ||
	                 event_text_is(e, FIELD_METADATA_CLIENT, "raw");
	struct bytes kind = event_text(e, FIELD_SERVICE_KIND);
	/* A trace holds the prompts too, but only the user can vouch for its collector. */
	bool is_prompt = bytes_equal(kind, BYTES("model")) ||
	                 (bytes_equal(kind, BYTES("telemetry")) &&
	                  event_text_is(e, FIELD_SERVICE_EXPECTED, "declared"));
	bool carries = event_has(e, FIELD_CARRIES_LEAK) || event_has(e, FIELD_LEAK_BYTES);
	bool searched =
		e->has_body && fingerprint_store_holds(l->store, event_text(e, FIELD_AGENT_ID));
	struct watch *w;

	if (searched && !is_prompt && !l->unproved && (w = new_watch(l, WATCH_SENT, t, e))) {
		start_unzipping(w, content_encoding_of(e));
		body_watcher_add(&e->sent, &w->watcher);
	}
	if (is_source && !carries)
		note_own_words(l, e);
	if (!is_source && (t->class.len || event_has(e, FIELD_METADATA_PROVIDER)))
		return;
	if ((w = new_watch(l, is_source ? WATCH_SOURCE : WATCH_OUTSIDE, t, e))) {
		/* A collector may echo what it was sent, which must not make that common. */
		w->stopped = !is_source && (searched || carries || l->unproved);
		body_watcher_add(&e->received, &w->watcher);
	}
}

static enum stage_verdict on_event(void *stage, struct event *e)
{
	if (e->action == ACTION_READ)
		return EVENT_KEPT;
	if (!e->by_agent)
		return EVENT_GOES_ON;
	search_event(stage, e->target, e);
	if (e->target && e->action == ACTION_HTTP && e->stage == STAGE_REQUEST)
		watch_bodies(stage, e->target, e);
	return EVENT_GOES_ON;
}

const struct stage_type leaks_stage = {
	open_stage,
	configure,
	close_stage,
	{ .on_event = on_event, .on_time = on_time },
};
