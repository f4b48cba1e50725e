#include "daemon/daemon.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/clock_watch.h"
#include "daemon/metrics.h"
#include "daemon/notify.h"
#include "daemon/privilege.h"
#include "daemon/reload.h"
#include "daemon/sources.h"
#include "daemon/state_lock.h"
#include "kernel/pins.h"
#include "output/sink/output.h"
#include "source/capture/live.h"

struct daemon {
	struct sensor sensor;
	struct sources *sources;
	struct reload *reload;
	struct metrics *metrics;
	struct clock_watch clock;
	struct notify notify;
	int signals, state_lock;
	bool stopping;
};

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

static int open_counters(struct daemon *d, struct error *error)
{
	return counters_open(&d->sensor.counters) || clock_watch_init(&d->clock, d->sensor.counters)
	               ? error_no_memory(error)
	               : 0;
}

static int open_capture(struct sensor *s, struct error *error)
{
	const struct capture_live_options options = { .interface = s->config->sensor.interface,
		                                      .filter = s->config->input.filter };

	return s->config->sensor.no_capture
	               ? 0
	               : capture_live_open(&s->capture, &options, s->counters, error);
}

static int lock_state_folder(struct daemon *d, struct error *error)
{
	const struct config *c = d->sensor.config;

	if (mkdir(c->daemon.state_dir, 0700) && errno != EEXIST)
		return error_set(
			error, -EIO,
			"%s: cannot make the state folder: %m; choose another with --state-dir",
			c->daemon.state_dir);
	d->state_lock = state_lock_take(c->daemon.state_dir, c->sensor.follow.count, error);
	return d->state_lock < 0 ? -EIO : 0;
}

/* Logs the error. -EINVAL is wrong usage, such as a bad filter. */
static enum exit_status fail(int err, const struct error *error)
{
	log_error("%s", error->text);
	return err == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
}

static enum exit_status start(struct daemon *d)
{
	struct sensor *s = &d->sensor;
	const struct config *c = s->config;
	struct error error;
	int err;

	if ((err = sources_check(c, &error)) || (err = open_signals(d, &error)))
		return fail(err, &error);

	/* Fork the privileged process, and become the user. This thread keeps its capabilities. */
	if ((err = privilege_begin(c, &error)) || (err = open_counters(d, &error)))
		return fail(err, &error);

	/* Capture comes first: missing privileges are the commonest failure. */
	if ((err = open_capture(s, &error)))
		return fail(err, &error);

	/* The lock comes before the spools: a daemon that is refused must change nothing. */
	if ((err = lock_state_folder(d, &error)) ||
	    (err = metrics_open(&d->metrics, c->daemon.metrics, c->output.spool_bytes, s->counters,
	                        &error)))
		return fail(err, &error);

	/* Load the rules, and open the outputs' files and keys. */
	const struct pipeline_options options = { &c->detection, &c->output, s->counters,
		                                  c->daemon.state_dir };
	enum exit_status status = pipeline_open(&s->pipeline, &options);
	if (status != EXIT_DONE)
		return status;
	metrics_watch(d->metrics, pipeline_alerting(s->pipeline));

	/* Attach to the kernel, which is the last that needs capabilities. */
	if (reload_open(&d->reload, c, s->pipeline, s->counters, &d->notify, &error) ||
	    sources_open(&d->sources, s, &error))
		return fail(-EIO, &error);

	/* Drop the capabilities, and filter system calls. */
	if (privilege_drop(&error))
		return fail(-EIO, &error);

	/* Only now read what others wrote: the spool, the servers' answers, /proc and the logs. */
	if ((err = output_start(pipeline_output(s->pipeline), &error)))
		return fail(err, &error);
	return sources_start(d->sources, &error) ? fail(-EIO, &error) : EXIT_DONE;
}

static void take_signals(struct daemon *d)
{
	struct signalfd_siginfo info;

	while (read(d->signals, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo != SIGHUP) {
			d->stopping = true;
			continue;
		}
		output_reopen(pipeline_output(d->sensor.pipeline));
		reload_request(d->reload);
	}
}

static int turn(struct daemon *d, struct error *error)
{
	int signalled = sources_wait(d->sources, d->signals, error), err;

	if (signalled < 0)
		return signalled;
	/* What arrived during the wait may have the new clock's times. */
	int64_t step = clock_watch_step(&d->clock);
	if (step)
		pipeline_clock_stepped(d->sensor.pipeline, step);
	if ((err = sources_drain(d->sources, error)))
		return err;
	output_flush(pipeline_output(d->sensor.pipeline));
	if (signalled)
		take_signals(d);
	reload_turn(d->reload, sources_reloaded, d->sources);
	metrics_turn(d->metrics);
	notify_alive(&d->notify);
	return privilege_check(error);
}

static enum exit_status watch(struct daemon *d)
{
	struct error error;
	int err = 0;

	if (pins_were_left() && d->sensor.config->detection.enforce.mode != ENFORCE_BLOCK) {
		log_warning("lifted the address rules that an earlier run left in force");
		pins_lift();
	}
	log_info("ready");
	notify_ready(&d->notify, "watching");
	while (!err && !d->stopping && !output_stopped(pipeline_output(d->sensor.pipeline)))
		err = turn(d, &error);

	notify_stopping(&d->notify);
	sources_finish(d->sources);
	enum exit_status status = pipeline_finish(d->sensor.pipeline);
	sources_commit(d->sources);
	return err ? fail(-EIO, &error) : status;
}

enum exit_status daemon_run(const struct config *config)
{
	struct daemon d = { .sensor.config = config, .signals = -1, .state_lock = -1 };

	notify_open(&d.notify);
	enum exit_status status = start(&d);
	bool has_run = status == EXIT_DONE;
	if (has_run)
		status = watch(&d);

	/* A failure leaves the address rules as it found them: a restart follows. */
	if (has_run ? d.stopping || status == EXIT_DONE : !pins_were_left())
		pins_lift();
	sources_close(d.sources);
	capture_live_close(d.sensor.capture);
	pipeline_close(d.sensor.pipeline);
	reload_close(d.reload);
	metrics_close(d.metrics);
	counters_close(d.sensor.counters);
	notify_close(&d.notify);
	privilege_end();
	if (d.state_lock >= 0)
		close(d.state_lock);
	if (d.signals >= 0)
		close(d.signals);
	return status;
}
