#include "taint/key_use.h"

#include <errno.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/lru.h"
#include "base/oom.h"
#include "base/timestamp.h"
#include "enrich/target.h"

#define MAX_KEYS 4096
#define MAX_SESSIONS 16384
#define ANSWER_BYTES 16384
#define KEY_ID_PREFIX BYTES("ASIA") /* of temporary credentials */
#define KEY_ID_LENGTH 20
#define MAX_TEXT 512

static const struct counter_def evicted_def = {
	"access_keys_evicted", COUNTER_TOTAL,
	"fetched access keys, and addresses of role sessions, forgotten at a cap"
};

/* What an alert tells of the fetch: these fields of its request. The last is the leak's source. */
static const enum field kept_fields[] = { FIELD_AGENT_ID, FIELD_AGENT_FRAMEWORK, FIELD_URL_FULL };

struct fetch {
	struct address host, translated; /* the second is all zeroes until it is known */
	int64_t time;
	uint64_t calls_before; /* the stage's `calls` at the time */
	size_t lengths[COUNT_OF(kept_fields)];
	uint8_t texts[COUNT_OF(kept_fields)][MAX_TEXT];
};

struct key_use {
	const struct knowledge *knowledge;
	struct lru fetches; /* by the hash of the key's id */
	struct lru
		sessions; /* the addresses that a role's session had before an agent got its key */
	uint64_t calls;   /* connections of this host to AWS */
};

struct watch {
	struct body_watcher watcher;
	struct key_use *stage;
	struct fetch fetch;
	struct buffer answer;
};

static void ignore_head(struct body_watcher *watcher, const struct response_head *head)
{
	(void)watcher;
	(void)head;
}

static void take_answer(struct body_watcher *watcher, struct bytes piece)
{
	struct watch *w = CONTAINER_OF(watcher, struct watch, watcher);

	buffer_add(&w->answer, bytes_first(piece, ANSWER_BYTES - w->answer.len));
}

static void close_watch(struct body_watcher *watcher)
{
	struct watch *w = CONTAINER_OF(watcher, struct watch, watcher);
	struct lru *fetches = &w->stage->fetches;
	struct bytes text = buffer_bytes(&w->answer);

	text = bytes_after(text, bytes_search(text, BYTES("AccessKeyId")));
	text = bytes_first(bytes_after(text, bytes_search(text, KEY_ID_PREFIX)), KEY_ID_LENGTH);
	uint64_t hash = table_hash(&fetches->table, text);
	struct bytes key = bytes_make(&hash, sizeof(hash));
	/* A second fetch gives the same key, and must not wipe what is known of its use. */
	struct fetch *kept = text.len == KEY_ID_LENGTH && !lru_get(fetches, key)
	                             ? lru_put(fetches, key, sizeof(*kept))
	                             : NULL;
	if (kept)
		*kept = w->fetch;
	buffer_free(&w->answer);
	free(w);
}

static void watch_answer(struct key_use *s, struct event *e)
{
	struct watch *w = oom_check(calloc(1, sizeof(*w)));

	if (!w)
		return;
	w->watcher = (struct body_watcher){ .head = ignore_head,
		                            .data = take_answer,
		                            .close = close_watch };
	w->stage = s;
	w->fetch.time = e->time;
	w->fetch.calls_before = s->calls;
	if (event_has(e, FIELD_SOURCE_IP))
		w->fetch.host = *event_address(e, FIELD_SOURCE_IP);
	for (size_t i = 0; i < COUNT_OF(kept_fields); i++) {
		struct bytes text = event_text(e, kept_fields[i]);

		text = bytes_first(bytes_first(text, bytes_find(text, '?')), MAX_TEXT);
		if ((w->fetch.lengths[i] = text.len))
			memcpy(w->fetch.texts[i], text.p, text.len);
	}
	body_watcher_add(&e->received, &w->watcher);
}

static struct bytes native_text(const struct event *e, struct bytes name)
{
	const struct native *n = event_native(e, name);

	return n ? n->value : BYTES("");
}

static struct bytes class_of(const struct key_use *s, const struct address *address)
{
	return target_class_of(s->knowledge,
	                       &(struct place){ .has_address = true, .address = *address });
}

/* Through a proxy, only the request names the server. */
static bool calls_aws(const struct event *e)
{
	struct bytes name = event_text(e, e->action == ACTION_HTTP ? FIELD_URL_DOMAIN
	                                                           : FIELD_DESTINATION_DOMAIN);

	return bytes_ends(name, BYTES(".amazonaws.com")) || bytes_ends(name, BYTES(".api.aws"));
}

/*
 * AWS mostly sees an address that the host does not know it has. So once the host has called AWS
 * since the fetch, the first public address to use the key is taken for its own.
 */
static bool is_own(struct key_use *s, struct fetch *f, const struct address *from)
{
	struct bytes class = class_of(s, from);

	if (address_equal(from, &f->host) || bytes_equal(class, BYTES("declared")))
		return true;
	if (!class.len && s->calls > f->calls_before && address_is_unspecified(&f->translated))
		f->translated = *from;
	return address_equal(from, &f->translated);
}

static void judge_use(struct key_use *s, struct event *e, struct bytes key_id)
{
	const struct address *from = event_address(e, FIELD_SOURCE_IP);
	const uint64_t hash = table_hash(&s->fetches.table, key_id);
	struct bytes session = native_text(e, BYTES("userIdentity.arn"));
	const uint64_t pair[] = { table_hash(&s->sessions.table, session),
		                  table_hash(&s->sessions.table, bytes_make(from, sizeof(*from))) };
	struct fetch *f = lru_get(&s->fetches, bytes_make(&hash, sizeof(hash)));
	bool known = lru_get(&s->sessions, bytes_make(pair, sizeof(pair)));

	/* CloudTrail delivers minutes late, so a call from before the fetch may be read after it.
	 */
	if (f && e->time && e->time + SECOND <= f->time)
		f = NULL;
	if (!f && !known && session.len)
		lru_put(&s->sessions, bytes_make(pair, sizeof(pair)), 0);
	if (f && known && !class_of(s, from).len && address_is_unspecified(&f->translated))
		f->translated = *from;
	if (!f || known || is_own(s, f, from))
		return;
	for (size_t i = 0; i < COUNT_OF(kept_fields); i++)
		event_set_text(
			e, kept_fields[i] == FIELD_URL_FULL ? FIELD_LEAK_SOURCE : kept_fields[i],
			arena_copy(&e->arena, bytes_make(f->texts[i], f->lengths[i])));
	event_set_text(e, FIELD_LEAK_KIND, BYTES("credential"));
	event_set_text(e, FIELD_LEAK_PLACE, BYTES("cloudtrail"));
}

static enum stage_verdict on_event(void *stage, struct event *e)
{
	struct key_use *s = stage;

	if (e->action == ACTION_LOG) {
		struct bytes key_id = event_has(e, FIELD_SOURCE_IP)
		                              ? native_text(e, BYTES("userIdentity.accessKeyId"))
		                              : BYTES("");
		if (key_id.len)
			judge_use(s, e, key_id);
	} else if (e->by_agent && !e->format && e->stage == STAGE_REQUEST &&
	           event_number(e, FIELD_METADATA_CREDENTIALS)) {
		watch_answer(s, e);
	} else if (e->action == ACTION_CONNECTION || e->action == ACTION_HTTP) {
		s->calls += calls_aws(e);
	}
	return EVENT_GOES_ON;
}

static int open_stage(void **out, struct counters *counters, struct event_sink next)
{
	struct counter *evicted = counters_register(counters, &evicted_def, 1);
	struct key_use *s = *out = calloc(1, sizeof(*s));

	(void)next;
	if (!s || !evicted)
		return -ENOMEM;
	int err = lru_init(&s->fetches, MAX_KEYS, evicted);
	return err ? err : lru_init(&s->sessions, MAX_SESSIONS, evicted);
}

static void configure(void *stage, const struct stage_settings *settings)
{
	((struct key_use *)stage)->knowledge = settings->knowledge;
}

static void close_stage(void *stage)
{
	struct key_use *s = stage;

	lru_free(&s->fetches);
	lru_free(&s->sessions);
	free(s);
}

const struct stage_type key_use_stage = {
	open_stage,
	configure,
	close_stage,
	{ .on_event = on_event },
};
