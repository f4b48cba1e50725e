/*
 * The loopback packets of other network namespaces, which eBPF copies (kernel/tap.h). The same
 * programs spare the capture those flows that are no longer read. If the kernel refuses them, the
 * sensor does without.
 */
#include <stdlib.h>

#include "base/log.h"
#include "daemon/sources/source_type.h"
#include "kernel/tap.h"
#include "source/capture/live.h"
#include "source/process/proc.h"

struct tap_source {
	struct flow_table *flows;
	struct capture_filter *filter;
	struct tap *tap;
};

static void take_packet(void *context, const struct packet *packet)
{
	struct tap_source *s = context;

	if (capture_filter_passes(s->filter, packet))
		flow_table_packet(s->flows, packet);
}

static void bypass(void *context, uint64_t netns, const struct endpoint ends[2], int64_t since)
{
	tap_bypass(context, netns, ends, since);
}

static void close_source(void *source)
{
	struct tap_source *s = source;

	flow_table_set_bypass(s->flows, NULL, NULL);
	tap_close(s->tap);
	capture_filter_close(s->filter);
	free(s);
}

static int open_source(void **out, struct sensor *sensor, struct error *error)
{
	const struct config *c = sensor->config;

	if (!sensor->proc || proc_backend(sensor->proc) != PROC_EBPF)
		return 0;
	struct tap_source *s = calloc(1, sizeof(*s));
	if (!s)
		return error_no_memory(error);
	s->flows = sensor->flows;

	const struct tap_options options = { c->sensor.cgroup, take_packet, s, sensor->counters };
	if (capture_filter_open(&s->filter, c->input.filter, sensor->counters, error) ||
	    tap_open(&s->tap, &options, error)) {
		log_warning("traffic on the loopback of containers is not read: %s", error->text);
		close_source(s);
		return 0;
	}
	if (tap_sift(s->tap, capture_live_fd(sensor->capture), error))
		log_warning("encrypted traffic is captured too, which costs time: %s", error->text);
	flow_table_set_bypass(s->flows, bypass, s->tap);
	*out = s;
	return 0;
}

static struct tap *tap_of(void *source)
{
	return ((struct tap_source *)source)->tap;
}

static int fd(void *source)
{
	return tap_fd(tap_of(source));
}

static void count(void *source)
{
	tap_count(tap_of(source));
}

static int64_t next_time(void *source)
{
	return tap_next_time(tap_of(source));
}

static int drain_until(void *source, int64_t time, struct error *error)
{
	(void)error;
	tap_poll(tap_of(source), time);
	return SOURCE_GO_ON;
}

const struct source_type tap_source = {
	.open = open_source,
	.close = close_source,
	.ops = { next_time, drain_until, .fd = fd, .wake = count, .finish = count,
	         .overflows = true },
};
