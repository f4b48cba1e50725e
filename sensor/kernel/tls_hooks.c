#include "kernel/tls_hooks.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <unistd.h>

#include "kernel/agent_maps.h"
#include "kernel/cgroup.h"

#define CACHED_FILES 4096

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "tls_object:\n"
        ".incbin \"tls.bpf.o\"\n"
        "tls_object_end:\n"
        ".popsection\n");
extern const char tls_object[] __attribute__((visibility("hidden")));
extern const char tls_object_end[] __attribute__((visibility("hidden")));

/* The kernel's struct pt_regs starts as struct user_regs_struct does. */
#define AT(name) (offsetof(struct user_regs_struct, name) / sizeof(uint64_t))

static const struct tls_settings machine = {
#if defined(__x86_64__)
	.argument = { AT(rdi), AT(rsi), AT(rdx), AT(rcx), AT(r8) },
	.result = AT(rax),
	.stack = AT(rsp),
	.mmap_flags = AT(r10),
	.go_argument = { AT(rax), AT(rbx), AT(rcx) },
	.goroutine = AT(r14),
#elif defined(__aarch64__)
	.argument = { AT(regs[0]), AT(regs[1]), AT(regs[2]), AT(regs[3]), AT(regs[4]) },
	.result = AT(regs[0]),
	.stack = AT(sp),
	.mmap_flags = AT(regs[3]),
#endif
	.calls = {
#if defined(__x86_64__) || defined(__aarch64__)
		[SYS_mmap] = TLS_CALL_MMAP,
		[SYS_connect] = TLS_CALL_CONNECT,
		[SYS_read] = TLS_CALL_RECEIVE,
		[SYS_readv] = TLS_CALL_RECEIVE,
		[SYS_recvfrom] = TLS_CALL_RECEIVE,
		[SYS_recvmsg] = TLS_CALL_RECEIVE,
		[SYS_write] = TLS_CALL_SEND,
		[SYS_sendto] = TLS_CALL_SEND,
		[SYS_writev] = TLS_CALL_SEND_VECTOR,
		[SYS_sendmsg] = TLS_CALL_SEND_MESSAGE,
#else
		TLS_CALL_IGNORED
#endif
	},
};

enum {
	/* The privileged process's. */
	ON_PROBE,
	CACHE,
	/* The sensor's, until it has attached. */
	ON_EXIT,
	ON_SYSCALL,
	ON_SEGMENT,
	WATCHED,
	/* The sensor's for good. */
	PLAINTEXT,
	REQUESTS,
	QUESTIONS,
	SHARED,
	PROBED,
	OUTSIDE,
	FD_COUNT
};

static const char *const names[FD_COUNT] = {
	[ON_PROBE] = "on_probe",     [ON_EXIT] = "on_exit",     [ON_SYSCALL] = "on_syscall",
	[ON_SEGMENT] = "on_segment", [WATCHED] = "watched",     [PLAINTEXT] = "plaintext",
	[REQUESTS] = "requests",     [QUESTIONS] = "questions", [SHARED] = "shared",
	[PROBED] = "probed",         [OUTSIDE] = "outside",
};

/* The privileged process's handlers have no context, so this belongs to the whole process. */
static struct {
	int fds[FD_COUNT]; /* 0 for none */
	int error;
	struct uprobe_program program;
} loaded = { .error = -EPERM };

static int keep(int which, int fd)
{
	int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (copy < 0)
		return -errno;
	loaded.fds[which] = copy;
	return 0;
}

static void let_go(int from, int to)
{
	for (int i = from; i < to; i++) {
		if (loaded.fds[i])
			close(loaded.fds[i]);
		loaded.fds[i] = 0;
	}
}

static int load_object(struct bpf_object *object, bool whole_host)
{
	struct tls_settings settings = machine;
	struct stat pids;

	if (stat("/proc/self/ns/pid", &pids))
		return -errno;
	uprobes_choose(&loaded.program);
	settings.pid_namespace = pids.st_ino;
	settings.whole_host = whole_host;
	settings.sees_returns = loaded.program.may_probe_returns;
	uprobes_prepare(&loaded.program, bpf_object__find_program_by_name(object, names[ON_PROBE]));
	int err = bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata.tls"),
	                                     &settings, sizeof(settings));
	if (!err)
		err = agent_maps_load(object);
	for (int i = 0; !err && i < FD_COUNT; i++) {
		if (!names[i])
			continue;
		struct bpf_program *program = bpf_object__find_program_by_name(object, names[i]);

		err = keep(i, program ? bpf_program__fd(program)
		                      : bpf_object__find_map_fd_by_name(object, names[i]));
	}
	loaded.program.fd = loaded.fds[ON_PROBE];
	return err;
}

static int load(bool whole_host)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "strayflow_tls");

	if (!machine.stack)
		return -ENOTSUP;
	int cache = bpf_map_create(BPF_MAP_TYPE_LRU_HASH, "tls_files", TLS_CACHE_KEY_SIZE,
	                           TLS_CACHE_VALUE_SIZE, CACHED_FILES, NULL);
	if (cache < 0)
		return cache;
	int err = keep(CACHE, cache);
	close(cache);
	struct bpf_object *object = bpf_object__open_mem(
		tls_object, (uintptr_t)tls_object_end - (uintptr_t)tls_object, &options);
	if (!err)
		err = object ? load_object(object, whole_host) : -errno;
	bpf_object__close(object);
	return err;
}

void tls_hooks_load(bool whole_host)
{
	libbpf_print_fn_t print = libbpf_set_print(NULL);

	loaded.error = load(whole_host);
	libbpf_set_print(print);
	if (loaded.error)
		let_go(0, FD_COUNT);
}

void tls_hooks_drop_programs(void)
{
	let_go(0, PLAINTEXT);
}

bool tls_hooks_hold(int fd)
{
	return fd == loaded.fds[ON_PROBE] || fd == loaded.fds[CACHE];
}

int tls_hooks_last_fd(void)
{
	return loaded.error
	               ? -1
	               : loaded.fds[loaded.fds[CACHE] > loaded.fds[ON_PROBE] ? CACHE : ON_PROBE];
}

const struct uprobe_program *tls_hooks_program(void)
{
	return loaded.fds[ON_PROBE] ? &loaded.program : NULL;
}

bool tls_hooks_recall(const void *key, void *value)
{
	return loaded.fds[CACHE] && !bpf_map_lookup_elem(loaded.fds[CACHE], key, value);
}

void tls_hooks_remember(const void *key, const void *value)
{
	if (loaded.fds[CACHE])
		bpf_map_update_elem(loaded.fds[CACHE], key, value, BPF_ANY);
}

static int map_memory(struct tls_hooks *h)
{
	void *shared = mmap(NULL, sizeof(*h->shared), PROT_READ, MAP_SHARED, loaded.fds[SHARED], 0);

	if (shared == MAP_FAILED)
		return -errno;
	h->shared = shared;
	h->requests_fd = loaded.fds[REQUESTS];
	h->questions_fd = loaded.fds[QUESTIONS];
	int err = kernel_ring_open(&h->plaintext, loaded.fds[PLAINTEXT], TLS_RING_SIZE,
	                           sizeof(struct tls_record) + TLS_PIECE_MAX);
	if (!err)
		err = kernel_ring_open(&h->requests, h->requests_fd, TLS_REQUESTS_SIZE,
		                       sizeof(struct tls_request));
	return err ? err
	           : kernel_ring_open(&h->questions, h->questions_fd, TLS_QUESTIONS_SIZE,
	                              sizeof(struct tls_record));
}

static int keep_link(struct tls_hooks *h, int link)
{
	if (link < 0)
		return link;
	h->links[h->link_count++] = link;
	return 0;
}

static int attach(struct tls_hooks *h, int cgroup_fd)
{
	const uint32_t first = 0;
	const int *fds = loaded.fds;
	int err = bpf_map_update_elem(fds[WATCHED], &first, &cgroup_fd, BPF_ANY);

	if (!err)
		err = keep_link(h, bpf_raw_tracepoint_open("sched_process_exit", fds[ON_EXIT]));
	if (!err)
		err = keep_link(h, bpf_link_create(fds[ON_SEGMENT], cgroup_fd,
		                                   BPF_CGROUP_INET_EGRESS, NULL));
	return err ? err : keep_link(h, bpf_raw_tracepoint_open("sys_enter", fds[ON_SYSCALL]));
}

int tls_hooks_open(struct tls_hooks *h, const char *cgroup, struct error *error)
{
	int err = loaded.error;

	if (err == -ENOTSUP && !machine.stack)
		return error_set(error, err, "it needs an x86-64 or arm64 processor");
	if (err)
		return error_set(error, err, "its eBPF programs do not load: %s", strerror(-err));
	if (!uprobes_exist())
		return error_set(error, -ENOTSUP,
		                 "this kernel has no uprobes, or /sys is not mounted");
	int cgroup_fd = cgroup_open(cgroup, error);
	if (cgroup_fd < 0)
		return cgroup_fd;
	if (!(err = map_memory(h)))
		err = attach(h, cgroup_fd);
	close(cgroup_fd);
	return err ? error_set(error, err, "its eBPF programs do not attach: %s", strerror(-err))
	           : 0;
}

void tls_hooks_close(struct tls_hooks *h)
{
	while (h->link_count)
		close(h->links[--h->link_count]);
	kernel_ring_close(&h->plaintext);
	kernel_ring_close(&h->requests);
	kernel_ring_close(&h->questions);
	if (h->shared)
		munmap(h->shared, sizeof(*h->shared));
}

void tls_hooks_set_probed(const struct process_key *process, uint64_t version)
{
	bpf_map_update_elem(loaded.fds[PROBED], process, &version, BPF_ANY);
}

void tls_hooks_set_outside(uint64_t session)
{
	bpf_map_update_elem(loaded.fds[OUTSIDE], &session, &(uint8_t){ 1 }, BPF_ANY);
}
