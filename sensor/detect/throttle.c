#include "detect/throttle.h"

#include <errno.h>
#include <stdlib.h>

#include "base/oom.h"
#include "base/table.h"
#include "event/pack.h"

enum {
	FOLDED,
	ENDED_EARLY,
	LOST,
	HELD,
	WINDOWS,
	MEMORY
};

static const struct counter_def counter_defs[] = {
	[FOLDED] = { "alerts_folded", COUNTER_TOTAL, "repeated alerts folded into a count" },
	[ENDED_EARLY] = { "throttle_evictions", COUNTER_TOTAL,
	                  "throttle windows ended early at the cap" },
	[LOST] = { "throttle_lost", COUNTER_LOSS, "folded alerts lost for lack of memory" },
	[HELD] = { "alerts_held", COUNTER_GAUGE, "folded alerts that wait for their window's end" },
	[WINDOWS] = { "throttle_windows", COUNTER_GAUGE, "open throttle windows" },
	[MEMORY] = { "throttle_bytes", COUNTER_GAUGE, "bytes held by throttle windows" },
};

struct window {
	struct table_node node;
	int64_t start;
	uint64_t number, repeats;
	struct buffer latest; /* the last repeat, packed */
	size_t key_len;
	uint8_t key[];
};

struct throttle {
	int64_t length;
	int64_t now;
	struct alert_sink sink;
	struct counter *counters;
	struct table windows; /* never touched, so in order of their start */
	size_t bytes;
	uint64_t held;                     /* the repeats of all windows */
	uint64_t started, newest_with_log; /* numbers of windows, from 1 */
	struct buffer key, packed;
	struct unpacked_alert unpacked;
};

int throttle_open(struct throttle **out, int64_t window, struct counters *counters,
                  struct alert_sink sink)
{
	struct throttle *t = calloc(1, sizeof(*t));

	if (!t)
		return -ENOMEM;
	t->length = window;
	t->sink = sink;
	t->counters = counters_register(counters, counter_defs, COUNT_OF(counter_defs));
	int err = t->counters ? table_init(&t->windows, THROTTLE_MAX_WINDOWS) : -ENOMEM;
	if (err) {
		throttle_close(t);
		return err;
	}
	*out = t;
	return 0;
}

static void add_part(struct buffer *key, struct bytes part)
{
	buffer_add(key, bytes_make(&part.len, sizeof(part.len)));
	buffer_add(key, part);
}

/* A tunnel's names differ only in front, so a look-up's destination is its domain: x.com, x.co.uk.
 */
static struct bytes domain_of(struct bytes name)
{
	size_t dots = 0, wanted = 2, at = name.len, last = 0;

	for (; at; at--) {
		if (name.p[at - 1] != '.')
			continue;
		last = dots ? last : name.len - at;
		if (++dots == 2 && last == 2 && name.len - at <= strlen("com.au"))
			wanted = 3;
		if (dots == wanted)
			break;
	}
	return bytes_after(name, at);
}

/* The peer of an inbound flow is its source. Behind a proxy, the destination is in the URL. */
static void add_destination(struct buffer *key, const struct event *e)
{
	const int64_t ports[] = { event_number(e, FIELD_DESTINATION_PORT),
		                  event_number(e, FIELD_URL_PORT) };
	const struct address *server = event_address(e, FIELD_DESTINATION_IP);
	const struct address *client = event_address(e, FIELD_SOURCE_IP);

	add_part(key, bytes_make(server, server ? sizeof(*server) : 0));
	add_part(key, bytes_make(client, client ? sizeof(*client) : 0));
	add_part(key, bytes_make(ports, sizeof(ports)));
	add_part(key, event_text(e, FIELD_URL_DOMAIN));
	add_part(key, event_text(e, FIELD_TLS_SERVER_NAME));
	add_part(key, domain_of(event_text(e, FIELD_DNS_NAME)));
}

/* Empty for an alert that is never folded. */
static struct bytes make_key(struct buffer *key, const struct alert *alert)
{
	const struct event *e = alert->event;
	struct bytes who =
		event_text(e, event_has(e, FIELD_AGENT_ID) ? FIELD_AGENT_ID : FIELD_PROCESS_GUID);
	bool has_destination = event_has(e, FIELD_DESTINATION_IP) ||
	                       event_has(e, FIELD_URL_DOMAIN) || event_has(e, FIELD_DNS_NAME);

	if ((!who.len && !has_destination) || alert_has_tag(alert, "strayflow.leak"))
		return BYTES("");
	buffer_clear(key);
	buffer_add(key, bytes_make(&alert->rule, sizeof(alert->rule)));
	add_part(key, who);
	add_destination(key, e);
	add_part(key, event_text(e, FIELD_ENFORCEMENT));
	add_part(key, event_text(e, FIELD_REFUSAL));
	add_part(key, event_text(e, FIELD_ALLOW_WITH));
	if (alert_has_tag(alert, "strayflow.metadata"))
		add_part(key, event_text(e, FIELD_URL_PATH));
	if (event_has(e, FIELD_TLS_UNREAD))
		add_part(key, event_text(e, FIELD_PROCESS_EXECUTABLE));
	for (size_t i = 0; alert->correlation && i < alert->correlation->group_count; i++)
		add_part(key, alert->correlation->group[i].value);
	return key->failed ? BYTES("") : buffer_bytes(key);
}

static void release_window(struct table_node *node)
{
	struct window *w = CONTAINER_OF(node, struct window, node);

	buffer_free(&w->latest);
	free(w);
}

static void publish_gauges(struct throttle *t)
{
	counter_set(&t->counters[HELD], t->held);
	counter_set(&t->counters[WINDOWS], t->windows.count);
	counter_set(&t->counters[MEMORY], t->bytes);
}

static void end_window(struct throttle *t, struct table_node *node)
{
	struct window *w = CONTAINER_OF(node, struct window, node);

	if (w->repeats && alert_unpack(&t->unpacked, buffer_bytes(&w->latest))) {
		counter_add(&t->counters[LOST], w->repeats);
	} else if (w->repeats) {
		t->unpacked.alert.count = w->repeats;
		t->sink.emit(t->sink.context, &t->unpacked.alert);
	}
	t->bytes -= w->key_len + w->latest.capacity;
	t->held -= w->repeats;
	table_remove(&t->windows, node);
	release_window(node);
	publish_gauges(t);
}

/* A clock that jumps back must not keep a window open either. */
static bool has_ended(const struct throttle *t, const struct window *w, int64_t now)
{
	return now - w->start >= t->length || w->start - now > t->length;
}

static struct window *find_window(struct throttle *t, struct bytes key, uint64_t hash)
{
	for (struct table_node *n = table_find(&t->windows, hash); n; n = table_find_next(n)) {
		struct window *w = CONTAINER_OF(n, struct window, node);

		if (bytes_equal(bytes_make(w->key, w->key_len), key))
			return w;
	}
	return NULL;
}

static void start_window(struct throttle *t, struct bytes key, uint64_t hash, int64_t now)
{
	struct window *w = oom_check(calloc(1, sizeof(*w) + key.len));

	if (!w)
		return;
	w->start = now;
	w->number = ++t->started;
	w->key_len = key.len;
	memcpy(w->key, key.p, key.len);
	t->bytes += key.len;
	table_insert(&t->windows, &w->node, hash);
}

/* False if the alert cannot be kept, and so must pass. */
static bool fold(struct throttle *t, struct window *w, const struct alert *alert)
{
	buffer_clear(&t->packed);
	alert_pack(alert, &t->packed);
	if (t->packed.failed)
		return false;
	struct buffer spare = w->latest;
	t->bytes += t->packed.capacity - spare.capacity;
	w->latest = t->packed;
	t->packed = spare;
	w->repeats++;
	t->held++;
	if (alert->event->origin.path && w->number > t->newest_with_log)
		t->newest_with_log = w->number;
	counter_add(&t->counters[FOLDED], 1);
	return true;
}

void throttle_alert(struct throttle *t, const struct alert *alert)
{
	struct bytes key = t->length ? make_key(&t->key, alert) : BYTES("");

	if (!key.len) {
		t->sink.emit(t->sink.context, alert);
		return;
	}
	int64_t now = alert->event->time ? alert->event->time : t->now;
	uint64_t hash = table_hash(&t->windows, key);
	struct window *w = find_window(t, key, hash);

	if (w && has_ended(t, w, now)) {
		end_window(t, &w->node);
		w = NULL;
	}
	if (!w)
		start_window(t, key, hash, now);
	if (!w || !fold(t, w, alert))
		t->sink.emit(t->sink.context, alert);
	while (t->windows.count > t->windows.max || t->bytes > THROTTLE_MAX_BYTES) {
		counter_add(&t->counters[ENDED_EARLY], 1);
		end_window(t, t->windows.oldest);
	}
	publish_gauges(t);
}

void throttle_advance(struct throttle *t, int64_t now)
{
	t->now = now;
	while (t->windows.oldest &&
	       has_ended(t, CONTAINER_OF(t->windows.oldest, struct window, node), now))
		end_window(t, t->windows.oldest);
}

uint64_t throttle_mark(const struct throttle *t)
{
	return t->newest_with_log;
}

bool throttle_passed(const struct throttle *t, uint64_t mark)
{
	return !t->held || CONTAINER_OF(t->windows.oldest, struct window, node)->number > mark;
}

void throttle_flush(struct throttle *t)
{
	while (t->windows.oldest)
		end_window(t, t->windows.oldest);
}

void throttle_restart(struct throttle *t, int64_t window)
{
	throttle_flush(t);
	t->length = window;
}

void throttle_close(struct throttle *t)
{
	if (!t)
		return;
	table_free(&t->windows, release_window);
	unpacked_alert_free(&t->unpacked);
	buffer_free(&t->key);
	buffer_free(&t->packed);
	free(t);
}
