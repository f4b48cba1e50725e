#include "daemon/sources.h"

#include <poll.h>
#include <stdlib.h>

#include "base/timestamp.h"
#include "enforce/hold.h"
#include "engine/merge.h"

extern const struct source_type control_source, packet_source, process_source, hold_source,
	tap_source, frames_source, tls_source, agent_source, enforce_source, logs_source,
	fleet_source, inventory_source;

/*
 * They are opened and started in this order, and finished and closed in the reverse. Hooks run
 * in this order too: a packet passes the address rules before it is held, and is judged before the
 * tap's copy of it is read.
 */
static const struct source_type *const source_types[] = {
	&control_source, /* it reads the quarantine, which later sources act on as they start */
	&packet_source,    &process_source, &frames_source, &agent_source,
	&tls_source,       &enforce_source, &hold_source,   &tap_source,
	&inventory_source, &logs_source,    &fleet_source,
};

#define TYPE_COUNT COUNT_OF(source_types)
#define LONGEST_WAIT_MS 50
#define STEPS_AT_ONCE 4096
#define URGENT_AT_ONCE 16
/* At the stop, a flood must not keep the daemon reading. */
#define LAST_STEPS (64 * STEPS_AT_ONCE)

struct opened {
	const struct source_type *type;
	void *self;
};

struct sources {
	struct sensor *sensor;
	struct opened opened[TYPE_COUNT];
	size_t count;
	struct merge merge;
	bool overflowing; /* a source has said so in the last wait */
	bool behind; /* the last drain ran out of steps, so items wait that no fd may tell of */
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `o` is the name that it declares */
#define EACH_SOURCE(o, s) for (struct opened *o = (s)->opened; o < (s)->opened + (s)->count; o++)

int sources_check(const struct config *config, struct error *error)
{
	int err = 0;

	for (size_t i = 0; !err && i < TYPE_COUNT; i++)
		err = source_types[i]->check ? source_types[i]->check(config, error) : 0;
	return err;
}

int sources_open(struct sources **out, struct sensor *sensor, struct error *error)
{
	struct sources *s = calloc(1, sizeof(*s));
	int err = !s || merge_init(&s->merge, TYPE_COUNT) ? error_no_memory(error) : 0;

	for (size_t i = 0; !err && i < TYPE_COUNT; i++) {
		void *self = NULL;

		err = source_types[i]->open(&self, sensor, error);
		if (self) {
			s->opened[s->count++] = (struct opened){ source_types[i], self };
			merge_add(&s->merge, (struct source){ &source_types[i]->ops, self });
		}
	}
	if (err) {
		sources_close(s);
		return err;
	}
	s->sensor = sensor;
	*out = s;
	return 0;
}

int sources_start(struct sources *s, struct error *error)
{
	EACH_SOURCE(o, s) {
		int err = o->type->start ? o->type->start(o->self, error) : 0;

		if (err)
			return err;
	}
	hold_show_life(s->sensor->hold);
	return 0;
}

void sources_close(struct sources *s)
{
	if (!s)
		return;
	while (s->count--)
		s->opened[s->count].type->close(s->opened[s->count].self);
	merge_free(&s->merge);
	free(s);
}

int sources_wait(struct sources *s, int other_fd, struct error *error)
{
	struct pollfd fds[TYPE_COUNT + 1];
	int wait = s->behind ? 0 : LONGEST_WAIT_MS;

	for (size_t i = 0; i < s->count; i++) {
		const struct source_ops *ops = &s->opened[i].type->ops;
		int most = ops->timeout ? ops->timeout(s->opened[i].self) : wait;

		fds[i] = (struct pollfd){ ops->fd ? ops->fd(s->opened[i].self) : -1, POLLIN, 0 };
		wait = most < wait ? most : wait;
	}
	fds[s->count] = (struct pollfd){ other_fd, POLLIN, 0 };
	if (poll(fds, s->count + 1, wait) < 0 && errno != EINTR)
		return error_set(error, -EIO, "cannot wait for input: %m");
	s->overflowing = false;
	for (size_t i = 0; i < s->count; i++)
		s->overflowing |= fds[i].revents && s->opened[i].type->ops.overflows;
	return fds[s->count].revents != 0;
}

/* An enum merge_result, which is MERGE_STEPPED if the steps ran out; or a negative errno. */
static int merge_some(struct sources *s, int64_t limit, int steps, struct error *error)
{
	int result = MERGE_STEPPED;

	while (result == MERGE_STEPPED && steps--) {
		int64_t time = SOURCE_UNTIMED;

		hold_show_life(s->sensor->hold);
		result = merge_step(&s->merge, limit, &time, error);
		if (time != SOURCE_UNTIMED)
			pipeline_advance(s->sensor->pipeline, time);
	}
	return result;
}

/* Hands on the items that must not wait for capture. Returns as merge_some() does. */
static int overtake(struct sources *s, int steps, struct error *error)
{
	int result = MERGE_WAITS;

	EACH_SOURCE(o, s) {
		int64_t time;

		while (o->type->is_urgent && result == MERGE_WAITS &&
		       (time = o->type->ops.next_time(o->self)) != SOURCE_IDLE) {
			merge_start(&s->merge, MERGE_PROMPT);
			result =
				steps-- ? merge_some(s, time, STEPS_AT_ONCE, error) : MERGE_STEPPED;
		}
	}
	return result;
}

static int drain(struct sources *s, int steps, struct error *error)
{
	s->sensor->woke_at = timestamp_now();
	EACH_SOURCE(o, s)
		if (o->type->ops.wake)
			o->type->ops.wake(o->self);
	merge_start(&s->merge, MERGE_ALL);
	int result = merge_some(s, INT64_MAX, steps, error);

	/* A full ring loses records, which is worse than their coming ahead of their packets. */
	if (result == MERGE_WAITS && s->overflowing) {
		merge_start(&s->merge, MERGE_OVERFLOWING);
		result = merge_some(s, s->sensor->woke_at, LAST_STEPS, error);
	}
	if (result == MERGE_WAITS)
		result = overtake(s, URGENT_AT_ONCE, error);
	s->behind = result == MERGE_STEPPED;
	return result < 0 ? result : 0;
}

int sources_drain(struct sources *s, struct error *error)
{
	return drain(s, STEPS_AT_ONCE, error);
}

void sources_reloaded(void *sources)
{
	EACH_SOURCE(o, (struct sources *)sources)
		if (o->type->reloaded)
			o->type->reloaded(o->self);
}

void sources_finish(struct sources *s)
{
	struct error ignored;

	if (s->sensor->capture) {
		poll(NULL, 0, PACKET_DELAY / MILLISECOND);
		s->overflowing = true; /* nothing can wait any longer */
		drain(s, LAST_STEPS, &ignored);
	}
	for (size_t i = s->count; i--;)
		if (s->opened[i].type->ops.finish)
			s->opened[i].type->ops.finish(s->opened[i].self);
}

void sources_commit(struct sources *s)
{
	EACH_SOURCE(o, s)
		if (o->type->commit)
			o->type->commit(o->self);
}
