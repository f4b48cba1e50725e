#include "kernel/tap.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "kernel/bpf/tap_records.h"
#include "kernel/cgroup.h"
#include "kernel/clock.h"
#include "kernel/ring.h"
#include "kernel/tap_filter.h"

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "tap_object:\n"
        ".incbin \"tap.bpf.o\"\n"
        "tap_object_end:\n"
        ".popsection\n");
extern const char tap_object[] __attribute__((visibility("hidden")));
extern const char tap_object_end[] __attribute__((visibility("hidden")));

enum {
	TAPPED,
	LOST,
	BYPASSED
};

static const struct counter_def counter_defs[] = {
	[TAPPED] = { "tap_packets", COUNTER_TOTAL,
	             "packets from the loopback of other network namespaces" },
	[LOST] = { "tap_dropped", COUNTER_LOSS,
	           "packets of other network namespaces that found the buffer full" },
	[BYPASSED] = { "packets_bypassed", COUNTER_TOTAL,
	               "packets of encrypted or unwatched flows that the kernel held back" },
};

struct tap {
	struct tap_options options;
	struct counter *counters;
	struct bpf_object *object;
	struct bpf_link *sent, *received;
	struct kernel_ring ring;
	struct tap_shared *shared;
	struct boot_clock clock;
	int wake_fd, bypassed_fd;
};

static int fail(struct error *error, int cause, const char *step)
{
	return error_set(error, -cause, "cannot %s: %s", step, strerror(cause));
}

static int map_fd(const struct tap *t, const char *name)
{
	return bpf_object__find_map_fd_by_name(t->object, name);
}

static struct bpf_program *program(const struct tap *t, const char *name)
{
	return bpf_object__find_program_by_name(t->object, name);
}

static int load(struct tap *t, struct error *error)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "strayflow_tap");

	t->object = bpf_object__open_mem(
		tap_object, (uintptr_t)tap_object_end - (uintptr_t)tap_object, &options);
	if (!t->object || bpf_object__load(t->object))
		return fail(error, errno, "load the eBPF programs for packets");
	t->bypassed_fd = map_fd(t, "bypassed");
	int err = kernel_ring_open(&t->ring, map_fd(t, "packets"), TAP_RING_SIZE,
	                           sizeof(struct tap_record) + TAP_PACKET_MAX);
	if (err)
		return fail(error, -err, "map the ring of packets");
	/* Through epoll, the ring is readable only from a wake-up until it is empty. */
	t->wake_fd = epoll_create1(EPOLL_CLOEXEC);
	if (t->wake_fd < 0 || epoll_ctl(t->wake_fd, EPOLL_CTL_ADD, map_fd(t, "packets"),
	                                &(struct epoll_event){ .events = EPOLLIN }))
		return fail(error, errno, "wait for the ring of packets");
	return 0;
}

static int name_own_namespace(struct tap *t, struct error *error)
{
	void *shared = mmap(NULL, sizeof(*t->shared), PROT_READ | PROT_WRITE, MAP_SHARED,
	                    map_fd(t, "shared"), 0);

	if (shared == MAP_FAILED)
		return fail(error, errno, "map the state of the eBPF programs for packets");
	t->shared = shared;

	socklen_t size = sizeof(t->shared->own_netns);
	int err = 0, fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &t->shared->own_netns, &size))
		err = fail(error, errno, "identify the sensor's network namespace");
	if (fd >= 0)
		close(fd);
	return err;
}

static int attach(struct tap *t, struct error *error)
{
	int err = 0, cgroup = cgroup_open(t->options.cgroup, error);

	if (cgroup < 0)
		return cgroup;
	t->sent = bpf_program__attach_cgroup(program(t, "tap_sent"), cgroup);
	if (t->sent && t->options.cgroup)
		t->received = bpf_program__attach_cgroup(program(t, "tap_received"), cgroup);
	if (!t->sent || (t->options.cgroup && !t->received))
		err = fail(error, errno, "attach the eBPF hooks for packets");
	close(cgroup);
	return err;
}

int tap_open(struct tap **out, const struct tap_options *options, struct error *error)
{
	struct tap *t = calloc(1, sizeof(*t));

	if (!t)
		return error_no_memory(error);
	t->options = *options;
	t->wake_fd = -1;
	t->counters = counters_register(options->counters, counter_defs, COUNT_OF(counter_defs));
	int err = t->counters ? load(t, error) : error_no_memory(error);
	if (err || (err = name_own_namespace(t, error)) || (err = attach(t, error))) {
		tap_close(t);
		return err;
	}
	*out = t;
	return 0;
}

void tap_close(struct tap *t)
{
	if (!t)
		return;
	bpf_link__destroy(t->sent);
	bpf_link__destroy(t->received);
	if (t->wake_fd >= 0)
		close(t->wake_fd);
	kernel_ring_close(&t->ring);
	if (t->shared)
		munmap(t->shared, sizeof(*t->shared));
	bpf_object__close(t->object);
	free(t);
}

int tap_sift(struct tap *t, int socket, struct error *error)
{
	const int first = 0, sift = bpf_program__fd(program(t, "filter_capture"));
	int err = bpf_map_update_elem(map_fd(t, "capture_filter"), &first, &sift, BPF_ANY);

	if (!err)
		err = tap_filter_extend(socket, map_fd(t, "capture_filter"));
	return err ? fail(error, -err, "join the capture filter with an eBPF one") : 0;
}

int tap_fd(const struct tap *t)
{
	return t->wake_fd;
}

int64_t tap_next_time(struct tap *t)
{
	return kernel_ring_next_time(&t->ring, &t->clock);
}

void tap_poll(struct tap *t, int64_t until)
{
	struct bytes record;

	if (kernel_ring_is_empty(&t->ring))
		return;
	boot_clock_update(&t->clock);
	while (kernel_ring_peek(&t->ring, &record)) {
		const struct tap_record *r = (const void *)record.p;
		const struct packet packet = { .time = boot_clock_to_wall(&t->clock, r->time),
			                       .data = bytes_make(r + 1, r->size),
			                       .wire_length = r->wire_size,
			                       .link = LINK_RAW,
			                       .netns = r->netns };

		if (packet.time > until)
			break;
		counter_add(&t->counters[TAPPED], 1);
		t->options.packet(t->options.context, &packet);
		kernel_ring_consume(&t->ring, record);
	}
}

void tap_count(struct tap *t)
{
	counter_set(&t->counters[LOST], __atomic_load_n(&t->shared->lost, __ATOMIC_RELAXED));
	counter_set(&t->counters[BYPASSED],
	            __atomic_load_n(&t->shared->bypassed, __ATOMIC_RELAXED));
}

/* An update that fails only leaves the packets coming, and is made again while they do. */
void tap_bypass(struct tap *t, uint64_t netns, const struct endpoint ends[2], int64_t since)
{
	struct tap_flow flow = { .netns = netns, .ports = { ends[0].port, ends[1].port } };

	for (size_t i = 0; i < 2; i++)
		memcpy(flow.addresses[i], ends[i].address.bytes, sizeof(flow.addresses[i]));
	boot_clock_update(&t->clock);
	if (since <= t->clock.offset) {
		bpf_map_delete_elem(t->bypassed_fd, &flow);
		return;
	}
	const struct tap_bypass entry = { .since = (uint64_t)(since - t->clock.offset) };
	bpf_map_update_elem(t->bypassed_fd, &flow, &entry, BPF_ANY);
}
