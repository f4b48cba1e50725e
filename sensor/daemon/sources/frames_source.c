/* Agents' Python frames at their connects and sends. They make no event, and go to a stage. */
#include <stdlib.h>

#include "base/log.h"
#include "daemon/sources/source_type.h"
#include "enrich/causes.h"
#include "kernel/frames_hooks.h"
#include "source/process/proc.h"

struct frames_source {
	struct frames_hooks *hooks;
	struct causes *causes;
	struct boot_clock clock;
	uint64_t lost;
};

static void close_source(void *source)
{
	frames_hooks_close(((struct frames_source *)source)->hooks);
	free(source);
}

static int open_source(void **out, struct sensor *sensor, struct error *error)
{
	if (!sensor->proc || proc_backend(sensor->proc) != PROC_EBPF)
		return 0;
	struct frames_source *s = calloc(1, sizeof(*s));
	if (!s)
		return error_no_memory(error);
	if (frames_hooks_open(&s->hooks, error)) {
		log_warning("alerts will not say which code made a call: %s", error->text);
		free(s);
		return 0;
	}
	s->causes = pipeline_causes(sensor->pipeline);
	*out = s;
	return 0;
}

static int64_t next_time(void *source)
{
	struct frames_source *s = source;
	int64_t time = kernel_ring_next_time(frames_hooks_ring(s->hooks), &s->clock);

	return time == SOURCE_IDLE ? time : time - CAUSES_LEAD;
}

static int drain_until(void *source, int64_t time, struct error *error)
{
	struct frames_source *s = source;
	struct kernel_ring *ring = frames_hooks_ring(s->hooks);
	uint64_t lost = frames_hooks_lost(s->hooks);
	struct bytes record;

	(void)time;
	(void)error;
	if (lost != s->lost) {
		/* The gap lies somewhere behind what waits, so none of that can be trusted. */
		uint64_t count = lost - s->lost;

		for (size_t size = 0; size < RING_SIZE && kernel_ring_peek(ring, &record);
		     count++) {
			size += record.len;
			kernel_ring_consume(ring, record);
		}
		causes_note_loss(s->causes, count);
		s->lost = lost;
	} else if (kernel_ring_peek(ring, &record)) {
		const struct record_head *head = (const void *)record.p;

		causes_note(s->causes, record, boot_clock_to_wall(&s->clock, head->time));
		kernel_ring_consume(ring, record);
	}
	return SOURCE_GO_ON;
}

const struct source_type frames_source = {
	.open = open_source,
	.close = close_source,
	.ops = { next_time, drain_until },
};
