#include "kernel/agent_hooks.h"

#include <bpf/libbpf.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/agent_maps.h"
#include "kernel/key_set.h"

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "agent_object:\n"
        ".incbin \"agent.bpf.o\"\n"
        "agent_object_end:\n"
        ".popsection\n");
extern const char agent_object[] __attribute__((visibility("hidden")));
extern const char agent_object_end[] __attribute__((visibility("hidden")));

static const uint8_t call_kinds[SYSTEM_CALLS] = {
#if defined(__x86_64__)
	[SYS_open] = CALL_OPEN,
	[SYS_rename] = CALL_RENAME,
	[SYS_link] = CALL_RENAME,
#endif
#if defined(__x86_64__) || defined(__aarch64__)
	[SYS_execve] = CALL_EXEC,
	[SYS_execveat] = CALL_EXEC,
	[SYS_openat] = CALL_OPEN_AT,
	[SYS_openat2] = CALL_OPEN_AT,
	[SYS_open_by_handle_at] = CALL_OPEN_AT,
	[SYS_renameat] = CALL_RENAME_AT,
	[SYS_renameat2] = CALL_RENAME_AT,
	[SYS_linkat] = CALL_RENAME_AT,
	[SYS_connect] = CALL_CONNECT,
	[SYS_close] = CALL_CLOSE,
	[SYS_read] = CALL_READ,
	[SYS_pread64] = CALL_READ,
	[SYS_readv] = CALL_READ_VECTOR,
	[SYS_preadv] = CALL_READ_VECTOR,
	[SYS_preadv2] = CALL_READ_VECTOR,
	[SYS_recvfrom] = CALL_RECEIVE,
	[SYS_recvmsg] = CALL_RECEIVE_MESSAGE,
	[SYS_recvmmsg] = CALL_RECEIVE_MESSAGES,
	[SYS_write] = CALL_WRITE,
	[SYS_sendto] = CALL_WRITE,
	[SYS_writev] = CALL_WRITE_VECTOR,
	[SYS_pwritev2] = CALL_WRITE_VECTOR,
	[SYS_sendmsg] = CALL_SEND_MESSAGE,
	[SYS_sendmmsg] = CALL_SEND_MESSAGES,
	[SYS_sendfile] = CALL_SEND_FILE,
	[SYS_splice] = CALL_SPLICE,
#else
	CALL_IGNORED /* and the program, which knows no other processor's registers, does not load
	              */
#endif
};

struct agent_hooks {
	struct bpf_object *object;
	struct bpf_link *link;
	struct kernel_ring ring;
	int wake_fd;
	struct shared_state *shared;
};

static int map_fd(const struct agent_hooks *h, const char *name)
{
	return bpf_object__find_map_fd_by_name(h->object, name);
}

static int load(struct agent_hooks *h)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "strayflow_agent");

	h->object = bpf_object__open_mem(
		agent_object, (uintptr_t)agent_object_end - (uintptr_t)agent_object, &options);
	if (!h->object)
		return -errno;
	int err =
		bpf_map__set_initial_value(bpf_object__find_map_by_name(h->object, ".rodata.calls"),
	                                   call_kinds, sizeof(call_kinds));
	return err ? err : agent_maps_load(h->object);
}

/* Through epoll, the ring is readable only from a wake-up until it is empty. */
static int map_memory(struct agent_hooks *h, uint64_t cgroup)
{
	void *shared = mmap(NULL, sizeof(*h->shared), PROT_READ | PROT_WRITE, MAP_SHARED,
	                    map_fd(h, "shared"), 0);

	if (shared == MAP_FAILED)
		return -errno;
	h->shared = shared;
	h->shared->cgroup = cgroup;
	h->wake_fd = epoll_create1(EPOLL_CLOEXEC);
	if (h->wake_fd < 0 || epoll_ctl(h->wake_fd, EPOLL_CTL_ADD, map_fd(h, "ring"),
	                                &(struct epoll_event){ .events = EPOLLIN }))
		return -errno;
	return kernel_ring_open(&h->ring, map_fd(h, "ring"), RING_SIZE, PROCESS_TEXT_MAX);
}

static int start(struct agent_hooks *h, const char *cgroup, struct error *error)
{
	struct stat folder = { 0 }; /* a cgroup's id is the inode number of its folder */
	int err = cgroup && stat(cgroup, &folder) ? -errno : load(h);

	if (err || (err = map_memory(h, folder.st_ino)))
		return error_set(error, err, "cannot load the eBPF program: %s", strerror(-err));
	h->link = bpf_program__attach(bpf_object__find_program_by_name(h->object, "on_return"));
	return h->link ? 0 : error_set(error, -EIO, "cannot attach the eBPF hook sys_exit: %m");
}

int agent_hooks_open(struct agent_hooks **out, const char *cgroup, struct error *error)
{
	struct agent_hooks *h = calloc(1, sizeof(*h));

	if (!h)
		return error_no_memory(error);
	h->wake_fd = -1;
	int err = start(h, cgroup, error);
	if (err)
		agent_hooks_close(h);
	else
		*out = h;
	return err;
}

void agent_hooks_close(struct agent_hooks *h)
{
	if (!h)
		return;
	bpf_link__destroy(h->link);
	if (h->wake_fd >= 0)
		close(h->wake_fd);
	kernel_ring_close(&h->ring);
	if (h->shared)
		munmap(h->shared, sizeof(*h->shared));
	bpf_object__close(h->object);
	free(h);
}

struct kernel_ring *agent_hooks_ring(struct agent_hooks *h)
{
	return &h->ring;
}

int agent_hooks_fd(const struct agent_hooks *h)
{
	return h->wake_fd;
}

uint64_t agent_hooks_lost(const struct agent_hooks *h)
{
	return __atomic_load_n(&h->shared->lost, __ATOMIC_RELAXED);
}

int agent_hooks_set_hints(struct agent_hooks *h, const uint64_t *hints, size_t count)
{
	return key_set_replace(map_fd(h, "name_hints"), hints, count);
}
