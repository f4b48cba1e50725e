#include "kernel/hooks.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel/agent_maps.h"
#include "kernel/cgroup.h"
#include "kernel/key_set.h"
#include "kernel/path_syscalls.h"
#include "kernel/pins.h"

#define MAX_SCAN_BYTES ((size_t)64 << 20)

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "hooks_object:\n"
        ".incbin \"hooks.bpf.o\"\n"
        "hooks_object_end:\n"
        ".popsection\n");
extern const char hooks_object[] __attribute__((visibility("hidden")));
extern const char hooks_object_end[] __attribute__((visibility("hidden")));

/*
 * The scans come first, so that enum hooks_scan indexes them. Exits are hooked before forks, so
 * that no process is seen to start while its end would go unseen.
 */
static const struct {
	const char *name;
	bool on_cgroup;
	bool marks; /* it keeps the agents' marks, so it is pinned with the address rules */
} programs[] = {
	[SCAN_PROCESSES] = { "scan_processes", false, false },
	[SCAN_SOCKETS] = { "scan_sockets", false, false },
	{ "on_exit", false, true },
	{ "on_exec", false, false },
	{ "on_fork", false, true },
	{ "on_tcp_state", false, false },
	{ "on_tcp", true, false },
	{ "on_connect4", true, false },
	{ "on_connect6", true, false },
	{ "on_egress", true, false },
};

struct hooks {
	struct bpf_object *object;
	struct bpf_link *links[COUNT_OF(programs)];
	struct bpf_link *import_link;
	struct kernel_ring ring;
	int ring_fd, described_fd;
	int wake_fd;
	struct shared_state *shared;
};

static int fail(struct error *error, int cause, const char *step)
{
	const char *advice = "";

	if (cause == EPERM)
		advice = " (it needs root, or CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN)";
	else if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
		advice = " (the kernel has no /sys/kernel/btf/vmlinux)";
	return error_set(error, -cause, "cannot %s: %s%s", step, strerror(cause), advice);
}

static int set_path_syscalls(struct hooks *h)
{
	struct bpf_map *map = bpf_object__find_map_by_name(h->object, ".rodata.calls");
	const struct path_syscall *calls = path_syscalls();

	return calls ? bpf_map__set_initial_value(map, calls, PATH_SYSCALLS * sizeof(*calls)) : 0;
}

static int load(struct hooks *h, struct error *error)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "strayflow");

	/* With this variable set, libbpf prints its warnings and the verifier's reasons. */
	if (!getenv("STRAYFLOW_DEBUG_BPF"))
		libbpf_set_print(NULL);
	h->object = bpf_object__open_mem(
		hooks_object, (uintptr_t)hooks_object_end - (uintptr_t)hooks_object, &options);
	if (!h->object || set_path_syscalls(h))
		return fail(error, errno, "load the eBPF programs");
	int err = agent_maps_load(h->object);
	if (err)
		return fail(error, -err, "load the eBPF programs");
	h->ring_fd = bpf_object__find_map_fd_by_name(h->object, "ring");
	h->described_fd = bpf_object__find_map_fd_by_name(h->object, "described");

	err = kernel_ring_open(&h->ring, h->ring_fd, RING_SIZE,
	                       sizeof(struct process_record) + PROCESS_TEXT_MAX);
	return err ? fail(error, -err, "map the eBPF ring buffer") : 0;
}

/*
 * The ring's own descriptor is readable whenever one record waits. Through epoll it is so only
 * from a wake-up until the ring is empty.
 */
static int await_wake_ups(struct hooks *h, struct error *error)
{
	h->wake_fd = epoll_create1(EPOLL_CLOEXEC);
	if (h->wake_fd < 0 || epoll_ctl(h->wake_fd, EPOLL_CTL_ADD, h->ring_fd,
	                                &(struct epoll_event){ .events = EPOLLIN }))
		return fail(error, errno, "wait for the eBPF ring buffer");
	return 0;
}

/* A cgroup's id is the inode number of its folder. */
static int configure(struct hooks *h, int cgroup_fd, bool whole_host, struct error *error)
{
	struct stat cgroup, pids;

	if (fstat(cgroup_fd, &cgroup) || stat("/proc/self/ns/pid", &pids))
		return fail(error, errno, "read /proc/self/ns/pid");
	void *shared = mmap(NULL, sizeof(*h->shared), PROT_READ | PROT_WRITE, MAP_SHARED,
	                    bpf_object__find_map_fd_by_name(h->object, "shared"), 0);
	if (shared == MAP_FAILED)
		return fail(error, errno, "map the eBPF programs' state");
	h->shared = shared;
	h->shared->cgroup = whole_host ? 0 : cgroup.st_ino;
	h->shared->pid_namespace = pids.st_ino;
	return 0;
}

static int attach(struct hooks *h, int cgroup_fd, struct error *error)
{
	for (size_t i = 0; i < COUNT_OF(programs); i++) {
		struct bpf_program *program =
			bpf_object__find_program_by_name(h->object, programs[i].name);

		h->links[i] = programs[i].on_cgroup ? bpf_program__attach_cgroup(program, cgroup_fd)
		                                    : bpf_program__attach(program);
		if (!h->links[i]) {
			int cause = errno;
			return error_set(error, -cause, "cannot attach the eBPF hook %s: %s",
			                 bpf_program__section_name(program), strerror(cause));
		}
	}
	return 0;
}

int hooks_open(struct hooks **out, const char *cgroup, struct error *error)
{
	int cgroup_fd = cgroup_open(cgroup, error);

	if (cgroup_fd < 0)
		return cgroup_fd;
	struct hooks *h = calloc(1, sizeof(*h));
	if (h)
		h->wake_fd = -1;
	int err = h ? load(h, error) : error_no_memory(error);
	if (!err)
		err = await_wake_ups(h, error);
	if (!err)
		err = configure(h, cgroup_fd, !cgroup, error);
	if (!err)
		err = attach(h, cgroup_fd, error);
	close(cgroup_fd);
	if (err) {
		hooks_close(h);
		return err;
	}
	*out = h;
	return 0;
}

void hooks_close(struct hooks *h)
{
	if (!h)
		return;
	for (size_t i = 0; i < COUNT_OF(h->links); i++)
		bpf_link__destroy(h->links[i]);
	bpf_link__destroy(h->import_link);
	if (h->wake_fd >= 0)
		close(h->wake_fd);
	kernel_ring_close(&h->ring);
	if (h->shared)
		munmap(h->shared, sizeof(*h->shared));
	bpf_object__close(h->object);
	free(h);
}

struct kernel_ring *hooks_ring(struct hooks *h)
{
	return &h->ring;
}

int hooks_fd(const struct hooks *h)
{
	return h->wake_fd;
}

uint64_t hooks_lost(const struct hooks *h)
{
	return __atomic_load_n(&h->shared->lost, __ATOMIC_RELAXED);
}

static int read_scan(int fd, struct buffer *out)
{
	while (out->len < MAX_SCAN_BYTES) {
		if (!buffer_reserve(out, 65536))
			return -ENOMEM;
		ssize_t n = read(fd, out->p + out->len, out->capacity - out->len);
		if (n == 0)
			return 0;
		if (n > 0)
			out->len += (size_t)n;
		else if (errno != EINTR && errno != EAGAIN) /* a million objects gave no record */
			return -errno;
	}
	return -EFBIG;
}

int hooks_scan(struct hooks *h, enum hooks_scan what, struct buffer *out)
{
	return hooks_run_scan(h->links[what], out);
}

int hooks_run_scan(const struct bpf_link *iterator, struct buffer *out)
{
	buffer_clear(out);
	int fd = bpf_iter_create(bpf_link__fd(iterator));
	if (fd < 0)
		return fd;
	int err = read_scan(fd, out);
	close(fd);
	return err;
}

/* The hook costs every system call a little, so it is attached only once there is a package. */
int hooks_watch_imports(struct hooks *h, const uint64_t *packages, size_t count)
{
	int err = key_set_replace(bpf_object__find_map_fd_by_name(h->object, "packages"), packages,
	                          count);

	if (err || !count || h->import_link)
		return err;
	if (!path_syscalls())
		return -EOPNOTSUPP;
	h->import_link =
		bpf_program__attach(bpf_object__find_program_by_name(h->object, "on_system_call"));
	return h->import_link ? 0 : -errno;
}

int hooks_pin_marking(struct hooks *h)
{
	int err = h->import_link ? pins_keep("on_system_call", bpf_link__fd(h->import_link)) : 0;

	for (size_t i = 0; !err && i < COUNT_OF(programs); i++)
		err = programs[i].marks ? pins_keep(programs[i].name, bpf_link__fd(h->links[i]))
		                        : 0;
	return err;
}

void hooks_forget(struct hooks *h, const struct process_key *key)
{
	bpf_map_delete_elem(h->described_fd, key);
}
