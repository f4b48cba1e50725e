/*
 * Under --enforce block, the sends of agents that the kernel holds (enforce/hold.h). One is judged
 * as soon as capture has shown all that agents had received before it. The rings of the other
 * sources hold the rest of what came before, and they do not lag.
 */
#include <stdlib.h>

#include "base/timestamp.h"
#include "daemon/sources/source_type.h"
#include "enforce/hold.h"
#include "enrich/enricher.h"
#include "enrich/target.h"
#include "flow/plaintext.h"
#include "source/process/proc.h"

struct hold_source {
	struct sensor *sensor;
	struct hold_hooks *hooks;
	struct hold *hold;
	struct event question;
};

static struct bytes agent_of(void *context, struct process *process)
{
	struct hold_source *s = context;

	event_begin(&s->question, ACTION_PROCESS, 0, (struct origin){ 0 });
	s->question.process = process;
	enricher_identify(pipeline_enricher(s->sensor->pipeline), &s->question);
	return event_text(&s->question, FIELD_AGENT_ID);
}

static bool minds_client(void *context, const struct address *client)
{
	const struct sensor *sensor = ((struct hold_source *)context)->sensor;
	const struct place place = { .has_address = true, .address = place_unwrap(client) };

	return !target_class_of(pipeline_knowledge(sensor->pipeline), &place).len;
}

static void settle(void *context, const struct endpoint *local, const struct endpoint *remote)
{
	const struct sensor *sensor = ((struct hold_source *)context)->sensor;

	if (sensor->plaintext)
		plaintext_settle(sensor->plaintext, local, remote);
	pipeline_hurry(sensor->pipeline);
}

static int open_source(void **out, struct sensor *sensor, struct error *error)
{
	/* Without eBPF, enforce_source refuses to start. */
	if (sensor->config->detection.enforce.mode != ENFORCE_BLOCK || !sensor->proc ||
	    proc_backend(sensor->proc) != PROC_EBPF)
		return 0;
	struct hold_source *s = *out = calloc(1, sizeof(*s));
	if (!s)
		return error_no_memory(error);
	s->sensor = sensor;
	int err = hold_hooks_open(&s->hooks, sensor->config->sensor.cgroup, error);
	if (err)
		return err;
	const struct hold_options options = { .hooks = s->hooks,
		                              .flows = sensor->flows,
		                              .policy = pipeline_policy(sensor->pipeline),
		                              .counters = sensor->counters,
		                              .context = s,
		                              .agent_of = agent_of,
		                              .minds_client = minds_client,
		                              .settle = settle };
	if (hold_open(&s->hold, &options))
		return error_no_memory(error);
	sensor->hold = s->hold;
	return 0;
}

static void close_source(void *source)
{
	struct hold_source *s = source;

	s->sensor->hold = NULL;
	hold_close(s->hold);
	hold_hooks_close(s->hooks);
	event_free(&s->question);
	free(s);
}

static void tend(void *source)
{
	hold_tend(((struct hold_source *)source)->hold);
}

static int start(void *source, struct error *error)
{
	(void)error;
	tend(source);
	return 0;
}

/* The ring stays readable while a send waits for capture. */
static int fd(void *source)
{
	struct hold_source *s = source;
	struct held_packet held;

	return hold_hooks_peek(s->hooks, &held) ? -1 : hold_hooks_fd(s->hooks);
}

static int timeout(void *source)
{
	struct hold_source *s = source;
	struct held_packet held;

	if (!hold_hooks_peek(s->hooks, &held))
		return PROC_POLL_MILLISECONDS;
	int64_t left = held.received_at + PACKET_DELAY - timestamp_now();
	if (held.received_at <= s->sensor->captured_until || left < 0)
		return 0;
	return (int)((left < PACKET_DELAY ? left : PACKET_DELAY) / MILLISECOND) + 1;
}

static int64_t next_time(void *source)
{
	struct hold_source *s = source;
	struct held_packet held;

	return hold_hooks_peek(s->hooks, &held) && held.received_at <= s->sensor->captured_until
	               ? held.packet.time
	               : SOURCE_IDLE;
}

static int drain_until(void *source, int64_t time, struct error *error)
{
	struct hold_source *s = source;
	struct held_packet held;

	(void)time;
	(void)error;
	if (hold_hooks_peek(s->hooks, &held)) {
		hold_judge(s->hold, &held);
		hold_hooks_consume(s->hooks);
	}
	return SOURCE_GO_ON;
}

const struct source_type hold_source = {
	.open = open_source,
	.start = start,
	.close = close_source,
	.is_urgent = true,
	.ops = { next_time, drain_until, fd, timeout, tend, tend },
};
