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
	uint64_t rule; /* its number in the set that is loaded */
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
	struct buffer packed; /* empty once the other input's alert has replaced it */
};

#define KEY(key) bytes_make(&(key), sizeof(key))

int dedup_init(struct dedup *d, struct counters *counters, struct alert_sink sink)
{
	d->sink = sink;
	d->counters = counters_register(counters, counter_defs, COUNT_OF(counter_defs));
	d->ring = calloc(MAX_HELD, sizeof(*d->ring));
	return d->counters && d->ring
	               ? lru_init(&d->alerted, MAX_REMEMBERED, &d->counters[FORGOTTEN])
	               : -ENOMEM;
}

void dedup_free(struct dedup *d)
{
	while (d->released < d->admitted)
		buffer_free(&d->ring[d->released++ % MAX_HELD].packed);
	free(d->ring);
	lru_free(&d->alerted);
	unpacked_alert_free(&d->unpacked);
}

static void release_oldest(struct dedup *d)
{
	struct buffer *packed = &d->ring[d->released++ % MAX_HELD].packed;

	if (packed->len && alert_unpack(&d->unpacked, buffer_bytes(packed)) == 0)
		d->sink.emit(d->sink.context, &d->unpacked.alert);
	buffer_free(packed);
}

void dedup_advance(struct dedup *d, int64_t now)
{
	while (d->released < d->admitted &&
	       llabs(now - d->ring[d->released % MAX_HELD].time) > SYSMON_JOIN_SPAN)
		release_oldest(d);
}

void dedup_flush(struct dedup *d)
{
	while (d->released < d->admitted)
		release_oldest(d);
}

void dedup_restart(struct dedup *d)
{
	dedup_flush(d);
	lru_clear(&d->alerted);
}

uint64_t dedup_mark(const struct dedup *d)
{
	return d->admitted;
}

bool dedup_passed(const struct dedup *d, uint64_t mark)
{
	return d->released >= mark;
}

static bool hold(struct dedup *d, struct key key, const struct alert *alert)
{
	struct held_alert held = { .key = key, .time = alert->event->time };

	alert_pack(alert, &held.packed);
	if (held.packed.failed) {
		buffer_free(&held.packed);
		return false;
	}
	if (d->admitted - d->released == MAX_HELD)
		release_oldest(d);
	d->ring[d->admitted++ % MAX_HELD] = held;
	return true;
}

static bool drop_held(struct dedup *d, struct key key)
{
	for (size_t i = d->released; i < d->admitted; i++) {
		struct held_alert *held = &d->ring[i % MAX_HELD];

		if (held->packed.len && bytes_equal(KEY(held->key), KEY(key))) {
			buffer_free(&held->packed);
			return true;
		}
	}
	return false;
}

static struct first *find(struct dedup *d, struct key key, const struct event *e)
{
	struct first *f = lru_get(&d->alerted, KEY(key));

	return f && llabs(e->time - f->time) <= SYSMON_JOIN_SPAN ? f : NULL;
}

static void remember(struct dedup *d, struct key key, const char *format, const struct event *e)
{
	struct first *f = find(d, key, e);

	if (!f)
		f = lru_put(&d->alerted, KEY(key), sizeof(*f));
	if (f)
		*f = (struct first){ format, e->time, f->unpaired + 1 };
}

/* Whether an input of another format came first. If so, `key` becomes that of its alert. */
static bool is_duplicate(struct dedup *d, struct key *key, const struct event *e)
{
	struct key portless = *key;
	struct first *f = find(d, *key, e);

	if (f || !key->client_port)
		return f && key->client_port && f->format != e->format;
	portless.client_port = 0;
	f = find(d, portless, e);
	if (!f || !f->unpaired || f->format == e->format)
		return false;
	f->unpaired--;
	remember(d, *key, f->format, e);
	*key = portless;
	return true;
}

/* False if the alert is held or left out. A request's alert is never left out. */
static bool passes(struct dedup *d, const struct alert *alert)
{
	const struct event *e = alert->event;
	bool is_connection = e->action == ACTION_CONNECTION;

	if ((!is_connection && e->action != ACTION_HTTP) || !e->time ||
	    !event_has(e, FIELD_DESTINATION_IP) || !event_has(e, FIELD_PROCESS_PID) ||
	    !bytes_equal(event_text(e, FIELD_ATTRIBUTION),
	                 bytes_of(attribution_name(ATTRIBUTION_LOG))))
		return true;
	struct key key = { alert->rule->number, e->values[FIELD_DESTINATION_IP].address,
		           (uint32_t)event_number(e, FIELD_PROCESS_PID),
		           (uint16_t)event_number(e, FIELD_SOURCE_PORT),
		           (uint16_t)event_number(e, FIELD_DESTINATION_PORT) };

	if (is_duplicate(d, &key, e)) {
		bool replaced = drop_held(d, key);

		counter_add(&d->counters[DUPLICATES], replaced || is_connection);
		return replaced || !is_connection;
	}
	if (!is_connection)
		return true;
	remember(d, key, e->format, e);
	return !hold(d, key, alert);
}

void dedup_alert(struct dedup *d, const struct alert *alert)
{
	/* A chain's alert follows those of its parts. */
	if (alert->correlation)
		dedup_flush(d);
	if (alert->correlation || passes(d, alert))
		d->sink.emit(d->sink.context, alert);
}
