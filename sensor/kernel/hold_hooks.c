#include "kernel/hold_hooks.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "kernel/agent_maps.h"
#include "kernel/cgroup.h"
#include "kernel/ring.h"

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "hold_object:\n"
        ".incbin \"hold.bpf.o\"\n"
        "hold_object_end:\n"
        ".popsection\n");
extern const char hold_object[] __attribute__((visibility("hidden")));
extern const char hold_object_end[] __attribute__((visibility("hidden")));

static const char *const programs[] = { "hold_created", "hold_connect4", "hold_connect6",
	                                "hold_option",  "hold_received", "hold_sent" };

struct hold_hooks {
	struct bpf_object *object;
	struct bpf_link *links[COUNT_OF(programs)];
	struct bpf_link *sweep; /* or NULL */
	struct kernel_ring ring;
	struct bytes oldest;
	struct hold_shared *shared;
	struct boot_clock clock;
	uint64_t own_netns;
	int ring_fd, verdicts_fd, refusals_fd;
	bool has_refused;
};

static int fail(struct error *error, int cause, const char *step)
{
	return error_set(error, -EIO, "cannot %s: %s", step, strerror(cause));
}

static int map_fd(const struct hold_hooks *h, const char *name)
{
	return bpf_object__find_map_fd_by_name(h->object, name);
}

static bool kernel_destroys_sockets(void)
{
	struct btf *types = btf__load_vmlinux_btf();
	bool found = types && btf__find_by_name_kind(types, "bpf_sock_destroy", BTF_KIND_FUNC) > 0;

	btf__free(types);
	return found;
}

static int load(struct hold_hooks *h, struct error *error)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "strayflow_hold");

	h->object = bpf_object__open_mem(
		hold_object, (uintptr_t)hold_object_end - (uintptr_t)hold_object, &options);
	if (!h->object)
		return fail(error, errno, "open the eBPF programs that hold sends");
	struct bpf_program *sweep = bpf_object__find_program_by_name(h->object, "hold_sweep");
	bpf_program__set_autoload(sweep, kernel_destroys_sockets());
	int err = agent_maps_load(h->object);
	if (err)
		return fail(error, -err, "load the eBPF programs that hold sends");
	if (bpf_program__autoload(sweep) && !(h->sweep = bpf_program__attach_iter(sweep, NULL)))
		return fail(error, errno, "attach the eBPF program that resets refused sockets");
	h->ring_fd = map_fd(h, "held");
	h->verdicts_fd = map_fd(h, "verdicts");
	h->refusals_fd = map_fd(h, "refusals");
	if ((err = kernel_ring_open(&h->ring, h->ring_fd, HOLD_RING_SIZE,
	                            sizeof(struct hold_record) + HOLD_PACKET_MAX)))
		return fail(error, -err, "map the ring of held sends");
	void *shared = mmap(NULL, sizeof(*h->shared), PROT_READ | PROT_WRITE, MAP_SHARED,
	                    map_fd(h, "shared"), 0);
	if (shared == MAP_FAILED)
		return fail(error, errno, "map the state of the eBPF programs that hold sends");
	h->shared = shared;
	return 0;
}

static int name_own_namespaces(struct hold_hooks *h, struct error *error)
{
	socklen_t size = sizeof(h->own_netns);
	struct stat pids;
	int err = 0, fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &h->own_netns, &size) ||
	    stat("/proc/self/ns/pid", &pids))
		err = fail(error, errno, "identify the sensor's namespaces");
	else
		h->shared->pid_namespace = pids.st_ino;
	if (fd >= 0)
		close(fd);
	return err;
}

static int attach(struct hold_hooks *h, const char *path, struct error *error)
{
	int err = 0, cgroup = cgroup_open(path, error);

	if (cgroup < 0)
		return cgroup;
	for (size_t i = 0; !err && i < COUNT_OF(programs); i++) {
		h->links[i] = bpf_program__attach_cgroup(
			bpf_object__find_program_by_name(h->object, programs[i]), cgroup);
		if (!h->links[i])
			err = fail(error, errno, "attach the eBPF hooks that hold sends");
	}
	close(cgroup);
	return err;
}

int hold_hooks_open(struct hold_hooks **out, const char *cgroup, struct error *error)
{
	struct hold_hooks *h = calloc(1, sizeof(*h));
	int err;

	if (!h)
		return error_no_memory(error);
	if ((err = load(h, error)) || (err = name_own_namespaces(h, error)) ||
	    (err = attach(h, cgroup, error))) {
		hold_hooks_close(h);
		return err;
	}
	*out = h;
	return 0;
}

void hold_hooks_close(struct hold_hooks *h)
{
	if (!h)
		return;
	for (size_t i = COUNT_OF(programs); i--;)
		bpf_link__destroy(h->links[i]);
	bpf_link__destroy(h->sweep);
	kernel_ring_close(&h->ring);
	if (h->shared)
		munmap(h->shared, sizeof(*h->shared));
	bpf_object__close(h->object);
	free(h);
}

int hold_hooks_fd(const struct hold_hooks *h)
{
	return h->ring_fd;
}

bool hold_hooks_peek(struct hold_hooks *h, struct held_packet *out)
{
	if (!kernel_ring_peek(&h->ring, &h->oldest))
		return false;
	const struct hold_record *r = (const void *)h->oldest.p;
	bool own = r->netns == h->own_netns;

	boot_clock_update(&h->clock);
	*out = (struct held_packet){
		.record = r,
		/* Capture shows what leaves another namespace on the host's devices. */
		.packet = { .time = boot_clock_to_wall(&h->clock, r->time),
		            .data = bytes_make(r + 1, r->size),
		            .wire_length = r->size,
		            .link = LINK_RAW,
		            .netns = r->on_loopback && !own ? r->netns : NETNS_HOST,
		            .held = !r->is_received,
		            .is_early = r->is_received },
		.received_at = boot_clock_to_wall(&h->clock, r->received_at),
		.in_own_namespace = own,
	};
	return true;
}

void hold_hooks_consume(struct hold_hooks *h)
{
	kernel_ring_consume(&h->ring, h->oldest);
}

struct hold_shared hold_hooks_show_life(struct hold_hooks *h)
{
	struct timespec now;

	clock_gettime(CLOCK_BOOTTIME, &now);
	__atomic_store_n(&h->shared->alive_at, now.tv_sec * SECOND + now.tv_nsec, __ATOMIC_RELAXED);
	return *h->shared;
}

int hold_hooks_clear(struct hold_hooks *h, const struct hold_record *r, uint32_t flags)
{
	const struct hold_verdict verdict = { r->end, flags };

	return bpf_map_update_elem(h->verdicts_fd, &r->stream, &verdict, BPF_ANY);
}

bool hold_hooks_refuse(struct hold_hooks *h, const struct hold_ends *ends, int64_t since)
{
	h->has_refused = true;
	if (bpf_map_update_elem(h->refusals_fd, ends, &(uint8_t){ 1 }, BPF_ANY))
		return false;
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	uint64_t let_go_at = __atomic_load_n(&h->shared->let_go_at, __ATOMIC_RELAXED);
	boot_clock_update(&h->clock);
	return !let_go_at || boot_clock_to_wall(&h->clock, let_go_at) < since;
}

bool hold_hooks_is_refused(const struct hold_hooks *h, const struct hold_ends *ends)
{
	uint8_t value;

	return h->has_refused && !bpf_map_lookup_elem(h->refusals_fd, ends, &value);
}

void hold_hooks_reset_refused(struct hold_hooks *h)
{
	int fd = h->sweep && h->has_refused ? bpf_iter_create(bpf_link__fd(h->sweep)) : -1;
	char nothing;

	if (fd < 0)
		return;
	while (read(fd, &nothing, 1) < 0 && (errno == EAGAIN || errno == EINTR))
		;
	close(fd);
}
