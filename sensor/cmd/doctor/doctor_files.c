#include "cmd/doctor/doctor_files.h"

#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "cmd/doctor/doctor_redis.h"
#include "daemon/metrics_server.h"
#include "daemon/privilege.h"
#include "daemon/sources.h"
#include "output/format/encoder.h"
#include "output/format/encoder_table.h"
#include "output/sink/sink.h"
#include "output/sink/sink_table.h"
#include "redis/url.h"
#include "source/logs/reader.h"

#define LOW_DISK_BYTES ((uint64_t)256 << 20)

static void check_log(struct doctor *d, const char *pattern)
{
	glob_t found = { 0 };
	size_t readable = 0;

	if (glob(pattern, 0, NULL, &found)) {
		doctor_say(d, VERDICT_WARN, "%s: no such file is in sight; it is read once it is",
		           pattern);
		doctor_fix("check the path, and the rights to its folder");
	}
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i];
		struct stat info;

		if (faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) || stat(path, &info)) {
			doctor_say(d, VERDICT_FAIL, "%s: %m", path);
			doctor_fix("run it as root, or as a user who may read the log");
		} else if (!S_ISREG(info.st_mode)) {
			doctor_say(d, VERDICT_WARN, "%s is no regular file, and is not read", path);
			doctor_fix("name files, as in 'FOLDER/*.log'");
		} else {
			readable++;
		}
	}
	if (readable)
		doctor_say(d, VERDICT_OK, "%s: %zu readable", pattern, readable);
	globfree(&found);
}

void doctor_check_logs(struct doctor *d)
{
	const struct config *c = d->config;
	struct error error;

	if (!c->sensor.follow.count && !c->sensor.no_capture)
		return;
	doctor_section("Logs");
	if (!c->sensor.follow.count) {
		doctor_say(d, VERDICT_FAIL, "--no-capture leaves nothing to read");
		doctor_fix("name a log with --follow");
	}
	if (c->input.logs.format && log_reader_check_format(c->input.logs.format, &error))
		doctor_say(d, VERDICT_FAIL, "%s", error.text);
	bool usable = !sources_check(c, &error);
	if (!usable)
		doctor_say(d, VERDICT_FAIL, "%s", error.text);
	for (size_t i = 0; i < c->sensor.follow.count; i++) {
		if (!strstr(c->sensor.follow.items[i], "://"))
			check_log(d, c->sensor.follow.items[i]);
		else if (usable)
			doctor_check_redis(d, c->sensor.follow.items[i], REDIS_WORKER);
	}
}

/* A file or folder that is there and can be written to, or that can be made. */
static void check_writable(struct doctor *d, const char *what, const char *path, bool folder)
{
	char copy[PATH_MAX];
	struct statvfs disk;
	struct stat info;
	bool absent = stat(path, &info) != 0;

	snprintf(copy, sizeof(copy), "%s", path);
	const char *place = absent && errno == ENOENT ? dirname(copy) : path;
	if (faccessat(AT_FDCWD, place, W_OK, AT_EACCESS)) {
		doctor_say(d, VERDICT_FAIL, "%s %s: cannot write to %s: %m", what, path, place);
		doctor_fix(
			"make the folder and give this user the right to write, or name another");
	} else if (!absent && S_ISDIR(info.st_mode) != folder) {
		doctor_say(d, VERDICT_FAIL, "%s %s is %s folder", what, path, folder ? "no" : "a");
	} else if ((absent || folder || S_ISREG(info.st_mode)) && statvfs(place, &disk) == 0 &&
	           (uint64_t)disk.f_bavail * disk.f_frsize < LOW_DISK_BYTES) {
		doctor_say(d, VERDICT_WARN, "%s %s: only %ju MiB are free", what, path,
		           (uintmax_t)disk.f_bavail * disk.f_frsize >> 20);
		doctor_fix("make room, or name a place on another file system");
	} else {
		doctor_say(d, VERDICT_OK, "%s %s can be %s", what, path,
		           absent ? "made" : "written");
	}
}

static void check_server(struct doctor *d, const char *destination)
{
	static const atomic_bool no_bar;
	const struct sink_options options = { .destination = destination,
		                              .live = true,
		                              .cancel_fd = -1,
		                              .bar_shown = &no_bar,
		                              .counters = d->counters };
	struct error error;
	struct sink *sink;
	size_t sent = 0;

	if (sink_open(&sink, &options, &error)) {
		doctor_say(d, VERDICT_FAIL, "%s", error.text);
		return;
	}
	int err = redis_url_is(destination) ? 0 : sink->ops->send(sink, NULL, 0, &sent, &error);
	if (redis_url_is(destination))
		doctor_check_redis(d, destination, REDIS_WRITER);
	else if (err)
		doctor_server_failed(d, sink->name, err, &error);
	else
		doctor_say(d, VERDICT_OK, "%s %s", sink->name,
		           strstr(sink->name, "udp://") ? "has a route; UDP cannot show more"
		                                        : "accepts a connection");
	sink->ops->close(sink);
}

static void check_metrics(struct doctor *d)
{
	struct metrics_server *server = NULL;
	struct error error;
	int err = metrics_server_open(&server, d->config->daemon.metrics, &error);

	if (err)
		doctor_say(d, err == -EADDRINUSE ? VERDICT_WARN : VERDICT_FAIL, "%s", error.text);
	else
		doctor_say(d, VERDICT_OK, "metrics can be served on %s", d->config->daemon.metrics);
	if (err == -EADDRINUSE)
		doctor_fix(
			"unless it is the running sensor that listens there, choose another port");
	metrics_server_close(server);
}

void doctor_check_outputs(struct doctor *d)
{
	const struct config *c = d->config;
	const struct encoder_ops *format;
	struct error error;

	doctor_section("Outputs");
	if (c->output.format && encoder_find(&format, c->output.format, &error))
		doctor_say(d, VERDICT_FAIL, "%s", error.text);
	for (size_t i = 0; i < c->output.destinations.count || !i; i++) {
		const char *destination =
			c->output.destinations.count ? c->output.destinations.items[i] : "-";

		if (strcmp(destination, "-") == 0)
			doctor_say(d, VERDICT_OK, "alerts go to standard output");
		else if (sink_is_file(destination))
			check_writable(d, "the file", destination, false);
		else
			check_server(d, destination);
	}
	if (c->sensor.record)
		check_writable(d, "the recording", c->sensor.record, false);
	if (c->output.stats)
		check_writable(d, "the counters' file", c->output.stats, false);
	if (privilege_check_state_folder(c, &error))
		doctor_say(d, VERDICT_FAIL, "%s", error.text);
	else
		check_writable(d, "the state folder", c->daemon.state_dir, true);
	if (c->daemon.metrics)
		check_metrics(d);
}
