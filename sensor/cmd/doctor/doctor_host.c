#include "cmd/doctor/doctor_host.h"

#include <ifaddrs.h>
#include <linux/capability.h>
#include <net/if.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "cmd/doctor/doctor_gate.h"
#include "cmd/doctor/own_cgroup.h"
#include "daemon/privilege.h"
#include "kernel/agent_hooks.h"
#include "kernel/cgroup.h"
#include "kernel/tap.h"
#include "source/capture/live.h"
#include "source/process/proc.h"

#define BTF "/sys/kernel/btf/vmlinux"
#define UPROBES "/sys/bus/event_source/devices/uprobe/type"
#define FIRST_PID_NAMESPACE 0xeffffffcU /* the kernel's PROC_PID_INIT_INO */
#define MAX_NAMES_LISTED 12

static bool has_capability(unsigned number)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return syscall(SYS_capget, &header, sets) == 0 &&
	       sets[CAP_TO_INDEX(number)].effective >> (number % 32) & 1;
}

static void check_capabilities(struct doctor *d)
{
	const struct config *c = d->config;
	bool hooks = c->sensor.attribution != PROC_PROCFS, admin = has_capability(CAP_SYS_ADMIN);
	const struct {
		const char *name, *purpose;
		bool met;
		enum verdict without;
	} needs[] = {
		{ "CAP_NET_RAW", "capture packets", has_capability(CAP_NET_RAW), VERDICT_FAIL },
		{ "CAP_BPF", "load hooks", !hooks || admin || has_capability(CAP_BPF),
		  VERDICT_WARN },
		{ "CAP_PERFMON", "trace processes", !hooks || admin || has_capability(CAP_PERFMON),
		  VERDICT_WARN },
		{ "CAP_NET_ADMIN", "hook sockets", !hooks || admin || has_capability(CAP_NET_ADMIN),
		  VERDICT_WARN },
		{ "CAP_SYS_PTRACE", "inspect other users' processes",
		  has_capability(CAP_SYS_PTRACE), VERDICT_WARN },
		{ "CAP_DAC_READ_SEARCH", "read other users' files",
		  has_capability(CAP_DAC_READ_SEARCH) || has_capability(CAP_DAC_OVERRIDE),
		  VERDICT_WARN },
		{ "CAP_SYS_ADMIN", "read agents' TLS", !config_reads_tls(c) || admin,
		  c->sensor.read_tls ? VERDICT_FAIL : VERDICT_WARN },
	};
	size_t missing = 0;

	for (size_t i = 0; i < COUNT_OF(needs); i++) {
		if (!needs[i].met)
			doctor_say(d, needs[i].without, "no %s, needed to %s", needs[i].name,
			           needs[i].purpose);
		missing += !needs[i].met;
	}
	if (missing)
		doctor_fix("%s", geteuid() ? "run it as root, or grant these"
		                           : "grant these to the container or the service");
	else
		doctor_say(d, VERDICT_OK, "user %u has every capability that is needed", geteuid());
}

static void check_user(struct doctor *d)
{
	struct error error;
	unsigned uid;

	if (privilege_user(d->config, &uid, &error)) {
		doctor_say(d, VERDICT_FAIL, "%s", error.text);
	} else if (uid) {
		doctor_say(d, VERDICT_OK, "input is read as user %u", uid);
	} else {
		doctor_say(d, VERDICT_WARN, "input is read with root's user id");
		doctor_fix("name another with --user, and grant CAP_SETUID and CAP_SETGID");
	}
}

static void check_namespace(struct doctor *d)
{
	struct stat info;

	if (stat("/proc/self/ns/pid", &info)) {
		doctor_say(d, VERDICT_FAIL, "cannot read /proc/self/ns/pid: %m");
		doctor_fix("mount /proc");
	} else if (info.st_ino != FIRST_PID_NAMESPACE) {
		doctor_say(d, VERDICT_WARN,
		           "this is a container's PID namespace: /proc lacks the host's processes");
		doctor_fix("share the host's, with --pid=host or hostPID: true");
	}
}

static void ignore_socket_event(void *context, const struct socket_event *event)
{
	(void)context;
	(void)event;
}

static void ignore_packet(void *context, const struct packet *packet)
{
	(void)context;
	(void)packet;
}

static int try_backend(struct doctor *d, enum proc_backend backend, const char *cgroup,
                       struct error *error)
{
	const struct proc_options options = { .cgroup = cgroup,
		                              .backend = backend,
		                              .on_socket_event = ignore_socket_event,
		                              .counters = d->counters };
	struct proc *proc = NULL;
	int err = proc_open(&proc, &options, error);

	proc_close(proc);
	return err;
}

static void check_tap(struct doctor *d, const char *cgroup)
{
	const struct tap_options options = { .cgroup = cgroup,
		                             .packet = ignore_packet,
		                             .counters = d->counters };
	struct tap *tap = NULL;
	struct error error;

	if (tap_open(&tap, &options, &error)) {
		doctor_say(d, VERDICT_WARN, "the loopback of containers is not read: %s",
		           error.text);
		doctor_fix("use a newer kernel, or run a sensor in each container's network");
	} else {
		doctor_say(d, VERDICT_OK, "the hook that reads containers' loopback attaches");
	}
	tap_close(tap);
}

static void check_agent_hooks(struct doctor *d, const char *cgroup)
{
	struct agent_hooks *hooks = NULL;
	struct error error;

	if (agent_hooks_open(&hooks, cgroup, &error)) {
		doctor_say(d, VERDICT_WARN,
		           "agents' credential files, environments and Unix sockets are not "
		           "watched: %s",
		           error.text);
		doctor_fix("use Linux 6.1 or later, on x86-64 or arm64");
	} else {
		doctor_say(d, VERDICT_OK,
		           "the hook on agents' credential files, environments and Unix sockets "
		           "attaches");
	}
	agent_hooks_close(hooks);
}

static void explain_no_hooks(struct doctor *d, int err, const struct error *error)
{
	doctor_say(d, d->config->sensor.attribution == PROC_EBPF ? VERDICT_FAIL : VERDICT_WARN,
	           "eBPF is unavailable: %s", error->text);
	if (access(BTF, R_OK))
		doctor_fix(
			"boot a kernel built with CONFIG_DEBUG_INFO_BTF, or show a container " BTF);
	else if (err == -EPERM || err == -EACCES)
		doctor_fix("grant the capabilities, and check that no seccomp profile, security "
		           "module or kernel lockdown forbids bpf(2)");
	else
		doctor_fix("use Linux 6.1 or later, with cgroup2 mounted");
}

static void check_hooks(struct doctor *d, const char *cgroup)
{
	enum proc_backend wanted = d->config->sensor.attribution;
	struct error error;
	int err = wanted == PROC_PROCFS ? 0 : try_backend(d, PROC_EBPF, cgroup, &error);

	d->ebpf = wanted != PROC_PROCFS && !err;
	if (d->ebpf) {
		doctor_say(d, VERDICT_OK,
		           "the eBPF hooks load and attach: flows get their process");
		check_tap(d, cgroup);
		check_agent_hooks(d, cgroup);
		return;
	}
	if (err)
		explain_no_hooks(d, err, &error);
	if (wanted == PROC_EBPF)
		return;
	if (try_backend(d, PROC_PROCFS, cgroup, &error))
		doctor_say(d, VERDICT_FAIL, "processes cannot be found through procfs: %s",
		           error.text);
	else
		doctor_say(d, VERDICT_WARN,
		           "processes come from procfs, which misses execs and many short "
		           "connections");
	if (!err)
		doctor_fix("leave out --attribution procfs");
}

static void check_uprobes(struct doctor *d)
{
	enum verdict without = d->config->sensor.read_tls ? VERDICT_FAIL : VERDICT_WARN;

	if (!d->ebpf) {
		doctor_say(d, without, "agents' TLS is not read without the eBPF hooks");
	} else if (access(UPROBES, R_OK)) {
		doctor_say(d, without, "agents' TLS is not read without uprobes: " UPROBES ": %m");
		doctor_fix("boot a kernel built with CONFIG_UPROBE_EVENTS");
	} else {
		doctor_say(d, VERDICT_OK, "the kernel has uprobes, to read agents' TLS");
	}
}

static void check_kernel(struct doctor *d)
{
	const char *cgroup = d->config->sensor.cgroup;
	struct utsname kernel = { 0 };
	struct error error;
	char own[PATH_MAX];

	uname(&kernel);
	doctor_say(d, VERDICT_OK, "Linux %s on %s", kernel.release, kernel.machine);
	int fd = cgroup_open(cgroup, &error);
	if (fd >= 0) {
		close(fd);
	} else if (cgroup) {
		doctor_say(d, VERDICT_FAIL, "%s", error.text);
		return;
	}
	/* If the root cgroup is out of reach, `run` fails, and so must this check. */
	bool made = !cgroup && fd >= 0 && own_cgroup_make(own, &error) == 0;
	check_hooks(d, made ? own : cgroup);
	if (made)
		rmdir(own);
	if (config_reads_tls(d->config))
		check_uprobes(d);
}

/* Names the interfaces that are up, but for one, and returns their number. */
static size_t list_interfaces(struct buffer *out, const char *except)
{
	struct ifaddrs *all = NULL;
	size_t count = 0;

	getifaddrs(&all);
	for (const struct ifaddrs *i = all; i; i = i->ifa_next) {
		/* Each has one entry for its link, which on a tunnel holds no address. */
		if ((i->ifa_addr && i->ifa_addr->sa_family != AF_PACKET) ||
		    !(i->ifa_flags & IFF_UP) || strcmp(i->ifa_name, except) == 0)
			continue;
		if (count <= MAX_NAMES_LISTED)
			buffer_printf(out, "%s%s", count ? ", " : "",
			              count < MAX_NAMES_LISTED ? i->ifa_name : "...");
		count++;
	}
	freeifaddrs(all);
	return count;
}

static void check_interfaces(struct doctor *d)
{
	const struct config *c = d->config;
	const struct capture_live_options options = { .interface = c->sensor.interface,
		                                      .filter = c->input.filter };
	const char *name = c->sensor.interface ? c->sensor.interface : "any";
	struct capture_live *capture = NULL;
	struct buffer others = { 0 };
	struct error error;

	if (capture_live_open(&capture, &options, d->counters, &error)) {
		doctor_say(d, VERDICT_FAIL, "%s", error.text);
		return;
	}
	capture_live_close(capture);
	size_t count = list_interfaces(&others, name);
	if (strcmp(name, "any") == 0) {
		doctor_say(d, count ? VERDICT_OK : VERDICT_WARN, "capture works on any; up now: %s",
		           count ? buffer_text(&others) : "none");
	} else {
		doctor_say(d, VERDICT_OK, "capture works on %s", name);
		if (count) {
			doctor_say(d, VERDICT_WARN, "no request is read on: %s",
			           buffer_text(&others));
			doctor_fix("capture on any");
		}
	}
	buffer_free(&others);
}

void doctor_check_host(struct doctor *d)
{
	doctor_section("Privileges");
	check_user(d);
	if (d->config->sensor.no_capture)
		return;
	check_capabilities(d);
	check_namespace(d);
	doctor_section("Kernel");
	check_kernel(d);
	doctor_check_gate(d);
	doctor_section("Interfaces");
	check_interfaces(d);
}
