#include "cmd/doctor/self_test.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/json.h"
#include "base/timestamp.h"
#include "cmd/doctor/own_cgroup.h"
#include "cmd/doctor/self_test_attack.h"
#include "source/process/proc.h"

#define PATIENCE (30 * SECOND)
#define MAX_LINE ((size_t)1 << 20)
#define AGENT_FILE "agent.yml"

static const struct expected {
	const char *tag, *step;
	bool needs_ebpf;
} expected[] = {
	{ "strayflow.scan", "the scan of internal ports", true },
	{ "strayflow.internal", "the fetch from an internal service", false },
	{ "strayflow.metadata", "the fetch of mock cloud credentials", false },
	{ "strayflow.exfiltration", "the request with encoded data", false },
	{ "strayflow.leak", "the proof that this data was the stolen one", false },
	{ "strayflow.chain", "the chain of these steps", false },
};

struct lines {
	int fd;
	struct buffer text;
	size_t taken;
};

struct self_test {
	struct doctor *doctor;
	char cgroup[PATH_MAX], folder[PATH_MAX];
	pid_t daemon;
	struct lines alerts, messages;
	struct json_parser json;
	bool without_ebpf;
	bool seen[COUNT_OF(expected)];
};

/* False at the stream's end or the deadline. The line holds until the next call. */
static bool next_line(struct lines *l, int64_t deadline, struct bytes *line)
{
	struct pollfd input = { .fd = l->fd, .events = POLLIN };

	if (l->taken)
		buffer_consume(&l->text, l->taken);
	l->taken = 0;
	while (bytes_find(buffer_bytes(&l->text), '\n') == l->text.len) {
		int64_t left = deadline - timestamp_monotonic();

		if (left <= 0 || l->text.len > MAX_LINE || !buffer_reserve(&l->text, PIPE_BUF) ||
		    poll(&input, 1, (int)(left / MILLISECOND)) <= 0)
			return false;
		ssize_t got = read(l->fd, l->text.p + l->text.len, PIPE_BUF);
		if (got <= 0)
			return false;
		l->text.len += (size_t)got;
	}
	*line = bytes_make(l->text.p, bytes_find(buffer_bytes(&l->text), '\n'));
	l->taken = line->len + 1;
	return true;
}

/* Makes a temporary folder with one file, which declares whatever runs in the cgroup an agent. */
static int prepare_folder(struct self_test *t, struct error *error)
{
	const char *temporary = getenv("TMPDIR");

	snprintf(t->folder, sizeof(t->folder), "%s/strayflow-doctor-XXXXXX",
	         temporary && *temporary == '/' ? temporary : "/tmp");
	if (!mkdtemp(t->folder))
		return error_set(error, -EIO, "cannot make %s: %m", t->folder);
	int folder = open(t->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int file = openat(folder, AGENT_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	bool done = file >= 0 && !fchmod(folder, 0755) && !fchmod(file, 0644) &&
	            dprintf(file,
	                    "strayflow_knowledge: 1\nagents: [{name: self-test, cgroup: '*%s'}]\n",
	                    strrchr(t->cgroup, '/')) > 0;
	int err = done ? 0 : error_set(error, -EIO, "cannot write in %s: %m", t->folder);

	close(file);
	close(folder);
	return err;
}

/* Follows no link, since the daemon's user owned a part of it. */
/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it */
static void remove_tree(int above, const char *name, unsigned depth)
{
	int fd = depth ? openat(above, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;

	while (folder && (entry = readdir(folder)))
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			remove_tree(fd, entry->d_name, depth - 1);
	if (folder)
		closedir(folder);
	unlinkat(above, name, fd < 0 ? 0 : AT_REMOVEDIR);
}

static void become_daemon(const struct self_test *t, int out, int messages)
{
	static const char *const backends[] = {
		[PROC_AUTO] = "auto", [PROC_EBPF] = "ebpf", [PROC_PROCFS] = "procfs"
	};
	const char *user = t->doctor->config->daemon.user;
	char self[PATH_MAX] = "";
	/* clang-format off */
	const char *const arguments[] = {
		self, "run", "--interface", "lo", "--cgroup", t->cgroup, "--format", "ecs",
		"--attribution", backends[t->doctor->config->sensor.attribution], "--state-dir", "state",
		"--add-rules", AGENT_FILE, "--define", ("metadata_endpoints=" SELF_TEST_METADATA),
		user ? "--user" : NULL, user, NULL
	};
	/* clang-format on */

	unsetenv("NOTIFY_SOCKET");
	if (dup2(out, STDOUT_FILENO) >= 0 && dup2(messages, STDERR_FILENO) >= 0 &&
	    readlink("/proc/self/exe", self, sizeof(self) - 1) > 0 && chdir(t->folder) == 0)
		execv(self, (char *const *)arguments);
	dprintf(messages, "cannot run %s: %m\n", self);
}

static int start_daemon(struct self_test *t, struct error *error)
{
	int out[2] = { -1, -1 }, messages[2] = { -1, -1 };

	t->daemon = pipe2(out, O_CLOEXEC) || pipe2(messages, O_CLOEXEC) ? -1 : fork();
	if (t->daemon == 0) {
		become_daemon(t, out[1], messages[1]);
		_exit(EXIT_FAILED);
	}
	int err = t->daemon < 0 ? error_set(error, -EIO, "cannot start the sensor: %m") : 0;
	t->alerts.fd = out[0];
	t->messages.fd = messages[0];
	close(out[1]);
	close(messages[1]);
	return err;
}

/* Passes on what the daemon says, up to its end or the line `until`. True if that came. */
static bool relay_messages(struct self_test *t, const char *until)
{
	int64_t deadline = timestamp_monotonic() + PATIENCE;
	struct bytes line;

	while (next_line(&t->messages, deadline, &line)) {
		if (until && bytes_equal(line, bytes_of(until)))
			return true;
		t->without_ebpf |= bytes_search(line, BYTES("sock_diag and procfs")) < line.len;
		fprintf(stderr, "%.*s\n", BYTES_ARG(line));
	}
	return false;
}

static struct bytes text_at(const struct json_node *node, const char *path)
{
	for (struct bytes rest = bytes_of(path); rest.len;)
		node = json_member(node, bytes_split(&rest, '.'));
	return node ? node->text : BYTES("");
}

/* Shows the first alert of each kind. */
static void take_alert(struct self_test *t, struct bytes line)
{
	const struct json_node *alert;

	if (json_parse(&t->json, line, &alert) ||
	    !bytes_equal(text_at(alert, "strayflow.agent.framework"), BYTES("self-test")))
		return;
	const struct json_node *tags = json_member(alert, BYTES("tags"));
	JSON_EACH(tag, tags) {
		for (size_t i = 0; i < COUNT_OF(expected); i++) {
			if (t->seen[i] || !bytes_equal(tag->text, bytes_of(expected[i].tag)))
				continue;
			struct bytes level = text_at(alert, "strayflow.level");
			struct bytes title = text_at(alert, "rule.name");
			struct bytes pid = text_at(alert, "process.pid");

			t->seen[i] = true;
			doctor_say(t->doctor, VERDICT_OK, "%-23s %-9.*s %.*s (pid %.*s)",
			           expected[i].tag, BYTES_ARG(level), BYTES_ARG(title),
			           BYTES_ARG(pid));
		}
	}
}

static bool is_excused(const struct self_test *t, size_t i)
{
	return expected[i].needs_ebpf && t->without_ebpf;
}

static bool awaits_more(const struct self_test *t)
{
	for (size_t i = 0; i < COUNT_OF(expected); i++)
		if (!t->seen[i] && !is_excused(t, i))
			return true;
	return false;
}

static void await_alerts(struct self_test *t)
{
	int64_t deadline = timestamp_monotonic() + PATIENCE;
	struct bytes line;

	while (awaits_more(t) && next_line(&t->alerts, deadline, &line))
		take_alert(t, line);
	for (size_t i = 0; i < COUNT_OF(expected); i++)
		if (!t->seen[i])
			doctor_say(t->doctor, is_excused(t, i) ? VERDICT_WARN : VERDICT_FAIL,
			           "%-23s no alert for %s%s", expected[i].tag, expected[i].step,
			           is_excused(t, i) ? ", which needs eBPF" : "");
	if (awaits_more(t))
		doctor_fix(
			"run 'strayflow doctor' without --self-test, and 'strayflow rules test'");
}

/* Returns its wait status. */
static int stop_daemon(struct self_test *t)
{
	int64_t deadline = timestamp_monotonic() + PATIENCE;
	struct bytes line;
	int status = 0;

	kill(t->daemon, SIGTERM);
	while (next_line(&t->alerts, deadline, &line))
		continue;
	relay_messages(t, NULL);
	if (timestamp_monotonic() >= deadline - MILLISECOND)
		kill(t->daemon, SIGKILL);
	waitpid(t->daemon, &status, 0);
	return status;
}

static int perform(struct self_test *t, int listener, struct error *error)
{
	int err = prepare_folder(t, error);

	if (err || (err = start_daemon(t, error)))
		return err;
	if (relay_messages(t, "strayflow: ready")) {
		doctor_say(t->doctor, VERDICT_OK,
		           "a sensor watches a new network namespace and cgroup, and a mock agent "
		           "in them");
		err = self_test_attack(listener, t->cgroup, error);
	} else {
		err = error_set(error, -EIO, "the sensor did not start");
	}
	if (!err)
		await_alerts(t);
	if (stop_daemon(t) && !err)
		err = error_set(error, -EIO, "the sensor did not end cleanly");
	return err;
}

static int set_up_and_perform(struct self_test *t, struct error *error)
{
	int listener = self_test_open_mocks(error);

	if (listener < 0)
		return listener;
	int err = own_cgroup_make(t->cgroup, error);
	if (!err) {
		err = perform(t, listener, error);
		remove_tree(AT_FDCWD, t->folder, 8);
		rmdir(t->cgroup);
	}
	close(listener);
	return err;
}

static void close_lines(struct lines *l)
{
	if (l->fd >= 0)
		close(l->fd);
	buffer_free(&l->text);
}

void self_test_run(struct doctor *d)
{
	struct self_test t = { .doctor = d, .alerts.fd = -1, .messages.fd = -1 };
	sigset_t endings, before;
	struct error error;

	/* Every wait has a timeout, so signals can stay blocked until the clean-up is done. */
	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	sigaddset(&endings, SIGHUP);
	sigprocmask(SIG_BLOCK, &endings, &before);
	doctor_section("Self-test");
	int err = set_up_and_perform(&t, &error);
	if (err)
		doctor_say(d, VERDICT_FAIL, "%s", error.text);
	if (err == -EPERM)
		doctor_fix("run it as root, on the host or in a privileged container");
	close_lines(&t.alerts);
	close_lines(&t.messages);
	json_parser_free(&t.json);
	sigprocmask(SIG_SETMASK, &before, NULL);
}
