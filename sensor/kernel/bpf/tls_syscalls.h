/*
 * What agents' system calls tell: which socket a session uses, and when a process needs probes.
 *
 * A process is probed when it first uses TCP. Until then its hello stays in the socket's queue, so
 * that no handshake ends before the probes are in. The process itself is never stopped.
 */
#ifndef STRAYFLOW_KERNEL_BPF_TLS_SYSCALLS_H
#define STRAYFLOW_KERNEL_BPF_TLS_SYSCALLS_H

#include "kernel/bpf/pid_namespace.h"
#include "kernel/bpf/tls_sessions.h"

#define FILE_TYPE 0170000
#define FILE_SOCKET 0140000
#define PROT_EXEC 4
#define MAP_ANONYMOUS 0x20
#define VECTORS_MAX 16
/*
 * TCP tries a refused segment again after one timeout and after three. So one that is refused
 * only this long leaves within a second, even if the sensor never answers.
 */
#define HOLD_TIME 330000000ULL

/* libbpf ignores a name's part from "___" on. */
struct tcp_sock___tls {
	__u32 write_seq;
} __attribute__((preserve_access_index));

static __always_inline struct sock *tcp_socket_of(__u32 fd)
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
	__u16 protocol = BPF_CORE_READ(sk, sk_protocol);
	bool is_ip = family == AF_INET || family == AF_INET6;
	return is_ip && (protocol == IPPROTO_TCP || protocol == IPPROTO_MPTCP) ? sk : NULL;
}

static __always_inline __u64 probed_version(const struct process_key *process)
{
	__u64 *version = bpf_map_lookup_elem(&probed, process);

	return version ? *version : 0;
}

/* 1 if it was sent. */
__noinline int send_request(int kind, __u64 version, __u32 fd)
{
	struct tls_request r = {
		.process = current_key(),
		.version = version,
		.execs = current_execs(),
		.pid = pid_in_namespace((void *)bpf_get_current_task(), settings.pid_namespace),
		.fd = fd,
		.kind = kind,
	};

	if (!bpf_ringbuf_output(&requests, &r, sizeof(r), BPF_RB_FORCE_WAKEUP))
		return 1;
	COUNT(lost_records, 1);
	return 0;
}

static __always_inline void ask_for_probes(struct code *code)
{
	__u64 version = code->version;

	if (code->asked != version && send_request(TLS_REQUEST_PROBES, version, 0))
		code->asked = version;
}

/* A process that becomes an agent may have connections already, so it is probed at once. */
static __always_inline struct code *current_code(void)
{
	struct process_key process = current_key();
	struct code *code = bpf_map_lookup_elem(&codes, &process);

	if (code && code->execs == current_execs())
		return code;
	__u64 version = next_serial();
	bool probed_at_start = !code && bpf_map_lookup_elem(&probed, &process);
	struct code fresh = { current_execs(), probed_at_start ? 0 : version, version };
	struct agent_mark *mark = agent_mark_of(&process);

	bpf_map_update_elem(&codes, &process, &fresh, BPF_ANY);
	code = bpf_map_lookup_elem(&codes, &process);
	if (code && mark && mark->agent.pid == process.pid)
		ask_for_probes(code);
	return code;
}

__noinline int hold_hello(__u64 sock, __u32 fd, __u64 version)
{
	struct sock *sk = (struct sock *)sock;
	struct hold hold = { current_key(), version, bpf_ktime_get_boot_ns() + HOLD_TIME,
		             BPF_CORE_READ(sk, __sk_common.skc_num) };

	if (BPF_CORE_READ(sk, __sk_common.skc_state) != BPF_TCP_ESTABLISHED)
		return 0;
	bpf_map_update_elem(&holds, &sock, &hold, BPF_ANY);
	if (!send_request(TLS_REQUEST_RELEASE, version, fd))
		bpf_map_delete_elem(&holds, &sock);
	return 0;
}

/* Returning 0 leaves the segment queued. Unlike a drop, TCP does not take it for congestion. */
SEC("cgroup_skb/egress")
int on_segment(struct __sk_buff *packet)
{
	struct bpf_sock *view = packet->sk;

	if (!view || view->state != BPF_TCP_ESTABLISHED)
		return 1;
	__u64 sock = (__u64)view;
	struct hold *hold = bpf_map_lookup_elem(&holds, &sock);

	if (!hold)
		return 1;
	if (hold->local_port == view->src_port && probed_version(&hold->process) < hold->version) {
		if (bpf_ktime_get_boot_ns() < hold->deadline)
			return 0;
		COUNT(late_probes, 1);
	}
	bpf_map_delete_elem(&holds, &sock);
	return 1;
}

struct user_vector {
	__u64 address, size;
};

/* The address of a send's first byte, and the size of all of it. */
static __always_inline struct user_vector find_sent(const void *registers, __u8 kind)
{
	struct user_vector list = { read_register(registers, settings.argument[1]),
		                    read_register(registers, settings.argument[2]) };
	struct user_vector sent = {}, part;

	if (kind == TLS_CALL_SEND)
		return list;
	if (kind == TLS_CALL_SEND_MESSAGE) /* msg_iov and msg_iovlen follow the name and its size */
		bpf_probe_read_user(&list, sizeof(list), (struct user_vector *)list.address + 1);
	sent.address = read_user_word(list.address);
	for (__u32 i = 0; i < VECTORS_MAX && i < list.size; i++) {
		bpf_probe_read_user(&part, sizeof(part), (struct user_vector *)list.address + i);
		sent.size += part.size;
	}
	return sent;
}

/*
 * Ties the calls that the thread is in to the socket that it receives from (`sent` is 0) or sends
 * on. Only a read's receive and a write's send count: a callback may use other sockets. The call
 * below the innermost counts too, for TLS inside TLS. 1 if there was such a call.
 */
__noinline int follow_calls(__u64 registers, int is_go, __u64 sock, __u64 sent, int has_data)
{
	struct caller_key key = caller_key_of((void *)registers, is_go);
	struct caller *caller = bpf_map_lookup_elem(&callers, &key);
	struct tcp_sock___tls *tcp = (void *)sock;
	int found = 0;

	for (__u64 up = 1; caller && up <= 2 && up <= caller->depth; up++) {
		struct call *call = &caller->calls[(caller->depth - up) & (CALLS_NESTED - 1)];

		if (is_write(call->function) != (sent != 0))
			break;
		found = 1;
		tie_to_socket(call->object, sock);
		if (!has_data)
			continue;
		if (!is_go && !settings.sees_returns) {
			caller->depth = 0;
			finish_write(call->object, call->buffer, call->size);
			break;
		}
		__u32 sequence = BPF_CORE_READ(tcp, write_seq);

		copy_before_send(call->object, call->buffer, call->size, sequence, sequence + sent);
	}
	return found;
}

static __always_inline bool follow_any_calls(void *registers, __u64 sock, __u64 sent, bool has_data)
{
	return follow_calls((__u64)registers, false, sock, sent, has_data) ||
	       (settings.goroutine && follow_calls((__u64)registers, true, sock, sent, has_data));
}

static __always_inline void on_send(void *registers, __u8 kind, __u64 sock, __u32 fd,
                                    const struct code *code)
{
	struct user_vector sent = find_sent(registers, kind);
	struct record_start start = read_record_start(sent.address);
	struct process_key process = current_key();
	__u64 version = probed_version(&process);

	if (!sent.size)
		return;
	if (is_hello(&start)) {
		remember_socket(sock, sent.address);
		if (version < code->version)
			hold_hello(sock, fd, code->version);
	}
	bool has_data = start.type < RECORD_CHANGE_CIPHER || start.type > RECORD_HANDSHAKE;
	if (follow_any_calls(registers, sock, sent.size, has_data) || start.type != RECORD_DATA)
		return;
	if (version < code->first_version) /* as on a connection that a fork has handed down */
		COUNT(lost_bytes, sent.size);
	else
		tie_by_size(sock, start.length[0] << 8 | start.length[1]);
}

/* Most calls of the host leave after one comparison, and nearly all others after one look-up. */
SEC("raw_tp/sys_enter")
int on_syscall(struct bpf_raw_tracepoint_args *context)
{
	void *registers = (void *)context->args[0];
	__u64 number = context->args[1];

	barrier_var(number);
	if (number >= TLS_SYSTEM_CALLS)
		return 0;
	__u8 kind = settings.calls[number];
	struct code *code = kind != TLS_CALL_IGNORED && is_watched_agent() ? current_code() : NULL;

	if (!code)
		return 0;
	if (kind == TLS_CALL_MMAP) {
		if (read_register(registers, settings.argument[2]) & PROT_EXEC &&
		    !(read_register(registers, settings.mmap_flags) & MAP_ANONYMOUS))
			code->version = next_serial();
		return 0;
	}
	__u32 fd = read_register(registers, settings.argument[0]);
	__u64 sock = (__u64)tcp_socket_of(fd);

	if (!sock)
		return 0;
	ask_for_probes(code);
	if (kind == TLS_CALL_RECEIVE)
		follow_any_calls(registers, sock, 0, false);
	else if (kind != TLS_CALL_CONNECT)
		on_send(registers, kind, sock, fd, code);
	return 0;
}

#endif
