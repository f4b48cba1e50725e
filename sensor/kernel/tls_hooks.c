#include "kernel/tls_hooks.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <unistd.h>

#include "kernel/cgroup.h"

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
#define CALLS SYS_read, SYS_write, SYS_recvfrom, SYS_sendto, SYS_mmap, SYS_connect
#if defined(__x86_64__)
#define MACHINE { AT(rdi), AT(rsi), AT(rdx), AT(rcx) }, AT(rax), AT(r8), CALLS
#elif defined(__aarch64__)
#define MACHINE                                                                                    \
	{ AT(regs[0]), AT(regs[1]), AT(regs[2]), AT(regs[3]) }, AT(regs[0]), AT(regs[4]), CALLS
#else
#define MACHINE .mmap_fd = 0
#endif

static const struct tls_machine machine = { MACHINE };

static int map_fd(const struct tls_hooks *h, const char *name)
{
	return bpf_object__find_map_fd_by_name(h->object, name);
}

static int keep_link(struct tls_hooks *h, struct bpf_link *link)
{
	if (!link)
		return errno ? -errno : -EIO;
	h->links[h->link_count++] = link;
	return 0;
}

static void drop_probes(struct tls_hooks *h, size_t kept)
{
	while (h->probe_count > kept)
		close(h->probes[--h->probe_count]);
}

static int load(struct tls_hooks *h)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "strayflow_tls");

	h->object = bpf_object__open_mem(
		tls_object, (uintptr_t)tls_object_end - (uintptr_t)tls_object, &options);
	if (!h->object || bpf_object__load(h->object))
		return -errno;
	void *shared = mmap(NULL, sizeof(*h->shared), PROT_READ | PROT_WRITE, MAP_SHARED,
	                    map_fd(h, "shared"), 0);
	if (shared == MAP_FAILED)
		return -errno;
	h->shared = shared;
	h->shared->machine = machine;
	h->agents_fd = map_fd(h, "agents");
	h->loads_fd = map_fd(h, "loads");
	int err = kernel_ring_open(&h->plaintext, map_fd(h, "plaintext"), TLS_RING_SIZE,
	                           sizeof(struct tls_record) + TLS_PIECE_MAX);
	return err ? err
	           : kernel_ring_open(&h->loads, h->loads_fd, TLS_LOADS_SIZE,
	                              sizeof(struct tls_record));
}

static int attach(struct tls_hooks *h, int cgroup_fd)
{
	static const char *const programs[TLS_HOST_HOOKS] = { "on_exit", "on_fork", "on_syscall" };
	const uint32_t first = 0;
	int err = 0;

	h->shared->whole_host = cgroup_fd < 0;
	if (cgroup_fd >= 0)
		err = bpf_map_update_elem(map_fd(h, "watched"), &first, &cgroup_fd, BPF_ANY);
	for (size_t i = 0; !err && i < COUNT_OF(programs); i++)
		err = keep_link(h, bpf_program__attach(bpf_object__find_program_by_name(
					   h->object, programs[i])));
	return err;
}

int tls_hooks_open(struct tls_hooks *h, const char *cgroup, struct error *error)
{
	if (!machine.mmap_fd)
		return error_set(error, -ENOTSUP, "--read-tls needs an x86-64 or arm64 processor");
	int cgroup_fd = cgroup ? cgroup_open(cgroup, error) : -1;
	if (cgroup && cgroup_fd < 0)
		return cgroup_fd;
	int err = load(h);
	if (!err)
		err = attach(h, cgroup_fd);
	if (cgroup)
		close(cgroup_fd);
	return err ? error_set(error, err, "cannot load the eBPF programs of --read-tls: %s",
	                       strerror(-err))
	           : 0;
}

void tls_hooks_close(struct tls_hooks *h)
{
	drop_probes(h, 0);
	while (h->link_count)
		bpf_link__destroy(h->links[--h->link_count]);
	kernel_ring_close(&h->plaintext);
	kernel_ring_close(&h->loads);
	if (h->shared)
		munmap(h->shared, sizeof(*h->shared));
	bpf_object__close(h->object);
}

int tls_hooks_probe(struct tls_hooks *h, const struct tls_uprobe *uprobes, size_t count)
{
	size_t before = h->probe_count;

	if (before + count > COUNT_OF(h->probes))
		return -ENOSPC;
	for (size_t i = 0; i < count; i++) {
		const char *name = uprobes[i].at_return                 ? "on_return"
		                   : uprobes[i].function == TLS_NO_CALL ? "on_free"
		                                                        : "on_call";
		LIBBPF_OPTS(bpf_link_create_opts, options,
		            .perf_event.bpf_cookie = uprobes[i].function);
		int link = bpf_link_create(
			bpf_program__fd(bpf_object__find_program_by_name(h->object, name)),
			uprobes[i].perf_event, BPF_PERF_EVENT, &options);

		if (link < 0) {
			drop_probes(h, before);
			return link;
		}
		h->probes[h->probe_count++] = link;
	}
	return 0;
}

unsigned tls_hooks_mark_of(const struct tls_hooks *h, const struct process_key *process)
{
	uint32_t mark;

	return bpf_map_lookup_elem(h->agents_fd, process, &mark) ? 0 : mark;
}

int tls_hooks_mark(struct tls_hooks *h, const struct process_key *process)
{
	const uint32_t mark = TLS_MARK_SEARCHED;

	return bpf_map_update_elem(h->agents_fd, process, &mark, BPF_ANY);
}

void tls_hooks_unmark(struct tls_hooks *h, const struct process_key *process)
{
	bpf_map_delete_elem(h->agents_fd, process);
}
