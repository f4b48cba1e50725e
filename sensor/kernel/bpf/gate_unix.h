/*
 * Judges agents' connections and datagrams to Unix sockets. The hook sees the path as it was typed,
 * so a path that an agent may have made is checked again once the connection shows who serves it.
 */
#ifndef STRAYFLOW_KERNEL_BPF_GATE_UNIX_H
#define STRAYFLOW_KERNEL_BPF_GATE_UNIX_H

#include "kernel/bpf/gate_names.h"

#define AF_UNIX 1
#define FAMILY_SIZE 2 /* what precedes the name in struct sockaddr_un */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct bpf_sock_addr_kern {
	void *uaddr;
	__u32 uaddrlen;
};
#pragma clang attribute pop

struct own_name {
	struct process_key agent;
	__u64 hash;
};

/* The names that agents have bound. */
GATE_MAP(own_names, LRU_HASH, 16384, 0, struct own_name, __u8);
/* Threads in a connect() that was let through for its name alone. */
GATE_MAP(on_trust, LRU_HASH, 4096, 0, __u64, __u8);

/* An abstract name starts with a NUL, and may hold more. Each is written as @, as `ss` does. */
static long read_path_byte(__u32 at, struct work *w)
{
	struct desk *d = w->desk;
	__u8 *c = &d->text[at & TEXT_MASK];

	if (!at)
		d->ended = *c != 0; /* a NUL ends a file's path */
	if (!*c && d->ended)
		return 1;
	d->lease.pattern_id = name_hash_add(d->lease.pattern_id, *c);
	if (!*c)
		*c = '@';
	/* A wildcard must not cover a path that climbs out of its folder, or a file named @... */
	if ((*c == '.' && d->text[(at - 1) & TEXT_MASK] == '.') || (!at && d->ended && *c != '/'))
		d->labels = 1;
	d->size++;
	return 0;
}

/* Reads a struct sockaddr_un to the desk, and gives its hash. `labels` is set if no pattern may
 * cover it. */
__noinline int read_path(__u32 desk, __u64 address, __u64 size)
{
	struct work w = { desk_at(desk) };

	size -= FAMILY_SIZE;
	barrier_var(size);
	if (!w.desk || size > SOCKET_NAME_MAX)
		return 0;
	bpf_probe_read_kernel(w.desk->text, size, (char *)address + FAMILY_SIZE);
	w.desk->text[TEXT_MASK] = 0;
	w.desk->lease.pattern_id = NAME_HASH_START;
	bpf_loop(size, read_path_byte, &w, 0);
	return (int)w.desk->lease.pattern_id;
}

static __always_inline void note_own_name(const struct process_key *agent, __u64 address,
                                          __u64 size)
{
	__u32 desk = claim_desk();
	struct desk *d = desk_at(desk);
	__u8 present = 1;

	if (!d)
		return;
	struct own_name key = { *agent, (__u32)read_path(desk, address, size) };
	leave_desk(d);
	bpf_map_update_elem(&own_names, &key, &present, BPF_ANY);
}

static __always_inline __u64 name_in(struct unix_address *bound)
{
	return (__u64)bound + bpf_core_field_offset(struct unix_address, name);
}

static __always_inline void note_bound(const struct process_key *agent, struct sock *sk)
{
	struct unix_address *bound = BPF_CORE_READ((struct unix_sock *)sk, addr);

	if (bound)
		note_own_name(agent, name_in(bound), BPF_CORE_READ(bound, len));
}

static long each_socket_pattern(__u32 index, const __u32 *desk)
{
	struct desk *d = desk_at(*desk);
	struct gate_pattern *p = d ? pattern_at(d, index) : NULL;

	if (!p || p->kind < GATE_SOCKET || !text_fits(*desk, index))
		return 0;
	d->found = 1 + p->kind;
	return 1;
}

static __always_inline void report_socket(enum gate_record_kind kind,
                                          const struct process_key *agent, const struct desk *d)
{
	struct gate_record *r = begin_refusal(kind, agent);

	if (!r)
		return;
	r->path_size = d->size;
	bpf_probe_read_kernel(r->path, SOCKET_NAME_MAX, d->text);
	end_refusal(r);
}

static __always_inline struct bpf_sock_addr_kern *whole_call(struct bpf_sock_addr *call)
{
	return (void *)whole_socket((void *)call);
}

static __always_inline int judge_unix(struct bpf_sock_addr *call, bool connects)
{
	struct process_key *agent = current_agent();

	if (!agent)
		return ALLOW;
	struct bpf_sock_addr_kern *whole = whole_call(call);
	__u64 thread = bpf_get_current_task();
	__u32 desk = claim_desk();
	struct desk *d = desk_at(desk);
	__u8 present = 1;

	if (!d)
		return REFUSE;
	struct own_name key = { *agent, (__u32)read_path(desk, (__u64)BPF_CORE_READ(whole, uaddr),
		                                         BPF_CORE_READ(whole, uaddrlen)) };
	if (!d->labels)
		bpf_loop(pattern_count(d), each_socket_pattern, &desk, 0);
	__u32 found = d->found;
	bool is_own = !found && bpf_map_lookup_elem(&own_names, &key);
	bool allowed =
		is_own || (found && found != 1 + GATE_SPARE_SOCKET && !is_quarantined(agent));

	bpf_map_delete_elem(&on_trust, &thread); /* io_uring leaves it there */
	if (allowed && connects && call->type != SOCK_DGRAM && found != 1 + GATE_SOCKET)
		allowed = !bpf_map_update_elem(&on_trust, &thread, &present, BPF_ANY);
	if (!allowed && found != 1 + GATE_SPARE_SOCKET)
		report_socket(GATE_REFUSED_SOCKET, agent, d);
	leave_desk(d);
	return allowed ? ALLOW : REFUSE;
}

/* The loader gives these two their hooks, which an older libbpf has no names for. */
SEC("cgroup/connect4")
int gate_connect_unix(struct bpf_sock_addr *call)
{
	return judge_unix(call, true);
}

SEC("cgroup/connect4")
int gate_sendmsg_unix(struct bpf_sock_addr *call)
{
	return judge_unix(call, false);
}

/* A client's peer credentials are those of the process that called listen(), which may be gone. */
static __always_inline bool is_served_by_other(struct sock *client, const struct process_key *agent)
{
	char *link = (char *)BPF_CORE_READ(client, sk_peer_pid, tasks[0].first);

	if (!link)
		return false;
	struct task_struct *task =
		(void *)(link - bpf_core_field_offset(struct task_struct, pid_links));
	struct process_key server = { BPF_CORE_READ(task, group_leader, start_boottime),
		                      (__u32)BPF_CORE_READ(task, tgid) };
	struct agent_mark *mark = agent_mark_of(&server);
	return mark ? !is_same(&mark->agent, agent)
	            : BPF_CORE_READ(task, signal, live.counter) != 0;
}

/*
 * Reports a server whose own name is not allowed. If the agent has had that name too, no link led
 * there: a worker has inherited its master's listener, or another process has taken the name over.
 */
static __always_inline bool came_by_link(const struct process_key *agent, struct sock *client)
{
	struct unix_sock *server = (void *)BPF_CORE_READ((struct unix_sock *)client, peer);
	struct unix_address *bound = BPF_CORE_READ(server, addr);
	__u32 desk = claim_desk();
	struct desk *d = desk_at(desk);

	if (!d)
		return false;
	struct own_name key = { *agent,
		                (__u32)read_path(desk, name_in(bound), BPF_CORE_READ(bound, len)) };
	if (!d->labels)
		bpf_loop(pattern_count(d), each_socket_pattern, &desk, 0);
	bool allowed = d->found;
	if (!allowed)
		report_socket(GATE_REACHED_SOCKET, agent, d);
	leave_desk(d);
	return !allowed && !bpf_map_lookup_elem(&own_names, &key);
}

#endif
