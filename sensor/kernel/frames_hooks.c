#include "kernel/frames_hooks.h"

#include <bpf/libbpf.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "kernel/agent_maps.h"

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "frames_object:\n"
        ".incbin \"frames.bpf.o\"\n"
        "frames_object_end:\n"
        ".popsection\n");
extern const char frames_object[] __attribute__((visibility("hidden")));
extern const char frames_object_end[] __attribute__((visibility("hidden")));

static const uint8_t call_kinds[FRAMES_SYSTEM_CALLS] = {
#if defined(__x86_64__) || defined(__aarch64__)
	[SYS_connect] = FRAMES_CALL_CONNECT,       [SYS_write] = FRAMES_CALL_WRITE,
	[SYS_writev] = FRAMES_CALL_WRITE,          [SYS_sendfile] = FRAMES_CALL_WRITE,
	[SYS_sendto] = FRAMES_CALL_SEND_TO,        [SYS_sendmsg] = FRAMES_CALL_SEND_MESSAGE,
	[SYS_sendmmsg] = FRAMES_CALL_SEND_MESSAGE,
#else
	FRAMES_CALL_IGNORED /* the program knows no other processor's registers */
#endif
};

struct frames_hooks {
	struct bpf_object *object;
	struct bpf_link *link;
	struct kernel_ring ring;
	struct shared_state *shared;
};

static int load(struct frames_hooks *h)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "strayflow_frame");

	h->object = bpf_object__open_mem(
		frames_object, (uintptr_t)frames_object_end - (uintptr_t)frames_object, &options);
	if (!h->object)
		return -errno;
	int err =
		bpf_map__set_initial_value(bpf_object__find_map_by_name(h->object, ".rodata.calls"),
	                                   call_kinds, sizeof(call_kinds));
	return err ? err : agent_maps_load(h->object);
}

static int map_memory(struct frames_hooks *h)
{
	struct stat pids;

	if (stat("/proc/self/ns/pid", &pids))
		return -errno;
	void *shared = mmap(NULL, sizeof(*h->shared), PROT_READ | PROT_WRITE, MAP_SHARED,
	                    bpf_object__find_map_fd_by_name(h->object, "shared"), 0);
	if (shared == MAP_FAILED)
		return -errno;
	h->shared = shared;
	h->shared->pid_namespace = pids.st_ino;
	return kernel_ring_open(&h->ring, bpf_object__find_map_fd_by_name(h->object, "ring"),
	                        RING_SIZE, sizeof(struct stack_record));
}

static int start(struct frames_hooks *h, struct error *error)
{
	int err = load(h);

	if (err || (err = map_memory(h)))
		return error_set(error, err, "cannot load the eBPF program: %s", strerror(-err));
	h->link = bpf_program__attach(bpf_object__find_program_by_name(h->object, "on_call"));
	return h->link ? 0 : error_set(error, -EIO, "cannot attach the eBPF hook sys_enter: %m");
}

int frames_hooks_open(struct frames_hooks **out, struct error *error)
{
	struct frames_hooks *h = calloc(1, sizeof(*h));
	int err = h ? start(h, error) : error_no_memory(error);

	if (err)
		frames_hooks_close(h);
	else
		*out = h;
	return err;
}

void frames_hooks_close(struct frames_hooks *h)
{
	if (!h)
		return;
	bpf_link__destroy(h->link);
	kernel_ring_close(&h->ring);
	if (h->shared)
		munmap(h->shared, sizeof(*h->shared));
	bpf_object__close(h->object);
	free(h);
}

struct kernel_ring *frames_hooks_ring(struct frames_hooks *h)
{
	return &h->ring;
}

uint64_t frames_hooks_lost(const struct frames_hooks *h)
{
	return __atomic_load_n(&h->shared->lost, __ATOMIC_RELAXED);
}
