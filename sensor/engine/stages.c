#include "engine/stages.h"

#include <errno.h>
#include <stdlib.h>

#include "enforce/policy.h"
#include "enrich/causes.h"
#include "enrich/enricher.h"
#include "enrich/inventory.h"
#include "enrich/retry_wait.h"
#include "taint/key_use.h"
#include "taint/leaks.h"

/* In the order in which an event passes them. The enricher is the first, the policy the last. */
static const struct stage_type *const stage_types[] = {
	&enricher_stage,   &causes_stage,    &leaks_stage,  &key_use_stage,
	&retry_wait_stage, &inventory_stage, &policy_stage,
};

#define STAGE_COUNT COUNT_OF(stage_types)

/* Where an event enters the table. */
struct entrance {
	struct stages *stages;
	size_t row;
};

struct stages {
	void *selves[STAGE_COUNT];
	struct entrance entrances[STAGE_COUNT + 1];
	struct event_sink sink;
};

static void enter(void *context, struct event *e)
{
	const struct entrance *at = context;
	struct stages *s = at->stages;

	for (size_t row = at->row; row < STAGE_COUNT; row++)
		if (stage_types[row]->ops.on_event(s->selves[row], e) == EVENT_KEPT)
			return;
	if (e->stage != STAGE_INSIDE)
		s->sink.emit(s->sink.context, e);
}

static struct event_sink sink_at(struct stages *s, size_t row)
{
	s->entrances[row] = (struct entrance){ s, row };
	return (struct event_sink){ enter, &s->entrances[row] };
}

int stages_open(struct stages **out, const struct stage_settings *settings,
                struct counters *counters, struct event_sink sink)
{
	struct stages *s = calloc(1, sizeof(*s));
	int err = s ? 0 : -ENOMEM;

	for (size_t row = 0; !err && row < STAGE_COUNT; row++)
		err = stage_types[row]->open(&s->selves[row], counters, sink_at(s, row + 1));
	if (err) {
		stages_close(s);
		return err;
	}
	s->sink = sink;
	stages_configure(s, settings);
	*out = s;
	return 0;
}

void stages_close(struct stages *s)
{
	for (size_t row = STAGE_COUNT; s && row--;)
		if (s->selves[row])
			stage_types[row]->close(s->selves[row]);
	free(s);
}

void stages_configure(struct stages *s, const struct stage_settings *settings)
{
	for (size_t row = 0; row < STAGE_COUNT; row++)
		if (stage_types[row]->configure)
			stage_types[row]->configure(s->selves[row], settings);
}

struct event_sink stages_sink(struct stages *s)
{
	return sink_at(s, 0);
}

void stages_advance(struct stages *s, int64_t now)
{
	for (size_t row = 0; row < STAGE_COUNT; row++)
		if (stage_types[row]->ops.on_time)
			stage_types[row]->ops.on_time(s->selves[row], now);
}

bool stages_hold_events(const struct stages *s)
{
	for (size_t row = 0; row < STAGE_COUNT; row++)
		if (stage_types[row]->ops.holds && stage_types[row]->ops.holds(s->selves[row]))
			return true;
	return false;
}

void stages_flush(struct stages *s)
{
	for (size_t row = 0; row < STAGE_COUNT; row++)
		if (stage_types[row]->ops.flush)
			stage_types[row]->ops.flush(s->selves[row]);
}

void stages_hurry(struct stages *s)
{
	for (size_t row = 0; row < STAGE_COUNT; row++)
		if (stage_types[row]->ops.hurry)
			stage_types[row]->ops.hurry(s->selves[row]);
}

struct enricher *stages_enricher(struct stages *s)
{
	return s->selves[0];
}

static void *self_of(struct stages *s, const struct stage_type *type)
{
	size_t row = 0;

	while (stage_types[row] != type)
		row++;
	return s->selves[row];
}

struct causes *stages_causes(struct stages *s)
{
	return self_of(s, &causes_stage);
}

struct inventory *stages_inventory(struct stages *s)
{
	return self_of(s, &inventory_stage);
}

struct policy *stages_policy(struct stages *s)
{
	return s->selves[STAGE_COUNT - 1];
}
