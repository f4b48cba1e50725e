#include "privsep/syscall_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/bytes.h"

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED true
#endif
#endif
#if !defined(SANITIZED) && (defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__))
#define SANITIZED true
#elif !defined(SANITIZED)
#define SANITIZED false
#endif

/*
 * Each list has every call that libc may use for a job. Names that this processor lacks are
 * skipped.
 */
static const char for_both[] =
	"brk mmap munmap mremap mprotect madvise futex getrandom sysinfo sched_yield "
	"read pread64 readv write writev lseek close open openat getdents64 "
	"stat lstat fstat newfstatat statx statfs fstatfs readlink readlinkat "
	"rename renameat renameat2 unlink unlinkat sendmsg recvfrom poll ppoll "
	"clock_gettime clock_getres gettimeofday time getpid gettid "
	"rt_sigaction rt_sigprocmask rt_sigreturn rt_sigtimedwait sigaltstack restart_syscall "
	"set_robust_list rseq exit exit_group";

static const char for_sensor[] =
	"pwrite64 preadv pwritev fsync fdatasync sync_file_range ftruncate fallocate fadvise64 "
	"flock "
	"access faccessat faccessat2 getcwd mkdir mkdirat rmdir fchmod dup dup2 dup3 "
	"pipe pipe2 eventfd2 select pselect6 epoll_create1 epoll_ctl epoll_wait "
	"epoll_pwait connect bind accept accept4 shutdown getsockname getpeername getsockopt "
	"setsockopt sendto sendmmsg recvmsg recvmmsg nanosleep clock_nanosleep membarrier "
	"uname getuid geteuid getgid getegid getppid getrusage getrlimit times getcpu "
	"sched_getaffinity capget capset";

static const char for_children[] = "clone wait4 kill";
/* The leak checker stops the threads from a process of its own. */
static const char for_sanitizers[] =
	"clone ptrace prctl wait4 getdents getppid prlimit64 nanosleep";

static int number_of(struct bytes name)
{
	char text[32];

	snprintf(text, sizeof(text), "%.*s", BYTES_ARG(name));
	return seccomp_syscall_resolve_name(text);
}

static int allow(scmp_filter_ctx filter, const char *names)
{
	int err = 0;

	for (struct bytes rest = bytes_of(names); !err && rest.len;) {
		int call = number_of(bytes_split(&rest, ' '));

		if (call >= 0)
			err = seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0);
	}
	return err;
}

/* A call that is allowed if an argument, under a mask, has a value. */
struct conditional_call {
	const char *call;
	unsigned argument;
	uint64_t mask, value;
};

#define INT UINT32_MAX /* the kernel ignores the upper half of an int */

static int allow_conditionally(scmp_filter_ctx filter, const struct conditional_call *rows,
                               size_t count)
{
	int err = 0;

	for (const struct conditional_call *n = rows; !err && n < rows + count; n++)
		err = seccomp_rule_add(
			filter, SCMP_ACT_ALLOW, number_of(bytes_of(n->call)), 1,
			SCMP_CMP(n->argument, SCMP_CMP_MASKED_EQ, n->mask, n->value));
	return err;
}

/* Not F_SETOWN or F_SETSIG, which send signals, and no lease, which stalls others' opens. */
static int allow_fcntl(scmp_filter_ctx filter)
{
	static const int commands[] = { F_DUPFD,      F_DUPFD_CLOEXEC, F_GETFD,     F_SETFD,
		                        F_GETFL,      F_SETFL,         F_GETLK,     F_SETLK,
		                        F_SETLKW,     F_OFD_GETLK,     F_OFD_SETLK, F_OFD_SETLKW,
		                        F_GETPIPE_SZ, F_ADD_SEALS,     F_GET_SEALS };
	int err = 0;

	for (size_t i = 0; !err && i < COUNT_OF(commands); i++)
		err = allow_conditionally(
			filter, &(struct conditional_call){ "fcntl", 1, INT, commands[i] }, 1);
	return err;
}

/* Asking for a rare protocol, such as SCTP or DCCP, would make the kernel load its module. */
static int allow_sockets(scmp_filter_ctx filter, int family)
{
	static const struct {
		int type, protocol;
	} kinds[] = { { SOCK_STREAM, 0 },
		      { SOCK_STREAM, IPPROTO_TCP },
		      { SOCK_DGRAM, 0 },
		      { SOCK_DGRAM, IPPROTO_UDP } };
	const uint32_t type = ~(uint32_t)(SOCK_CLOEXEC | SOCK_NONBLOCK);
	int err = 0;

	for (size_t i = 0; !err && i < COUNT_OF(kinds); i++)
		err = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 3,
		                       SCMP_A0(SCMP_CMP_MASKED_EQ, INT, family),
		                       SCMP_A1(SCMP_CMP_MASKED_EQ, type, kinds[i].type),
		                       SCMP_A2(SCMP_CMP_MASKED_EQ, INT, kinds[i].protocol));
	return err;
}

static int allow_sensor(scmp_filter_ctx filter)
{
	const struct conditional_call rows[] = {
		{ "clone", 0, CLONE_THREAD, CLONE_THREAD },
		{ "tgkill", 0, INT, (uint64_t)getpid() },
		{ "prlimit64", 2, UINT64_MAX, 0 },
		{ "prctl", 0, INT, PR_SET_NAME },
		{ "prctl", 0, INT, PR_GET_NAME },
		{ "socket", 0, INT, AF_UNIX },
		{ "socketpair", 0, INT, AF_UNIX },
		{ "ioctl", 1, INT, FIONREAD },
		{ "ioctl", 1, INT, FIONBIO },
		{ "ioctl", 1, INT, TCGETS },
		{ "ioctl", 1, INT, TIOCGWINSZ },
		{ "ioctl", 1, INT, SIOCOUTQ },
		{ "ioctl", 1, INT, SIOCGIFINDEX },
		{ "ioctl", 1, INT, SIOCGIFNAME },
		{ "ioctl", 1, INT, SIOCGIFHWADDR },
		{ "ioctl", 1, INT, SIOCGIFFLAGS },
		/* The sensor may use the maps and programs that it holds, and make no new ones. */
		{ "bpf", 0, INT, BPF_MAP_LOOKUP_ELEM },
		{ "bpf", 0, INT, BPF_MAP_UPDATE_ELEM },
		{ "bpf", 0, INT, BPF_MAP_DELETE_ELEM },
		{ "bpf", 0, INT, BPF_MAP_GET_NEXT_KEY },
		{ "bpf", 0, INT, BPF_ITER_CREATE },
		{ "bpf", 0, INT, BPF_LINK_CREATE },
		{ "bpf", 0, INT, BPF_RAW_TRACEPOINT_OPEN },
	};
	int err = allow(filter, for_sensor);

	if (!err && !(err = allow_sockets(filter, AF_INET)))
		err = allow_sockets(filter, AF_INET6);
	if (!err) /* getaddrinfo() asks for the host's addresses with NETLINK_ROUTE, which is 0 */
		err = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 2,
		                       SCMP_A0(SCMP_CMP_MASKED_EQ, INT, AF_NETLINK),
		                       SCMP_A2(SCMP_CMP_MASKED_EQ, INT, 0));
	return err ? err : allow_conditionally(filter, rows, COUNT_OF(rows));
}

static int allow_privileged(scmp_filter_ctx filter, bool forks)
{
	const struct conditional_call death_signal = { "prctl", 0, INT, PR_SET_PDEATHSIG };
	int err = allow(filter, "memfd_create");

	if (!err && forks && !(err = allow(filter, for_children)))
		err = allow_conditionally(filter, &death_signal, 1);
	return err;
}

int syscall_filter_enter(enum syscall_filter_role role, const char *more)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));

	if (!filter)
		return -ENOMEM;
	seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
	int err = seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
	if (!err && !(err = allow(filter, for_both)))
		err = allow_fcntl(filter);
	if (!err && SANITIZED)
		err = allow(filter, for_sanitizers);
	if (!err)
		err = role == SANDBOX_SENSOR
		              ? allow_sensor(filter)
		              : allow_privileged(filter, role == SANDBOX_PRIVILEGED_WITH_CHILDREN);
	if (!err)
		err = allow(filter, more);
	if (!err)
		err = seccomp_load(filter);
	seccomp_release(filter);
	return err;
}
