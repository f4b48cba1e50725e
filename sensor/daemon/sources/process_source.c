/* The kernel's records of processes and sockets. It has no state beyond the sensor's `proc`. */
#include <stdlib.h>

#include "base/log.h"
#include "base/timestamp.h"
#include "daemon/framework_list.h"
#include "daemon/sources/source_type.h"
#include "source/process/proc.h"

static void take_socket_event(void *context, const struct socket_event *event)
{
	flow_table_socket_event(context, event);
}

static int open_proc(struct sensor *sensor, struct error *error)
{
	struct proc_options options = {
		.cgroup = sensor->config->sensor.cgroup,
		.backend = sensor->config->sensor.attribution,
		.on_socket_event = take_socket_event,
		.socket_event_context = sensor->flows,
		.events = pipeline_sink(sensor->pipeline),
		.exec_events = pipeline_wants(sensor->pipeline, ACTION_PROCESS, STAGE_WHOLE),
		.counters = sensor->counters,
	};
	struct proc_framework *list =
		framework_list(pipeline_knowledge(sensor->pipeline), &options.framework_count);

	options.frameworks = list;
	int err = list ? proc_open(&sensor->proc, &options, error) : error_no_memory(error);
	free(list);
	return err;
}

static int open_source(void **out, struct sensor *sensor, struct error *error)
{
	int err = sensor->flows ? open_proc(sensor, error) : 0;

	if (!sensor->proc)
		return err;
	*out = sensor;
	if (proc_backend(sensor->proc) == PROC_EBPF) {
		flow_table_expect_socket_events(sensor->flows);
		return 0;
	}
	const char *reason = proc_fallback_reason(sensor->proc);
	log_warning(
		"processes come from sock_diag and procfs, which miss many short connections%s%s",
		reason ? "; eBPF is unavailable: " : "", reason ? reason : "");
	return 0;
}

static struct proc *proc_of(void *source)
{
	return ((struct sensor *)source)->proc;
}

static int start(void *source, struct error *error)
{
	return proc_start(proc_of(source), error);
}

static void reloaded(void *source)
{
	struct sensor *sensor = source;
	struct error error;
	size_t count;
	struct proc_framework *list = framework_list(pipeline_knowledge(sensor->pipeline), &count);

	proc_set_exec_events(sensor->proc,
	                     pipeline_wants(sensor->pipeline, ACTION_PROCESS, STAGE_WHOLE));
	if (list ? proc_set_frameworks(sensor->proc, list, count, &error) : error_no_memory(&error))
		log_error("the old frameworks' imports stay watched: %s", error.text);
	free(list);
}

static void close_source(void *source)
{
	proc_close(proc_of(source));
}

static int fd(void *source)
{
	return proc_fd(proc_of(source));
}

/* A connect with no route is known by the silence after it, so time must pass without records. */
static void wake(void *source)
{
	struct sensor *sensor = source;
	int64_t silent_until = proc_next_time(sensor->proc) - 1,
		time = sensor->woke_at - PACKET_DELAY;

	proc_poll(sensor->proc, time < silent_until ? time : silent_until);
}

static int64_t next_time(void *source)
{
	return proc_next_time(proc_of(source));
}

static int drain_until(void *source, int64_t time, struct error *error)
{
	(void)error;
	proc_poll(proc_of(source), time);
	return SOURCE_GO_ON;
}

/* The silence after a connect with no route will not come now, so it is assumed. */
static void finish(void *source)
{
	proc_poll(proc_of(source), timestamp_now() + SECOND);
}

const struct source_type process_source = {
	.open = open_source,
	.start = start,
	.reloaded = reloaded,
	.close = close_source,
	.ops = { next_time, drain_until, .fd = fd, .wake = wake, .finish = finish,
	         .overflows = true },
};
