/* The packets that libpcap captures, and the flow table that they and the kernel's records feed. */
#include <stdlib.h>

#include "base/timestamp.h"
#include "daemon/recorder.h"
#include "daemon/sources/source_type.h"
#include "source/capture/live.h"
#include "source/process/proc.h"

_Static_assert(PACKET_DELAY >= CAPTURE_LIVE_DELAY_MS * MILLISECOND * 3, "a batch may come late");

struct packet_source {
	struct sensor *sensor;
	struct recorder *recorder;
	struct packet packet;
	int ahead; /* what capture_live_next() last returned, until that is handed on */
	struct error error;
	int64_t next_tick;
	uint64_t dropped; /* by the capture and the tap, as last counted */
};

static int check(const struct config *config, struct error *error)
{
	const struct sensor_settings *s = &config->sensor;

	if (s->no_capture && !s->follow.count)
		return error_set(error, -EINVAL,
		                 "--no-capture leaves nothing to read; name a log with --follow");
	if (s->no_capture && (s->record || (s->read_tls && !s->no_read_tls)))
		return error_set(error, -EINVAL, "%s needs packets; drop it, or drop --no-capture",
		                 s->record ? "--record" : "--read-tls");
	return 0;
}

static bool find_owner(void *context, int64_t now, enum transport transport, uint64_t netns,
                       const struct endpoint *client, const struct endpoint *server,
                       bool roles_certain, struct socket_owner *out)
{
	const struct sensor *sensor = context;

	return proc_lookup(sensor->proc, now, transport, netns, client, server, roles_certain, out);
}

static void follow_rules(void *source)
{
	struct sensor *sensor = ((struct packet_source *)source)->sensor;

	flow_table_set_want_responses(
		sensor->flows, pipeline_wants(sensor->pipeline, ACTION_HTTP, STAGE_RESPONSE));
}

static int open_source(void **out, struct sensor *sensor, struct error *error)
{
	const struct sensor_settings *settings = &sensor->config->sensor;

	if (!sensor->capture)
		return 0;
	struct packet_source *s = *out = calloc(1, sizeof(*s));
	if (!s)
		return error_no_memory(error);
	s->sensor = sensor;
	int err = recorder_open(&s->recorder, settings, sensor->pipeline, sensor->counters, error);
	const struct flow_table_options options = { .events = pipeline_sink(sensor->pipeline),
		                                    .counters = sensor->counters,
		                                    .lookup = find_owner,
		                                    .lookup_context = sensor,
		                                    .record = s->recorder ? recorder_take : NULL,
		                                    .record_context = s->recorder,
		                                    .owned_only = settings->cgroup != NULL };
	if (err || (err = flow_table_open(&sensor->flows, &options, error)))
		return err;
	follow_rules(s);
	return 0;
}

static void close_source(void *source)
{
	struct packet_source *s = source;

	recorder_close(s->recorder);
	flow_table_close(s->sensor->flows);
	free(s);
}

static int fd(void *source)
{
	return capture_live_fd(((struct packet_source *)source)->sensor->capture);
}

/* A packet that was read ahead no longer makes the socket readable. */
static int timeout(void *source)
{
	return ((struct packet_source *)source)->ahead ? 0 : PROC_POLL_MILLISECONDS;
}

static void tick(struct packet_source *s)
{
	capture_live_tick(s->sensor->capture);
	uint64_t dropped = counters_get(s->sensor->counters, "capture_dropped") +
	                   counters_get(s->sensor->counters, "tap_dropped");
	if (dropped != s->dropped)
		flow_table_note_drops(s->sensor->flows, timestamp_now());
	s->dropped = dropped;
}

static void wake(void *source)
{
	struct packet_source *s = source;
	int64_t now = timestamp_monotonic();

	if (now >= s->next_tick) {
		s->next_tick = now + SECOND;
		tick(s);
	}
}

/* With no packet waiting, it is a watermark: no packet that is older will come. */
static int64_t next_time(void *source)
{
	struct packet_source *s = source;

	if (!s->ahead)
		s->ahead = capture_live_next(s->sensor->capture, &s->packet, &s->error);
	s->sensor->captured_until =
		s->ahead > 0 ? s->packet.time : s->sensor->woke_at - PACKET_DELAY;
	return s->sensor->captured_until;
}

static int drain_until(void *source, int64_t time, struct error *error)
{
	struct packet_source *s = source;
	int ahead = s->ahead;

	s->ahead = 0;
	if (ahead > 0) {
		flow_table_packet(s->sensor->flows, &s->packet);
		return SOURCE_GO_ON;
	}
	if (ahead < 0)
		return error_set(error, ahead, "%s", s->error.text);
	flow_table_advance(s->sensor->flows, time);
	return SOURCE_CAUGHT_UP;
}

static void finish(void *source)
{
	struct packet_source *s = source;

	if (s->ahead > 0)
		flow_table_packet(s->sensor->flows, &s->packet);
	tick(s);
	flow_table_finish(s->sensor->flows);
	recorder_close(s->recorder); /* before its counters are written */
	s->recorder = NULL;
}

const struct source_type packet_source = {
	.check = check,
	.open = open_source,
	.reloaded = follow_rules,
	.close = close_source,
	.ops = { next_time, drain_until, fd, timeout, wake, finish, .lags = true },
};
