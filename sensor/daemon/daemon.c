#include "daemon/daemon.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "daemon/clock_watch.h"
#include "daemon/following.h"
#include "daemon/metrics.h"
#include "daemon/notify.h"
#include "daemon/privilege.h"
#include "daemon/recorder.h"
#include "daemon/reload.h"
#include "daemon/state_lock.h"
#include "engine/pipeline.h"
#include "enrich/knowledge.h"
#include "flow/flow_table.h"
#include "output/sink/output.h"
#include "source/capture/live.h"
#include "source/capture/tap_source.h"
#include "source/logs/reader.h"
#include "source/process/proc.h"
#include "source/tls/tls_source.h"

#define PACKETS_AT_ONCE 4096
/* Packets arrive in batches, so whatever is merged with them by time waits this long. */
#define PACKET_DELAY_MS (3 * CAPTURE_LIVE_DELAY_MS)
/* At the stop, a flood must not keep the daemon reading. */
#define LAST_BATCHES 64

struct daemon {
	const struct config *config;
	struct counters *counters;
	struct pipeline *pipeline;
	struct capture_live *capture;
	struct proc *proc;
	struct flow_table *net;
	struct tls_reader *tls;
	struct tap_source *tap;
	struct recorder *recorder;
	struct following *following;
	struct buffer key_file;
	struct reload *reload;
	struct metrics *metrics;
	struct clock_watch clock;
	struct notify notify;
	int signals, state_lock;
	int64_t next_tick;
	bool stopping;
};

static void take_notice(void *context, const struct socket_event *notice)
{
	struct daemon *d = context;

	flow_table_socket_event(d->net, notice);
}

static void read_packet(void *context, const struct packet *packet)
{
	struct daemon *d = context;

	tls_source_poll(d->tls, packet->time);
	proc_poll(d->proc, packet->time);
	flow_table_packet(d->net, packet);
	pipeline_advance(d->pipeline, packet->time);
}

static void take_packet(void *context, const struct packet *packet)
{
	struct daemon *d = context;

	tap_source_poll(d->tap, packet->time);
	read_packet(d, packet);
}

static bool find_owner(void *context, int64_t now, enum transport transport, uint64_t netns,
                       const struct endpoint *client, const struct endpoint *server,
                       bool roles_certain, struct socket_owner *out)
{
	struct daemon *d = context;

	return proc_lookup(d->proc, now, transport, netns, client, server, roles_certain, out);
}

static int open_signals(struct daemon *d, struct error *error)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGHUP);
	sigprocmask(SIG_BLOCK, &set, NULL);
	d->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return d->signals < 0 ? error_set(error, -EIO, "cannot wait for signals: %m") : 0;
}

static int open_state(struct daemon *d, struct error *error)
{
	const char *folder = d->config->state_dir;

	if (mkdir(folder, 0700) && errno != EEXIST)
		return error_set(
			error, -EIO,
			"%s: cannot make the state folder: %m; choose another with --state-dir",
			folder);
	/* Before the spools are opened: a daemon that is refused must change nothing. */
	if ((d->state_lock = state_lock_take(folder, d->config->follow.count, error)) < 0)
		return d->state_lock;
	buffer_printf(&d->key_file, "%s/redaction.key", folder);
	return d->key_file.failed ? error_no_memory(error) : 0;
}

/* Capture comes first: missing privileges are the commonest failure, and explain the others. */
static int open_capture(struct daemon *d, struct error *error)
{
	const struct capture_live_options options = { .interface = d->config->interface,
		                                      .filter = d->config->filter };

	if (counters_open(&d->counters) || clock_watch_init(&d->clock, d->counters))
		return error_no_memory(error);
	return d->config->no_capture ? 0
	                             : capture_live_open(&d->capture, &options, d->counters, error);
}

static int check_usage(const struct config *c, struct error *error)
{
	if (c->no_capture && !c->follow.count)
		return error_set(error, -EINVAL,
		                 "--no-capture leaves nothing to read; name a log with --follow");
	if (c->no_capture && (c->record || c->read_tls))
		return error_set(error, -EINVAL, "%s needs packets; drop it, or drop --no-capture",
		                 c->record ? "--record" : "--read-tls");
	int err = following_check(c, error);
	return !err && c->log_format ? log_reader_check_format(c->log_format, error) : err;
}

static void ask_for_what_rules_need(struct daemon *d)
{
	proc_set_exec_events(d->proc, pipeline_wants(d->pipeline, ACTION_PROCESS, STAGE_WHOLE));
	flow_table_set_want_responses(d->net,
	                              pipeline_wants(d->pipeline, ACTION_HTTP, STAGE_RESPONSE));
}

/* The frameworks as proc takes them, for the caller to free. NULL when memory runs out. */
static struct proc_framework *list_frameworks(const struct daemon *d, size_t *count)
{
	const struct knowledge *k = pipeline_knowledge(d->pipeline);
	struct proc_framework *list = calloc(k->frameworks.count + 1, sizeof(*list));

	for (*count = 0; list && *count < k->frameworks.count; ++*count) {
		const struct framework *f = &k->frameworks.rows[*count];

		list[*count] = (struct proc_framework){ f->name, f->imports.items, f->imports.count,
			                                f->memory.items, f->memory.count };
	}
	return list;
}

static int open_proc(struct daemon *d, struct proc_options options, struct error *error)
{
	struct proc_framework *list = list_frameworks(d, &options.framework_count);

	options.frameworks = list;
	int err = list ? proc_open(&d->proc, &options, error) : error_no_memory(error);
	free(list);
	return err;
}

static void reload_frameworks(struct daemon *d)
{
	struct error error;
	size_t count;
	struct proc_framework *list = list_frameworks(d, &count);

	if (list ? proc_set_frameworks(d->proc, list, count, &error) : error_no_memory(&error))
		log_error("the old frameworks' imports stay watched: %s", error.text);
	free(list);
}

static int open_sensor(struct daemon *d, struct error *error)
{
	const struct flow_table_options net = { .events = pipeline_sink(d->pipeline),
		                                .counters = d->counters,
		                                .lookup = find_owner,
		                                .lookup_context = d,
		                                .record = d->recorder ? recorder_take : NULL,
		                                .record_context = d->recorder,
		                                .owned_only = d->config->cgroup != NULL };
	const struct proc_options proc = { .cgroup = d->config->cgroup,
		                           .backend = d->config->attribution,
		                           .on_socket_event = take_notice,
		                           .socket_event_context = d,
		                           .events = net.events,
		                           .counters = d->counters };
	int err = flow_table_open(&d->net, &net, error);

	if (err || (err = open_proc(d, proc, error)))
		return err;
	ask_for_what_rules_need(d);
	if (proc_backend(d->proc) == PROC_PROCFS) {
		const char *reason = proc_fallback_reason(d->proc);

		log_warning("processes come from sock_diag and procfs, which miss many short "
		            "connections%s%s",
		            reason ? "; eBPF is unavailable: " : "", reason ? reason : "");
	} else {
		flow_table_expect_socket_events(d->net);
		d->tap = tap_source_open(&(struct tap_source_options){
			d->config, d->counters, d->net, d->capture, read_packet, d });
	}
	return tls_source_open(&d->tls, d->config, d->proc, d->pipeline, d->counters, error);
}

static void rules_changed(void *context)
{
	struct daemon *d = context;

	if (d->proc) {
		ask_for_what_rules_need(d);
		reload_frameworks(d);
	}
}

/* Comes between a wait and the reading of whatever arrived during it. */
static void watch_clock(struct daemon *d)
{
	int64_t step = clock_watch_step(&d->clock);

	if (step)
		pipeline_clock_stepped(d->pipeline, step);
}

static void take_signals(struct daemon *d)
{
	struct signalfd_siginfo info;

	while (read(d->signals, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo != SIGHUP) {
			d->stopping = true;
			continue;
		}
		output_reopen(pipeline_output(d->pipeline));
		reload_request(d->reload);
	}
}

/* No packet older than `time` is waiting, so all that is merged with packets may catch up. */
static void catch_up(struct daemon *d, int64_t time)
{
	tap_source_poll(d->tap, time);
	tls_source_poll(d->tls, time);
	proc_poll(d->proc, time);
	flow_table_advance(d->net, time);
	pipeline_advance(d->pipeline, time);
}

static int turn(struct daemon *d, struct error *error)
{
	struct pollfd fds[] = { { .fd = d->signals, .events = POLLIN },
		                { .fd = proc_fd(d->proc), .events = POLLIN },
		                { .fd = capture_live_fd(d->capture), .events = POLLIN },
		                { .fd = tap_source_fd(d->tap), .events = POLLIN },
		                { .fd = tls_source_fd(d->tls), .events = POLLIN } };

	if (poll(fds, COUNT_OF(fds), following_turn(d->following, PROC_POLL_MILLISECONDS)) < 0 &&
	    errno != EINTR)
		return error_set(error, -EIO, "cannot wait for packets: %m");
	watch_clock(d);
	tls_source_find_agents(d->tls);
	int64_t now = timestamp_now();
	int packets = capture_live_dispatch(d->capture, PACKETS_AT_ONCE, take_packet, d, error);
	if (packets < 0)
		return packets;
	if (packets < PACKETS_AT_ONCE) {
		catch_up(d, now - PACKET_DELAY_MS * MILLISECOND);
		if (fds[1].revents || fds[3].revents)
			tap_source_poll(d->tap, now);
		if (fds[1].revents)
			proc_poll(d->proc, now);
	}
	output_flush(pipeline_output(d->pipeline));
	if (timestamp_monotonic() >= d->next_tick) {
		d->next_tick = timestamp_monotonic() + SECOND;
		capture_live_tick(d->capture);
		tap_source_count(d->tap);
	}
	if (fds[0].revents)
		take_signals(d);
	return 0;
}

static void turn_without_capture(struct daemon *d)
{
	struct pollfd signals = { .fd = d->signals, .events = POLLIN };
	int wait = following_turn(d->following, PROC_POLL_MILLISECONDS);

	output_flush(pipeline_output(d->pipeline));
	if (poll(&signals, 1, wait) > 0)
		take_signals(d);
	watch_clock(d);
}

/* What happened before the signal is still reported. */
static void drain(struct daemon *d)
{
	struct error ignored;

	poll(NULL, 0, PACKET_DELAY_MS);
	for (int i = 0; i < LAST_BATCHES; i++)
		if (capture_live_dispatch(d->capture, PACKETS_AT_ONCE, take_packet, d, &ignored) <=
		    0)
			break;
	tap_source_poll(d->tap, timestamp_now());
	tap_source_count(d->tap);
	tls_source_finish(d->tls);
	/* A connect with no route is known by the silence after it, which will not come now. */
	proc_poll(d->proc, timestamp_now() + SECOND);
	capture_live_tick(d->capture);
	flow_table_finish(d->net);
	recorder_close(d->recorder); /* before its counters are written */
	d->recorder = NULL;
}

static enum exit_status fail(const struct error *error)
{
	log_error("%s", error->text);
	return EXIT_FAILED;
}

/* The first that reads what others wrote, so it comes after the drop of privileges. */
static int start_reading(struct daemon *d, struct error *error)
{
	int err = d->proc ? proc_start(d->proc, error) : 0;

	if (err)
		return err;
	tls_source_find_agents(d->tls);
	return following_start(d->following, d->config, d->counters, error);
}

static enum exit_status open_and_watch(struct daemon *d)
{
	struct error error;
	int err = 0;

	if ((err = check_usage(d->config, &error)) || open_signals(d, &error) ||
	    (err = privilege_begin(d->config, &error)) || (err = open_capture(d, &error)) ||
	    open_state(d, &error) ||
	    (err = metrics_open(&d->metrics, d->config, d->counters, &error))) {
		fail(&error);
		return err == -EINVAL ? EXIT_USAGE : EXIT_FAILED; /* such as a bad filter */
	}
	const struct pipeline_options options = { .config = d->config,
		                                  .counters = d->counters,
		                                  .live = true,
		                                  .key_file = buffer_text(&d->key_file) };
	enum exit_status status = pipeline_open(&d->pipeline, &options);
	if (status != EXIT_DONE)
		return status;
	metrics_watch(d->metrics, d->pipeline);
	if (reload_open(&d->reload, d->config, d->pipeline, d->counters, &d->notify, &error) ||
	    recorder_open(&d->recorder, d->config, d->pipeline, d->counters, &error) ||
	    (d->capture && open_sensor(d, &error)) ||
	    following_open(&d->following, d->config, d->pipeline, d->counters, &error) ||
	    privilege_drop(&error))
		return fail(&error);
	if ((err = output_start(pipeline_output(d->pipeline), &error)) ||
	    start_reading(d, &error)) {
		fail(&error);
		return err == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
	}
	log_info("ready");
	notify_ready(&d->notify, "watching");
	while (!err && !d->stopping && !output_stopped(pipeline_output(d->pipeline))) {
		if (d->capture)
			err = turn(d, &error);
		else
			turn_without_capture(d);
		reload_turn(d->reload, rules_changed, d);
		metrics_turn(d->metrics);
		notify_alive(&d->notify);
		if (!err)
			err = privilege_check(&error);
	}
	notify_stopping(&d->notify);
	following_catch_up(d->following);
	if (d->capture)
		drain(d);
	status = pipeline_finish(d->pipeline);
	following_finish(d->following);
	return err ? fail(&error) : status;
}

enum exit_status daemon_run(const struct config *config)
{
	struct daemon d = { .config = config, .signals = -1, .state_lock = -1 };

	notify_open(&d.notify);
	enum exit_status status = open_and_watch(&d);
	tap_source_close(d.tap);
	capture_live_close(d.capture);
	tls_source_close(d.tls);
	recorder_close(d.recorder);
	flow_table_close(d.net);
	proc_close(d.proc);
	pipeline_close(d.pipeline);
	reload_close(d.reload);
	metrics_close(d.metrics);
	following_close(d.following); /* after all that may hold its events' paths */
	counters_close(d.counters);
	buffer_free(&d.key_file);
	notify_close(&d.notify);
	privilege_end();
	if (d.state_lock >= 0)
		close(d.state_lock);
	if (d.signals >= 0)
		close(d.signals);
	return status;
}
