/*
 * Reports an agent's Python frames as it connects or sends, before any packet of that call exists.
 * It uses only what Linux 6.1 offers.
 */
#include "kernel/bpf/agent_mark.h"
#include "kernel/bpf/frames_python.h"
#include "kernel/bpf/output.h"
#include "kernel/bpf/pid_namespace.h"
#include "kernel/bpf/sock.h"

#define FILE_TYPE 0170000
#define FILE_SOCKET 0140000
#define SEARCH_AGAIN_AFTER 1000000000ULL /* in a thread that ran no Python */
#define REPEAT_AFTER 100000000ULL        /* the same stack, in one long send */
#define ARM64_CONTROL_BLOCK 2048         /* how far below the thread pointer it may start */

/* An enum frames_call for each number. */
const volatile __u8 call_kinds[FRAMES_SYSTEM_CALLS] SEC(".rodata.calls") = {};

/* libbpf ignores a name's part from "___" on. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct pt_regs___frames_x86 {
	unsigned long di, si, r8, sp;
};
struct pt_regs___frames_arm64 {
	__u64 regs[31], sp;
};
struct thread_struct___x86 {
	unsigned long fsbase;
};
struct task_struct___x86 {
	struct thread_struct___x86 thread;
};
struct thread_struct___arm64 {
	struct {
		unsigned long tp_value;
	} uw;
};
struct task_struct___arm64 {
	struct thread_struct___arm64 thread;
};
struct tcp_sock___frames {
	__u32 rcv_nxt;
};
#pragma clang attribute pop

/* One that falls out of the full map is searched again. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, __u64);
	__type(value, struct thread);
} threads SEC(".maps");

struct last_send {
	__u64 hash, time;
};

/* By socket. One that falls out of the full map is reported again. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, __u64);
	__type(value, struct last_send);
} last_sends SEC(".maps");

struct call {
	__u64 fd, second, fifth, stack, thread_pointer, control_block;
};

static __always_inline void read_call(void *registers, struct call *call)
{
	struct pt_regs___frames_x86 *x86 = registers;
	struct pt_regs___frames_arm64 *arm64 = registers;
	void *task = (void *)bpf_get_current_task();

	if (bpf_core_field_exists(x86->di)) {
		call->fd = BPF_CORE_READ(x86, di);
		call->second = BPF_CORE_READ(x86, si);
		call->fifth = BPF_CORE_READ(x86, r8);
		call->stack = BPF_CORE_READ(x86, sp);
		call->thread_pointer =
			BPF_CORE_READ((struct task_struct___x86 *)task, thread.fsbase);
		call->control_block = call->thread_pointer;
	} else {
		call->fd = BPF_CORE_READ(arm64, regs[0]);
		call->second = BPF_CORE_READ(arm64, regs[1]);
		call->fifth = BPF_CORE_READ(arm64, regs[4]);
		call->stack = BPF_CORE_READ(arm64, sp);
		call->thread_pointer =
			BPF_CORE_READ((struct task_struct___arm64 *)task, thread.uw.tp_value);
		call->control_block = call->thread_pointer - ARM64_CONTROL_BLOCK;
	}
}

static __always_inline struct sock *ip_socket_of(__u32 fd)
{
	struct fdtable *table = bpf_get_current_task_btf()->files->fdt;
	struct file *file = NULL;

	if (fd < table->max_fds)
		bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
	if ((BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE) != FILE_SOCKET)
		return NULL;
	struct socket *socket = BPF_CORE_READ(file, private_data);
	struct sock *sk = BPF_CORE_READ(socket, sk);
	__u16 family = BPF_CORE_READ(sk, __sk_common.skc_family);
	return family == AF_INET || family == AF_INET6 ? sk : NULL;
}

/* Reads a struct sockaddr_in or sockaddr_in6. */
static __always_inline bool read_server(struct stack_record *r, __u64 address)
{
	__u64 start = word_at(address);

	r->server_port = bpf_ntohs(start >> 16);
	if ((__u16)start == AF_INET6)
		return !bpf_probe_read_user(r->server, sizeof(r->server), (void *)(address + 8));
	map_v4(r->server, start >> 32);
	return (__u16)start == AF_INET;
}

/* False if the call makes no event: it answers a client, or names no destination. */
static __always_inline bool name_flow(struct stack_record *r, struct sock *sk, __u8 kind,
                                      const struct call *call)
{
	__builtin_memset(r, 0, __builtin_offsetof(struct stack_record, frames));
	r->protocol = BPF_CORE_READ(sk, sk_protocol) == IPPROTO_UDP ? IPPROTO_UDP : IPPROTO_TCP;
	if (kind == FRAMES_CALL_CONNECT)
		return read_server(r, call->second);
	if (!BPF_CORE_READ(sk, __sk_common.skc_dport))
		return kind != FRAMES_CALL_WRITE &&
		       read_server(r, kind == FRAMES_CALL_SEND_TO ? call->fifth
		                                                  : word_at(call->second));
	r->client_port = BPF_CORE_READ(sk, __sk_common.skc_num);
	/* A socket that was accepted has its listener's backlog. */
	return !BPF_CORE_READ(sk, sk_max_ack_backlog);
}

static __always_inline bool find_thread(struct walk *w, const struct call *call, __u64 now)
{
	__u64 id = bpf_get_current_pid_tgid();
	struct thread *known = bpf_map_lookup_elem(&threads, &id);
	struct thread found = { .searched_at = now,
		                .execs = bpf_get_current_task_btf()->self_exec_id };

	w->thread_pointer = call->thread_pointer;
	if (known && known->execs == found.execs) {
		if (known->state && start_walk(known->state, known->version))
			return true;
		if (!known->state && now - known->searched_at < SEARCH_AGAIN_AFTER)
			return false;
	}
	search_state(w, &found, call->control_block, call->stack);
	bpf_map_update_elem(&threads, &id, &found, BPF_ANY);
	return found.state;
}

/* Whether a send only continues the last: the same stack, and nothing was received in between. */
static __always_inline bool continues(const struct walk *w, struct sock *sk, __u64 now)
{
	__u64 key = (__u64)sk;
	struct last_send *last = bpf_map_lookup_elem(&last_sends, &key);
	struct last_send send = { w->hash + ((__u64)w->record.client_port << 32), now };

	if (w->record.protocol == IPPROTO_TCP)
		send.hash += BPF_CORE_READ((struct tcp_sock___frames *)sk, rcv_nxt);
	if (last && last->hash == send.hash && now - last->time < REPEAT_AFTER)
		return true;
	bpf_map_update_elem(&last_sends, &key, &send, BPF_ANY);
	return false;
}

__noinline int send_stack(void)
{
	struct walk *w = current_walk();
	struct shared_state *state = shared_state();

	if (!w || !state)
		return 0;
	describe_frames(w);
	w->record.thread = bpf_get_current_pid_tgid();
	w->record.pid = pid_in_namespace((void *)bpf_get_current_task(), state->pid_namespace);
	__u64 size = __builtin_offsetof(struct stack_record, frames) +
	             w->count * sizeof(struct frame_record);
	barrier_var(size);
	if (size <= sizeof(w->record))
		send_record(NULL, &w->record.head, 0, size);
	return 0;
}

/* Most calls of the host leave after one comparison, and nearly all others after one look-up. */
SEC("raw_tp/sys_enter")
int on_call(struct bpf_raw_tracepoint_args *context)
{
	__u64 number = context->args[1];

	barrier_var(number);
	if (number >= FRAMES_SYSTEM_CALLS)
		return 0;
	__u8 kind = call_kinds[number];
	if (kind == FRAMES_CALL_IGNORED)
		return 0;
	struct process_key process = current_key();
	if (!agent_mark_of(&process))
		return 0;

	struct call call;
	read_call((void *)context->args[0], &call);
	struct sock *sk = ip_socket_of(call.fd);
	struct walk *w = current_walk();
	if (!sk || !w || !name_flow(&w->record, sk, kind, &call))
		return 0;
	__u64 now = bpf_ktime_get_boot_ns();
	w->count = w->hash = 0;
	if (find_thread(w, &call, now))
		take_places(w);
	if (!w->record.client_port || !continues(w, sk, now))
		send_stack();
	return 0;
}

/* The kernel lets only programs under a GPL-compatible licence read its memory. */
char licence[] SEC("license") = "Dual BSD/GPL";
