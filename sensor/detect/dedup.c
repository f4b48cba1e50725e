#include "detect/dedup.h"

#include <errno.h>
#include <stdlib.h>

#include "enrich/sysmon_join.h"

#define MAX_REMEMBERED 16384
#define MAX_HELD 1024 /* beyond that, the oldest leaves early */

enum {
	DUPLICATES,
	FORGOTTEN
};

static const struct counter_def counter_defs[] = {
	[DUPLICATES] = { "alerts_duplicate", COUNTER_TOTAL,
	                 "alerts left out, since another input gave them for the same connection" },
	[FORGOTTEN] = { "alerted_connections_forgotten", COUNTER_TOTAL,
	                "connections with an alert that were forgotten to make room" },
};

/* No padding, so it is hashed as bytes. */
struct key {
	const struct alert_rule *rule;
	struct address server;
	uint32_t pid;
	uint16_t client_port, server_port;
};

struct first {
	const char *format;
	int64_t time;
	uint64_t unpaired; /* auditd has no client port, so several connections share a key */
};

struct held_alert {
	struct key key;
	int64_t time;
	struct buffer packed; /* empty once its twin has replaced it */
};

#define KEY(key) bytes_make(&(key), sizeof(key))

int dedup_init(struct dedup *t, struct counters *counters, struct alert_sink sink)
{
	t->sink = sink;
	t->counters = counters_register(counters, counter_defs, COUNT_OF(counter_defs));
	t->ring = calloc(MAX_HELD, sizeof(*t->ring));
	return t->counters && t->ring
	               ? lru_init(&t->alerted, MAX_REMEMBERED, &t->counters[FORGOTTEN])
	               : -ENOMEM;
}

void dedup_free(struct dedup *t)
{
	while (t->released < t->admitted)
		buffer_free(&t->ring[t->released++ % MAX_HELD].packed);
	free(t->ring);
	lru_free(&t->alerted);
	unpacked_alert_free(&t->unpacked);
}

static void release_oldest(struct dedup *t)
{
	struct buffer *packed = &t->ring[t->released++ % MAX_HELD].packed;

	if (packed->len && alert_unpack(&t->unpacked, buffer_bytes(packed)) == 0)
		t->sink.emit(t->sink.context, &t->unpacked.alert);
	buffer_free(packed);
}

void dedup_advance(struct dedup *t, int64_t now)
{
	while (t->released < t->admitted &&
	       llabs(now - t->ring[t->released % MAX_HELD].time) > SYSMON_JOIN_SPAN)
		release_oldest(t);
}

void dedup_flush(struct dedup *t)
{
	while (t->released < t->admitted)
		release_oldest(t);
}

uint64_t dedup_mark(const struct dedup *t)
{
	return t->admitted;
}

bool dedup_passed(const struct dedup *t, uint64_t mark)
{
	return t->released >= mark;
}

static bool hold(struct dedup *t, struct key key, const struct alert *alert)
{
	struct held_alert held = { .key = key, .time = alert->event->time };

	alert_pack(alert, &held.packed);
	if (held.packed.failed) {
		buffer_free(&held.packed);
		return false;
	}
	if (t->admitted - t->released == MAX_HELD)
		release_oldest(t);
	t->ring[t->admitted++ % MAX_HELD] = held;
	return true;
}

static bool drop_held(struct dedup *t, struct key key)
{
	for (size_t i = t->released; i < t->admitted; i++) {
		struct held_alert *held = &t->ring[i % MAX_HELD];

		if (held->packed.len && bytes_equal(KEY(held->key), KEY(key))) {
			buffer_free(&held->packed);
			return true;
		}
	}
	return false;
}

static struct first *find(struct dedup *t, struct key key, const struct event *e)
{
	struct first *f = lru_get(&t->alerted, KEY(key));

	return f && llabs(e->time - f->time) <= SYSMON_JOIN_SPAN ? f : NULL;
}

static void remember(struct dedup *t, struct key key, const char *format, const struct event *e)
{
	struct first *f = find(t, key, e);

	if (!f)
		f = lru_put(&t->alerted, KEY(key), sizeof(*f));
	if (f)
		*f = (struct first){ format, e->time, f->unpaired + 1 };
}

/* Whether an input of another format came first. If so, `key` becomes that of its alert. */
static bool has_twin(struct dedup *t, struct key *key, const struct event *e)
{
	struct key portless = *key;
	struct first *f = find(t, *key, e);

	if (f || !key->client_port)
		return f && key->client_port && f->format != e->format;
	portless.client_port = 0;
	f = find(t, portless, e);
	if (!f || !f->unpaired || f->format == e->format)
		return false;
	f->unpaired--;
	remember(t, *key, f->format, e);
	*key = portless;
	return true;
}

/* False if the alert is held or left out. A request's alert is never left out. */
static bool passes(struct dedup *t, const struct alert *alert)
{
	const struct event *e = alert->event;
	bool is_connection = e->action == ACTION_CONNECTION;

	if ((!is_connection && e->action != ACTION_HTTP) || !e->time ||
	    !event_has(e, FIELD_DESTINATION_IP) || !event_has(e, FIELD_PROCESS_PID) ||
	    !bytes_equal(event_text(e, FIELD_ATTRIBUTION),
	                 bytes_of(attribution_name(ATTRIBUTION_LOG))))
		return true;
	struct key key = { alert->rule, e->values[FIELD_DESTINATION_IP].address,
		           (uint32_t)event_number(e, FIELD_PROCESS_PID),
		           (uint16_t)event_number(e, FIELD_SOURCE_PORT),
		           (uint16_t)event_number(e, FIELD_DESTINATION_PORT) };

	if (has_twin(t, &key, e)) {
		bool replaced = drop_held(t, key);

		counter_add(&t->counters[DUPLICATES], replaced || is_connection);
		return replaced || !is_connection;
	}
	if (!is_connection)
		return true;
	remember(t, key, e->format, e);
	return !hold(t, key, alert);
}

void dedup_alert(struct dedup *t, const struct alert *alert)
{
	/* A chain's alert follows those of its parts. */
	if (alert->correlation)
		dedup_flush(t);
	if (alert->correlation || passes(t, alert))
		t->sink.emit(t->sink.context, alert);
}
