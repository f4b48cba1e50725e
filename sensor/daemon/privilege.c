#include "daemon/privilege.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "base/thread.h"
#include "daemon/privilege_agents.h"
#include "daemon/privilege_handlers.h"
#include "daemon/privilege_state.h"
#include "detect/rulefile.h"
#include "detect/rules.h"
#include "kernel/agent_maps.h"
#include "kernel/pins.h"
#include "kernel/tls_hooks.h"
#include "privsep/privsep_files.h"
#include "privsep/safe_path.h"
#include "privsep/syscall_filter.h"
#include "source/process/options.h"

#define CAPABILITY(number) (1ULL << (number))
#define TO_CHANGE_USER (CAPABILITY(CAP_SETUID) | CAPABILITY(CAP_SETGID))
#define NOBODY 65534
#define MAX_GROUPS 256

struct user {
	uid_t uid;
	gid_t gid, groups[MAX_GROUPS];
	int group_count;
	bool forced; /* it stays root, for lack of CAP_SETUID and CAP_SETGID */
};

static void take_account(struct user *u, const struct passwd *account)
{
	*u = (struct user){ account->pw_uid, account->pw_gid, .group_count = MAX_GROUPS };
	if (getgrouplist(account->pw_name, u->gid, u->groups, &u->group_count) < 0)
		u->group_count = 0;
}

/* A numeric user id needs no entry in /etc/passwd, which a container may lack. */
static int find_user(const char *name, struct user *u, struct error *error)
{
	const struct passwd *account = getpwnam(name ? name : "strayflow");
	uint64_t number = NOBODY;

	if (!account && name && !bytes_to_number(bytes_of(name), UINT32_MAX - 1, &number))
		return error_set(error, -EINVAL,
		                 "--user: there is no user '%s'; make one with 'useradd --system'",
		                 name);
	if (!account)
		account = name ? getpwuid((uid_t)number) : getpwnam("nobody");
	if (account)
		take_account(u, account);
	else
		*u = (struct user){ .uid = (uid_t)number, .gid = (gid_t)number };
	return 0;
}

static int choose_user_quietly(const char *name, struct user *u, struct error *error)
{
	*u = (struct user){ .uid = geteuid(), .gid = getegid() };
	if (!name && u->uid)
		return 0;
	int err = find_user(name, u, error);
	if (err || u->uid == geteuid() ||
	    (thread_capabilities() & TO_CHANGE_USER) == TO_CHANGE_USER)
		return err;
	if (name)
		return error_set(
			error, -EPERM,
			"--user: cannot become '%s' without CAP_SETUID and CAP_SETGID; start "
			"as root or as that user",
			name);
	*u = (struct user){ .uid = geteuid(), .gid = getegid(), .forced = true };
	return 0;
}

static int choose_user(const char *name, struct user *u, struct error *error)
{
	int err = choose_user_quietly(name, u, error);

	if (u->forced)
		log_warning(
			"the sensor keeps root's user id, for lack of CAP_SETUID and CAP_SETGID");
	return err;
}

/* A device or pipe is not granted, as that would let files such as /dev/null.1 be made. */
static void grant_output(struct grants *g, const char *path)
{
	struct walked w;

	if (!path || !strcmp(path, "-") || strstr(path, "://"))
		return;
	int err = safe_path_walk(path, true, &w);
	if (err ? err != -ENXIO : w.fd < 0 || S_ISREG(w.info.st_mode))
		grants_add(g, GRANT_OUTPUT, path);
	walked_close(&w);
}

static void grant_all(struct grants *g, enum grant_kind kind, struct ytree_texts paths)
{
	for (size_t i = 0; i < paths.count; i++)
		if (!strstr(paths.items[i], "://"))
			grants_add(g, kind, paths.items[i]);
}

static void grant(struct monitor *m, const struct config *c)
{
	struct grants *g = &m->grants;
	char shipped[PATH_MAX];
	struct error ignored; /* loading the rules will say it */

	m->features = (c->sensor.no_capture ? 0 : PRIVILEGE_PROCESSES) |
	              (config_reads_tls(c) ? PRIVILEGE_TLS : 0) |
	              (c->detection.enforce.mode == ENFORCE_BLOCK ? PRIVILEGE_HOLD : 0);
	if (!rules_find_shipped(shipped, &ignored))
		grants_add(g, GRANT_SETTINGS, shipped);
	grants_add(g, GRANT_SETTINGS, c->file);
	grant_all(g, GRANT_SETTINGS, c->detection.rules.paths);
	grant_all(g, GRANT_SETTINGS, c->detection.rules.added);
	grant_all(g, GRANT_LOG, c->sensor.follow);
	for (size_t i = 0; i < c->output.destinations.count; i++)
		grant_output(g, c->output.destinations.items[i]);
	grant_output(g, c->sensor.record);
	grant_output(g, c->output.stats);
}

/* The bounding set matters only to a later exec, so it may stay if CAP_SETPCAP is missing. */
static int forbid_gains(void)
{
	for (unsigned long c = 0; prctl(PR_CAPBSET_READ, c) >= 0; c++)
		prctl(PR_CAPBSET_DROP, c);
	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ? -errno : 0;
}

/* The child closes all but its socket, eBPF objects and stderr, so no lock or pipe lives on. */
static int confine_privileged(const struct monitor *m, int socket)
{
	int last = socket > agent_maps_last_fd() ? socket : agent_maps_last_fd();

	last = last > tls_hooks_last_fd() ? last : tls_hooks_last_fd();
	prctl(PR_SET_NAME, "strayflow-priv");
	for (int fd = STDERR_FILENO + 1; fd < last; fd++)
		if (fd != socket && !agent_maps_hold(fd) && !tls_hooks_hold(fd))
			close(fd);
	close_range((unsigned)last + 1, UINT_MAX, 0);
	if (socket > STDERR_FILENO) {
		dup2(STDERR_FILENO, STDIN_FILENO);
		dup2(STDERR_FILENO, STDOUT_FILENO);
	}
	return monitor_confine(m);
}

static int fork_privileged(const struct monitor *m, struct error *error)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return error_set(error, -EIO, "cannot start the privileged process: %m");
	pid_t child = fork();
	if (!child) {
		close(ends[0]);
		int err = confine_privileged(m, ends[1]);
		if (err)
			log_error("cannot confine the privileged process: %s", strerror(-err));
		else
			monitor_serve(m, ends[1]);
		_exit(err ? EXIT_FAILED : EXIT_DONE);
	}
	int err = child < 0 ? error_set(error, -EIO, "cannot start the privileged process: %m") : 0;
	close(ends[1]);
	privsep_connect(ends[0], geteuid());
	file_set_access(&privsep_file_access);
	return err;
}

static int start_privileged(const struct config *config, struct error *error)
{
	struct monitor m = { .rows = privilege_handlers,
		             .grants.is_settings_file = rulefile_wanted };
	char shipped[PATH_MAX];
	struct error ignored; /* loading the rules will say it */

	if (!thread_capabilities())
		return 0;
	grant(&m, config);
	/* If this fails, so will the eBPF programs, and their source says why. */
	if (m.features & PRIVILEGE_PROCESSES && !agent_maps_create() &&
	    !rules_find_shipped(shipped, &ignored))
		privilege_agents_open(config, shipped, &ignored);
	if (m.features & PRIVILEGE_TLS && agent_maps_last_fd() >= 0 &&
	    config->sensor.attribution != PROC_PROCFS)
		tls_hooks_load(!config->sensor.cgroup);
	int err = m.grants.paths.failed ? error_no_memory(error) : fork_privileged(&m, error);
	privilege_agents_close();
	grants_free(&m.grants);
	return err;
}

/* Memory holds passwords, keys and others' traffic: no core file, and no debugger but root's. */
static void hide_memory(void)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	prctl(PR_SET_DUMPABLE, 0);
}

/* A change of user resets the dumpable flag and the signal for the parent's death. */
static int become(const struct user *u, struct error *error)
{
	int death_signal = 0;

	prctl(PR_GET_PDEATHSIG, &death_signal);
	if (prctl(PR_SET_KEEPCAPS, 1) || setgroups((size_t)u->group_count, u->groups) ||
	    setresgid(u->gid, u->gid, u->gid) || setresuid(u->uid, u->uid, u->uid) ||
	    prctl(PR_SET_KEEPCAPS, 0) || thread_keep_capabilities(~TO_CHANGE_USER))
		return error_set(error, -EPERM,
		                 "cannot become user %u: %m; name another with --user", u->uid);
	hide_memory();
	prctl(PR_SET_PDEATHSIG, death_signal);
	return 0;
}

int privilege_user(const struct config *config, unsigned *uid, struct error *error)
{
	struct user u;
	int err = choose_user(config->daemon.user, &u, error);

	if (!err)
		*uid = u.uid;
	return err;
}

/* A daemon that stays root must own the folder too, since it gives up its capabilities. */
static bool gets_state_folder(const struct user *u)
{
	return u->uid != geteuid() || thread_capabilities() & CAPABILITY(CAP_CHOWN);
}

int privilege_check_state_folder(const struct config *config, struct error *error)
{
	struct error ignored;
	struct user u;

	if (choose_user_quietly(config->daemon.user, &u, &ignored) || !gets_state_folder(&u))
		return 0;
	return privilege_state_check(config->daemon.state_dir, u.uid, u.gid, error);
}

int privilege_begin(const struct config *config, struct error *error)
{
	struct user user;
	int err;

	hide_memory();
	thread_keep_capabilities(~0ULL); /* those of a file may be permitted, yet not effective */
	thread_start_powerless();
	if ((err = choose_user(config->daemon.user, &user, error)))
		return err;
	bool stays = user.uid == geteuid();
	if (gets_state_folder(&user) &&
	    (err = privilege_state_prepare(config->daemon.state_dir, user.uid, user.gid, error)))
		return err;
	if ((err = forbid_gains()))
		return error_set(error, -EPERM, "cannot forbid new privileges: %s", strerror(-err));
	if (pins_open(config->daemon.state_dir, config->detection.enforce.mode == ENFORCE_BLOCK,
	              error))
		log_warning("the address rules will end if the sensor is killed: %s", error->text);
	if ((err = start_privileged(config, error)))
		return err;
	return stays ? 0 : become(&user, error);
}

int privilege_drop(struct error *error)
{
	pins_seal();
	agent_maps_close();
	tls_hooks_drop_programs();
	int err = thread_keep_capabilities(0);
	if (err)
		return error_set(error, err, "cannot give up capabilities: %s", strerror(-err));
	if ((err = syscall_filter_enter(SANDBOX_SENSOR, "")))
		log_warning("system calls are not filtered: seccomp: %s", strerror(-err));
	return 0;
}

int privilege_check(struct error *error)
{
	return privsep_lost() ? error_set(error, -EPIPE, "the privileged process has ended") : 0;
}

void privilege_end(void)
{
	privsep_disconnect();
}
