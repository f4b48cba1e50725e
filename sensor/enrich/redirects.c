#include "enrich/redirects.h"

#include <errno.h>
#include <stdlib.h>

#include "base/oom.h"
#include "base/timestamp.h"
#include "base/url.h"
#include "enrich/place.h"

#define MAX_REDIRECTS 1024
#define MAX_URL 512
#define MAX_HOST 256
#define LIFETIME (30 * SECOND)

static const struct counter_def evicted_def = { "redirects_evicted", COUNTER_TOTAL,
	                                        "redirects forgotten at the cap" };

struct redirect {
	int64_t time;
	size_t url_len;
	uint8_t url[];
};

struct watch {
	struct body_watcher watcher;
	struct redirects *redirects;
	int64_t time;
	struct bytes agent, url; /* in the arrays below */
	uint8_t url_text[MAX_URL];
	uint8_t agent_text[];
};

int redirects_init(struct redirects *r, struct counters *counters)
{
	struct counter *evicted = counters_register(counters, &evicted_def, 1);

	return evicted ? lru_init(&r->seen, MAX_REDIRECTS, evicted) : -ENOMEM;
}

void redirects_free(struct redirects *r)
{
	lru_free(&r->seen);
}

static struct bytes key_of(struct bytes agent, struct bytes host, uint16_t port,
                           struct arena *arena)
{
	const struct bytes parts[] = { agent, bytes_make(&port, sizeof(port)),
		                       bytes_first(host, MAX_HOST) };

	return arena_join(arena, parts, COUNT_OF(parts));
}

static void take_head(struct body_watcher *watcher, const struct response_head *head)
{
	struct watch *w = CONTAINER_OF(watcher, struct watch, watcher);
	struct arena arena = { 0 };
	struct place to;

	if (head->status / 100 != 3)
		return;
	/* A location that starts with two slashes keeps the request's scheme (RFC 3986, 4.2). */
	struct bytes location = bytes_trim(head->location);
	struct bytes scheme =
		bytes_starts(w->url, BYTES("https:")) ? BYTES("https:") : BYTES("http:");
	if (bytes_starts(location, BYTES("//")))
		location = arena_join(&arena, (struct bytes[]){ scheme, location }, 2);
	struct url_parts url = url_split(BYTES(""), location);
	if (!url.absolute) {
		arena_free(&arena);
		return;
	}
	place_from_host(&to, url.host, url.port, &arena);
	struct bytes host = to.has_address ? bytes_make(&to.address, sizeof(to.address)) : to.name;
	struct bytes key = key_of(w->agent, host, to.port, &arena);
	struct redirect *r =
		key.len ? lru_put(&w->redirects->seen, key, sizeof(*r) + w->url.len) : NULL;
	if (r) {
		*r = (struct redirect){ w->time, w->url.len };
		memcpy(r->url, w->url.p, w->url.len);
	}
	arena_free(&arena);
}

static void ignore_data(struct body_watcher *watcher, struct bytes piece)
{
	(void)watcher;
	(void)piece;
}

static void close_watch(struct body_watcher *watcher)
{
	free(CONTAINER_OF(watcher, struct watch, watcher));
}

/* Another event will show this URL, and redaction will not know there that it holds stolen data. */
static struct bytes url_to_show(const struct event *e)
{
	struct bytes url = event_text(e, FIELD_URL_FULL);

	if (event_number(e, FIELD_CARRIES_LEAK) & (LEAK_IN_PATH | LEAK_IN_NAME))
		url = event_has(e, FIELD_DESTINATION_IP) && !event_has(e, FIELD_TARGET_PROXIED)
		              ? event_text(e, FIELD_TARGET)
		              : BYTES("");
	return bytes_first(bytes_first(url, bytes_find(url, '?')), MAX_URL);
}

static void take_request(struct body_watcher *watcher, const struct event *request)
{
	struct watch *w = CONTAINER_OF(watcher, struct watch, watcher);
	struct bytes url = url_to_show(request);

	if (url.len)
		memcpy(w->url_text, url.p, url.len);
	w->url.len = url.len;
}

void redirects_watch(struct redirects *r, struct event *request)
{
	struct bytes agent = event_text(request, FIELD_AGENT_ID);
	struct watch *w = oom_check(malloc(sizeof(*w) + agent.len));

	if (!w)
		return;
	w->watcher =
		(struct body_watcher){ take_request, take_head, ignore_data, close_watch, NULL };
	w->redirects = r;
	w->time = request->time;
	w->agent = bytes_make(w->agent_text, agent.len);
	w->url = bytes_make(w->url_text, 0);
	if (agent.len)
		memcpy(w->agent_text, agent.p, agent.len);
	body_watcher_add(&request->received, &w->watcher);
}

struct bytes redirects_find(struct redirects *r, const struct place *to, struct event *e)
{
	const struct bytes hosts[] = { bytes_make(&to->address, sizeof(to->address)), to->name };

	for (size_t i = 0; r->seen.table.count && i < COUNT_OF(hosts); i++) {
		const struct redirect *found =
			lru_get(&r->seen, key_of(event_text(e, FIELD_AGENT_ID), hosts[i], to->port,
		                                 &e->arena));

		if (found && llabs(e->time - found->time) <= LIFETIME)
			return arena_copy(&e->arena, bytes_make(found->url, found->url_len));
	}
	return bytes_make(NULL, 0);
}
