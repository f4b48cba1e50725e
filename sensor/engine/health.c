#include "engine/health.h"

#include <stdlib.h>

#include "base/timestamp.h"

#define LOOK_EVERY SECOND
#define REPORT_EVERY (60 * SECOND)

/* The growth since the last call for this position. */
static uint64_t take_growth(struct buffer *reported, size_t at, uint64_t value)
{
	uint64_t before = 0;

	if (reported->len == at * sizeof(before))
		buffer_add(reported, bytes_make(&before, sizeof(before)));
	if (reported->failed)
		return 0;
	memcpy(&before, reported->p + at * sizeof(before), sizeof(before));
	memcpy(reported->p + at * sizeof(before), &value, sizeof(value));
	return value - before;
}

static void add_counter(struct event *e, enum field list, const char *name, uint64_t value)
{
	char number[NUMBER_TEXT_SIZE];
	const struct bytes parts[] = { bytes_of(name), BYTES("="),
		                       bytes_from_number((int64_t)value, number) };

	event_parse_field(e, list, arena_join(&e->arena, parts, COUNT_OF(parts)));
}

struct event *health_check(struct health *h, const struct counters *counters, int64_t now,
                           bool ending)
{
	const struct counter_def *def;
	struct event *e = &h->event;
	uint64_t value;

	if (!ending &&
	    (llabs(now - h->looked_at) < LOOK_EVERY || llabs(now - h->reported_at) < REPORT_EVERY))
		return NULL;
	h->looked_at = now;
	event_begin(e, ACTION_HEALTH, now, (struct origin){ 0 });
	for (size_t at = 0; (def = counters_at(counters, at, &value)); at++) {
		uint64_t growth = take_growth(&h->reported, at, value);

		if (def->kind == COUNTER_LOSS && growth)
			add_counter(e, FIELD_LOSSES, def->name, growth);
	}
	if (!event_has(e, FIELD_LOSSES))
		return NULL;
	h->reported_at = now;
	return e;
}

static void add_totals(struct event *e, const struct counters *counters)
{
	static const char *const always[] = { "events", "alerts", "alerts_delivered",
		                              "spool_records", "outputs_down" };
	const struct counter_def *def;
	uint64_t value, lost = 0;

	for (size_t i = 0; i < COUNT_OF(always); i++)
		add_counter(e, FIELD_HEARTBEAT_COUNTERS, always[i],
		            counters_get(counters, always[i]));
	for (size_t at = 0; (def = counters_at(counters, at, &value)); at++) {
		if (def->kind != COUNTER_LOSS || !value)
			continue;
		add_counter(e, FIELD_HEARTBEAT_COUNTERS, def->name, value);
		lost += value;
	}
	event_set_number(e, FIELD_HEARTBEAT_LOST, (int64_t)lost);
}

struct event *health_heartbeat(struct health *h, const struct counters *counters, int64_t interval)
{
	int64_t now = interval ? timestamp_monotonic() : 0;
	struct event *e = &h->event;

	if (!interval || now < h->next_beat)
		return NULL;
	if (!h->first_beat)
		h->first_beat = now;
	h->next_beat = (now - h->next_beat < interval ? h->next_beat : now) + interval;
	event_begin(e, ACTION_HEALTH, timestamp_now(), (struct origin){ 0 });
	event_set_number(e, FIELD_HEARTBEAT_INTERVAL, interval / MILLISECOND);
	event_set_number(e, FIELD_HEARTBEAT_UPTIME, (now - h->first_beat) / MILLISECOND);
	add_totals(e, counters);
	return e;
}

void health_free(struct health *h)
{
	buffer_free(&h->reported);
	event_free(&h->event);
}
