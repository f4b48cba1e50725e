#include "enrich/retry_wait.h"

#include <errno.h>
#include <stdlib.h>

#include "base/timestamp.h"
#include "enrich/place.h"
#include "event/pack.h"

#define LONGEST_WAIT (5 * SECOND)
#define MAX_HELD 64 /* beyond this, the oldest goes on at once */

struct held {
	struct buffer agent, packed;
	struct endpoint server;
	int64_t time;
};

struct retry_wait {
	struct event_sink next;
	struct held held[MAX_HELD]; /* oldest first */
	size_t count;
	struct event event;
};

static void free_held(struct held *h)
{
	buffer_free(&h->agent);
	buffer_free(&h->packed);
}

static struct endpoint server_of(const struct event *e)
{
	const struct place same = place_canonical(&e->target->place);

	return (struct endpoint){ same.address, same.port };
}

/* `request` is the one that has shown the server to be an expected service, or NULL. */
static void release(struct retry_wait *w, size_t at, const struct event *request)
{
	struct held h = w->held[at];
	struct event *e = &w->event;

	memmove(&w->held[at], &w->held[at + 1], (--w->count - at) * sizeof(h));
	if (event_unpack(e, buffer_bytes(&h.packed)) == 0) {
		if (request) {
			event_unset(e, FIELD_INTERNAL_ACCESS);
			event_set_text(e, FIELD_SERVICE_KIND,
			               event_text(request, FIELD_SERVICE_KIND));
			event_set_text(e, FIELD_SERVICE_EXPECTED,
			               event_text(request, FIELD_SERVICE_EXPECTED));
		}
		w->next.emit(w->next.context, e);
	}
	free_held(&h);
}

static void release_earlier_tries(struct retry_wait *w, const struct event *request)
{
	const struct endpoint server = server_of(request);

	for (size_t at = 0; at < w->count;) {
		const struct held *h = &w->held[at];

		if (endpoint_equal(&h->server, &server) &&
		    bytes_equal(buffer_bytes(&h->agent), event_text(request, FIELD_AGENT_ID)))
			release(w, at, request);
		else
			at++;
	}
}

static enum stage_verdict hold(struct retry_wait *w, const struct event *e)
{
	struct held h = { .server = server_of(e), .time = e->time };

	buffer_add(&h.agent, event_text(e, FIELD_AGENT_ID));
	event_pack(e, &h.packed);
	if (h.agent.failed || h.packed.failed) {
		free_held(&h);
		return EVENT_GOES_ON;
	}
	if (w->count == MAX_HELD)
		release(w, 0, NULL);
	w->held[w->count++] = h;
	return EVENT_KEPT;
}

static void flush(void *stage)
{
	struct retry_wait *w = stage;

	while (w->count)
		release(w, 0, NULL);
}

static enum stage_verdict on_event(void *stage, struct event *e)
{
	const struct target *t = e->target;

	/* This event may be the second step of a chain, whose first step must reach the rules
	 * first. */
	if (e->stage != STAGE_RESPONSE &&
	    (event_has(e, FIELD_ENCODED_AS) || event_has(e, FIELD_LEAK_BYTES)))
		flush(stage);
	/* What the kernel has refused is not tried again with success. */
	if (event_has(e, FIELD_ENFORCEMENT))
		return EVENT_GOES_ON;
	if (!e->by_agent || !t || t->proxied || !t->place.has_address ||
	    !address_is_loopback(&t->place.address))
		return EVENT_GOES_ON;
	if (e->action == ACTION_HTTP && event_has(e, FIELD_SERVICE_KIND))
		release_earlier_tries(stage, e);
	bool silent = !event_has(e, FIELD_NETWORK_PROTOCOL) && !event_has(e, FIELD_FIRST_REQUEST);
	return e->action == ACTION_CONNECTION && silent && event_has(e, FIELD_INTERNAL_ACCESS)
	               ? hold(stage, e)
	               : EVENT_GOES_ON;
}

static void on_time(void *stage, int64_t now)
{
	struct retry_wait *w = stage;

	while (w->count && llabs(now - w->held[0].time) >= LONGEST_WAIT)
		release(w, 0, NULL);
}

static bool holds(const void *stage)
{
	return ((const struct retry_wait *)stage)->count;
}

static int open_stage(void **out, struct counters *counters, struct event_sink next)
{
	struct retry_wait *w = *out = calloc(1, sizeof(*w));

	(void)counters;
	if (!w)
		return -ENOMEM;
	w->next = next;
	return 0;
}

static void close_stage(void *stage)
{
	struct retry_wait *w = stage;

	while (w->count)
		free_held(&w->held[--w->count]);
	event_free(&w->event);
	free(w);
}

const struct stage_type retry_wait_stage = {
	.open = open_stage,
	.close = close_stage,
	.ops = { on_event, on_time, holds, flush },
};
