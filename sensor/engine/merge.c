#include "engine/merge.h"

#include <errno.h>
#include <stdlib.h>

struct merge_lane {
	struct source source;
	int64_t time; /* of its next item */
};

int merge_init(struct merge *m, size_t max)
{
	m->lanes = calloc(max + 1, sizeof(*m->lanes));
	m->heap = calloc(max + 1, sizeof(struct merge_lane *));
	m->idle = calloc(max + 1, sizeof(struct merge_lane *));
	return m->lanes && m->heap && m->idle ? 0 : -ENOMEM;
}

void merge_free(struct merge *m)
{
	free(m->lanes);
	free(m->heap);
	free(m->idle);
}

void merge_add(struct merge *m, struct source source)
{
	m->lanes[m->count++].source = source;
}

static bool precedes(const struct merge_lane *a, const struct merge_lane *b)
{
	return a->time != b->time ? a->time < b->time : a < b;
}

static void push(struct merge *m, struct merge_lane *lane)
{
	size_t at = m->heap_count++;

	for (; at && precedes(lane, m->heap[(at - 1) / 2]); at = (at - 1) / 2)
		m->heap[at] = m->heap[(at - 1) / 2];
	m->heap[at] = lane;
}

/* Puts the lane in place of the heap's first. */
static void replace_first(struct merge *m, struct merge_lane *lane)
{
	size_t at = 0;

	for (size_t child; (child = at * 2 + 1) < m->heap_count; at = child) {
		if (child + 1 < m->heap_count && precedes(m->heap[child + 1], m->heap[child]))
			child++;
		if (!precedes(m->heap[child], lane))
			break;
		m->heap[at] = m->heap[child];
	}
	m->heap[at] = lane;
}

static int64_t ask(struct merge_lane *lane)
{
	return lane->time = lane->source.ops->next_time(lane->source.self);
}

/* An item that one source has just got may have an older cause in another, so all are asked again.
 */
static void ask_idle(struct merge *m)
{
	for (size_t i = 0; i < m->idle_count;) {
		struct merge_lane *lane = m->idle[i++];

		if (ask(lane) == SOURCE_IDLE)
			continue;
		m->idle[i - 1] = m->idle[--m->idle_count];
		if (lane->time != SOURCE_ENDED) {
			push(m, lane);
			i = 0;
		} else {
			i--;
		}
	}
}

void merge_start(struct merge *m, enum merge_scope scope)
{
	m->heap_count = m->idle_count = 0;
	m->stale = false;
	for (size_t i = 0; i < m->count; i++) {
		struct merge_lane *lane = &m->lanes[i];

		if ((scope == MERGE_OVERFLOWING && !lane->source.ops->overflows) ||
		    (scope == MERGE_PROMPT && lane->source.ops->lags))
			continue;
		if (ask(lane) == SOURCE_IDLE)
			m->idle[m->idle_count++] = lane;
		else if (lane->time != SOURCE_ENDED)
			push(m, lane);
	}
}

/* False while its source is busy. */
static bool refresh_first(struct merge *m)
{
	struct merge_lane *lane = m->heap[0];
	int64_t time = ask(lane);

	if (time == SOURCE_BUSY)
		return false;
	if (time == SOURCE_IDLE)
		m->idle[m->idle_count++] = lane;
	if (time == SOURCE_IDLE || time == SOURCE_ENDED)
		lane = m->heap[--m->heap_count];
	replace_first(m, lane);
	m->stale = false;
	return true;
}

int merge_step(struct merge *m, int64_t limit, int64_t *time, struct error *error)
{
	if (m->stale && !refresh_first(m))
		return MERGE_WAITS;
	ask_idle(m);
	if (!m->heap_count)
		return m->idle_count ? MERGE_WAITS : MERGE_ENDED;

	const struct merge_lane *lane = m->heap[0];
	if (lane->time > limit)
		return MERGE_WAITS;
	*time = lane->time;
	m->stale = true;
	int drained = lane->source.ops->drain_until(lane->source.self, lane->time, error);
	return drained < 0 ? drained : drained == SOURCE_CAUGHT_UP ? MERGE_WAITS : MERGE_STEPPED;
}

void *merge_current(const struct merge *m)
{
	return m->stale ? m->heap[0]->source.self : NULL;
}
