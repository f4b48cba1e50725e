#include "kernel/gate.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/agent_maps.h"
#include "kernel/cgroup.h"
#include "kernel/hooks.h"
#include "kernel/pins.h"

/* Of enum bpf_attach_type, in headers from Linux 6.7 on. */
#define UNIX_CONNECT_HOOK 49
#define UNIX_SENDMSG_HOOK 50

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "gate_object:\n"
        ".incbin \"gate.bpf.o\"\n"
        "gate_object_end:\n"
        ".popsection\n");
extern const char gate_object[] __attribute__((visibility("hidden")));
extern const char gate_object_end[] __attribute__((visibility("hidden")));

enum {
	FIND_SOCKETS,
	LIST_MEMBERS,
	FIRST_RULE,
	FIRST_ON_CGROUP
};

/* Those that learn come before those that refuse. */
static const struct {
	const char *name;
	int unix_hook;
} programs[] = {
	[FIND_SOCKETS] = { .name = "gate_scan" },
	[LIST_MEMBERS] = { .name = "gate_members" },
	[FIRST_RULE] = { .name = "gate_return" },
	[FIRST_ON_CGROUP] = { .name = "gate_ingress" },
	{ .name = "gate_recvmsg4" },
	{ .name = "gate_recvmsg6" },
	{ .name = "gate_create" },
	{ .name = "gate_egress" },
	{ .name = "gate_connect4" },
	{ .name = "gate_connect6" },
	{ .name = "gate_sendmsg4" },
	{ .name = "gate_sendmsg6" },
	{ "gate_connect_unix", UNIX_CONNECT_HOOK },
	{ "gate_sendmsg_unix", UNIX_SENDMSG_HOOK },
};

/* What the next start takes over after a crash. Only the programs may write one that is frozen. */
static const struct {
	const char *name;
	bool is_frozen;
} kept_maps[] = {
	{ "owners", true },  { "held", true },      { "learned", true },
	{ "callers", true }, { "own_names", true }, { "quarantined", false },
};

struct gate {
	struct bpf_object *object;
	struct bpf_link *links[COUNT_OF(programs)];
	struct kernel_ring ring;
	struct gate_state *state;
	struct buffer written[2]; /* the places that the map holds of each policy */
	int wake_fd;
};

static int map_fd(const struct gate *g, const char *name)
{
	return bpf_object__find_map_fd_by_name(g->object, name);
}

/* A kernel refuses a program for a hook that it does not know. */
bool gate_has_unix_hooks(void)
{
	const struct bpf_insn allow[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 },
		                          { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = UNIX_CONNECT_HOOK);
	int fd = bpf_prog_load(BPF_PROG_TYPE_CGROUP_SOCK_ADDR, NULL, "Dual BSD/GPL", allow,
	                       COUNT_OF(allow), &options);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

static int adopt(struct bpf_map *map)
{
	int fd = pins_find_map(bpf_map__name(map), bpf_map__type(map), bpf_map__key_size(map),
	                       bpf_map__value_size(map));

	if (fd < 0)
		return 0;
	int err = bpf_map__reuse_fd(map, fd);
	close(fd);
	return err;
}

static int load(struct gate *g, struct error *error)
{
	const struct gate_calls calls = { SYS_socket, SYS_bind, SYS_connect };
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "strayflow_gate");
	bool has_unix_hooks = gate_has_unix_hooks();

	if (!getenv("STRAYFLOW_DEBUG_BPF"))
		libbpf_set_print(NULL);
	g->object = bpf_object__open_mem(
		gate_object, (uintptr_t)gate_object_end - (uintptr_t)gate_object, &options);
	int err = g->object ? bpf_map__set_initial_value(
				      bpf_object__find_map_by_name(g->object, ".rodata.calls"),
				      &calls, sizeof(calls))
	                    : -errno;
	for (size_t i = 0; !err && i < COUNT_OF(programs); i++) {
		struct bpf_program *p =
			bpf_object__find_program_by_name(g->object, programs[i].name);

		if (programs[i].unix_hook)
			err = has_unix_hooks ? bpf_program__set_expected_attach_type(
						       p, programs[i].unix_hook)
			                     : bpf_program__set_autoload(p, false);
	}
	for (size_t i = 0; !err && i < COUNT_OF(kept_maps); i++)
		err = adopt(bpf_object__find_map_by_name(g->object, kept_maps[i].name));
	if (err || (err = agent_maps_load(g->object)))
		return error_set(error, err, "cannot load the eBPF programs: %s", strerror(-err));
	return 0;
}

int gate_probe(struct error *error)
{
	struct gate g = { 0 };
	int err = load(&g, error);

	bpf_object__close(g.object);
	return err;
}

/* An adopted map is frozen already, which gives EPERM or EBUSY. */
static int freeze(struct gate *g)
{
	int err = bpf_map_freeze(map_fd(g, "on_trust"));

	if (!err)
		err = bpf_map_freeze(map_fd(g, "desks"));
	for (size_t i = 0; !err && i < COUNT_OF(kept_maps); i++) {
		err = kept_maps[i].is_frozen ? bpf_map_freeze(map_fd(g, kept_maps[i].name)) : 0;
		err = err == -EPERM || err == -EBUSY ? 0 : err;
	}
	return err;
}

/* Through epoll, the ring is readable only from a wake-up until it is empty. */
static int map_memory(struct gate *g)
{
	void *state = mmap(NULL, sizeof(*g->state), PROT_READ | PROT_WRITE, MAP_SHARED,
	                   map_fd(g, "state"), 0);

	if (state == MAP_FAILED)
		return -errno;
	g->state = state;
	g->wake_fd = epoll_create1(EPOLL_CLOEXEC);
	if (g->wake_fd < 0 || epoll_ctl(g->wake_fd, EPOLL_CTL_ADD, map_fd(g, "refusals"),
	                                &(struct epoll_event){ .events = EPOLLIN }))
		return -errno;
	return kernel_ring_open(&g->ring, map_fd(g, "refusals"), GATE_RING_SIZE,
	                        sizeof(struct gate_record));
}

static void note_quarantine(struct gate *g)
{
	struct process_key first;
	bool is_empty = bpf_map_get_next_key(map_fd(g, "quarantined"), NULL, &first) == -ENOENT;

	__atomic_store_n(&g->state->has_quarantine, !is_empty, __ATOMIC_SEQ_CST);
}

static int attach(struct gate *g, int cgroup_fd, struct error *error)
{
	for (size_t i = 0; i < COUNT_OF(programs); i++) {
		struct bpf_program *p =
			bpf_object__find_program_by_name(g->object, programs[i].name);

		if (!bpf_program__autoload(p))
			continue;
		g->links[i] = i < FIRST_ON_CGROUP ? bpf_program__attach(p)
		                                  : bpf_program__attach_cgroup(p, cgroup_fd);
		if (!g->links[i])
			return error_set(error, -EIO, "cannot attach the eBPF program %s: %m",
			                 programs[i].name);
		if (i == FIRST_RULE)
			gate_find_sockets(g);
	}
	return 0;
}

/* All new programs are attached before the first old one goes with its pin, so there is no gap. */
static int pin(struct gate *g)
{
	int err = agent_maps_pin();

	for (size_t i = 0; !err && i < COUNT_OF(kept_maps); i++)
		err = pins_keep(kept_maps[i].name, map_fd(g, kept_maps[i].name));
	for (size_t i = FIRST_RULE; !err && i < COUNT_OF(programs); i++)
		err = g->links[i] ? pins_keep(programs[i].name, bpf_link__fd(g->links[i])) : 0;
	return err;
}

static int start(struct gate *g, int cgroup_fd, const struct gate_policy *policy,
                 struct error *error)
{
	int err = load(g, error);

	if (err)
		return err;
	if ((err = freeze(g)) || (err = map_memory(g)) || (err = gate_set_policy(g, policy)))
		return error_set(error, err, "cannot fill the eBPF maps: %s", strerror(-err));
	note_quarantine(g);
	if ((err = attach(g, cgroup_fd, error)))
		return err;
	err = pin(g);
	return err ? error_set(error, err, "cannot pin the rules: %s", strerror(-err)) : 0;
}

int gate_open(struct gate **out, const char *cgroup, const struct gate_policy *policy,
              struct error *error)
{
	int cgroup_fd = cgroup_open(cgroup, error);

	if (cgroup_fd < 0)
		return cgroup_fd;
	struct gate *g = calloc(1, sizeof(*g));
	if (g)
		g->wake_fd = -1;
	int err = g ? start(g, cgroup_fd, policy, error) : error_no_memory(error);
	close(cgroup_fd);
	if (err)
		gate_close(g);
	else
		*out = g;
	return err;
}

void gate_close(struct gate *g)
{
	if (!g)
		return;
	for (size_t i = 0; i < COUNT_OF(g->links); i++)
		bpf_link__destroy(g->links[i]);
	if (g->wake_fd >= 0)
		close(g->wake_fd);
	kernel_ring_close(&g->ring);
	if (g->state)
		munmap(g->state, sizeof(*g->state));
	bpf_object__close(g->object);
	buffer_free(&g->written[0]);
	buffer_free(&g->written[1]);
	free(g);
}

static int write_places(struct gate *g, uint8_t number, const struct buffer *places)
{
	struct buffer *written = &g->written[number];
	int fd = map_fd(g, "places"), err = 0;

	for (size_t at = 0; at < written->len; at += sizeof(struct gate_place))
		bpf_map_delete_elem(fd, written->p + at);
	buffer_clear(written);
	if (!buffer_reserve(written, places->len))
		return -ENOMEM;
	for (size_t at = 0; !err && at < places->len; at += sizeof(struct gate_place)) {
		struct gate_place place;

		memcpy(&place, places->p + at, sizeof(place));
		place.policy = number;
		buffer_add(written, bytes_make(&place, sizeof(place)));
		err = bpf_map_update_elem(fd, &place, &(uint8_t){ 1 }, BPF_ANY);
	}
	return err;
}

int gate_set_policy(struct gate *g, const struct gate_policy *policy)
{
	uint32_t count = (uint32_t)(policy->patterns.len / sizeof(struct gate_pattern));
	uint8_t next = !g->state->policy;
	int err = write_places(g, next, &policy->places);

	for (uint32_t i = 0; !err && i < count; i++)
		err = bpf_map_update_elem(
			map_fd(g, "patterns"), &(uint32_t){ next * GATE_PATTERNS_MAX + i },
			policy->patterns.p + i * sizeof(struct gate_pattern), BPF_ANY);
	if (err)
		return err;
	g->state->pattern_count[next] = count;
	g->state->outside_is_closed[next] = policy->outside_is_closed;
	__atomic_store_n(&g->state->policy, next, __ATOMIC_SEQ_CST);
	return 0;
}

int gate_list_members(struct gate *g, struct buffer *out)
{
	return hooks_run_scan(g->links[LIST_MEMBERS], out);
}

int gate_find_sockets(struct gate *g)
{
	struct buffer nothing = { 0 };
	int err = hooks_run_scan(g->links[FIND_SOCKETS], &nothing);

	buffer_free(&nothing);
	return err;
}

int gate_quarantine(struct gate *g, const struct process_key *agent, uint64_t label)
{
	__atomic_store_n(&g->state->has_quarantine, 1, __ATOMIC_SEQ_CST);
	return bpf_map_update_elem(map_fd(g, "quarantined"), agent, &label, BPF_NOEXIST);
}

void gate_release(struct gate *g, bool (*wanted)(void *context, uint64_t label), void *context)
{
	int fd = map_fd(g, "quarantined");
	struct process_key agent, next;
	uint64_t label;

	for (bool more = !bpf_map_get_next_key(fd, NULL, &next); more;) {
		agent = next;
		more = !bpf_map_get_next_key(fd, &agent, &next);
		if (!bpf_map_lookup_elem(fd, &agent, &label) && !wanted(context, label))
			bpf_map_delete_elem(fd, &agent);
	}
	note_quarantine(g);
}

struct kernel_ring *gate_ring(struct gate *g)
{
	return &g->ring;
}

int gate_fd(const struct gate *g)
{
	return g->wake_fd;
}

const struct gate_state *gate_counts(const struct gate *g)
{
	return g->state;
}
