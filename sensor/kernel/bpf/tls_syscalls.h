/*
 * What system calls tell: which socket a session uses, and who loads a libssl. No member of an
 * SSL object is read, since their layout changes with each release.
 */
#ifndef STRAYFLOW_KERNEL_BPF_TLS_SYSCALLS_H
#define STRAYFLOW_KERNEL_BPF_TLS_SYSCALLS_H

#include "kernel/bpf/tls_state.h"

#define FILE_TYPE 0170000
#define FILE_SOCKET 0140000
#define MAP_EXECUTABLE_CODE 4 /* PROT_EXEC */
#define CONNECTS_REPORTED 4
#define HELLO_WAIT 1000000000ULL

/* More members than kernel.h has. libbpf ignores a name's part from "___" on. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct inode___tls {
	unsigned short i_mode;
};

struct file___tls {
	struct inode___tls *f_inode;
	void *private_data;
};

struct fdtable___tls {
	unsigned int max_fds;
	struct file___tls **fd;
};

struct files_struct___tls {
	struct fdtable___tls *fdt;
};

struct task_struct___tls {
	struct files_struct___tls *files;
};

struct tcp_sock___tls {
	__u32 data_segs_out;
};

#pragma clang attribute pop

static __always_inline struct file___tls *file_of(__u32 fd)
{
	struct task_struct___tls *task = (void *)this_task();
	struct fdtable___tls *table = BPF_CORE_READ(task, files, fdt);
	struct file___tls *file = NULL;

	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
	return file;
}

static __always_inline struct sock *tcp_socket_of(__u32 fd)
{
	struct file___tls *file = file_of(fd);

	if ((BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE) != FILE_SOCKET)
		return NULL;
	struct socket *socket = BPF_CORE_READ(file, private_data);
	struct sock *sk = BPF_CORE_READ(socket, sk);
	__u16 family = BPF_CORE_READ(sk, __sk_common.skc_family);
	bool is_ip = family == AF_INET || family == AF_INET6;
	return is_ip && BPF_CORE_READ(sk, sk_protocol) == IPPROTO_TCP ? sk : NULL;
}

/* An IPv6 socket holds an IPv4 peer, and its own address towards one, in the mapped form. */
static __always_inline void read_tuple(struct sock *sk, struct socket_tuple *t)
{
	t->local_port = BPF_CORE_READ(sk, __sk_common.skc_num);
	t->remote_port = bpf_ntohs(BPF_CORE_READ(sk, __sk_common.skc_dport));
	if (bpf_core_field_exists(sk->__sk_common.skc_v6_daddr) &&
	    BPF_CORE_READ(sk, __sk_common.skc_family) == AF_INET6) {
		bpf_core_read(t->local, sizeof(t->local), &sk->__sk_common.skc_v6_rcv_saddr);
		bpf_core_read(t->remote, sizeof(t->remote), &sk->__sk_common.skc_v6_daddr);
		return;
	}
	t->local[2] = t->remote[2] = bpf_htonl(0xffff);
	t->local[3] = BPF_CORE_READ(sk, __sk_common.skc_rcv_saddr);
	t->remote[3] = BPF_CORE_READ(sk, __sk_common.skc_daddr);
}

/*
 * A socket that has sent something before the session may lead to a proxy, whose address is not
 * the request's destination. A session that uses a second socket is tied to neither.
 */
static __always_inline void bind_session(const struct session_key *key, struct sock *sk)
{
	struct session *s = bpf_map_lookup_elem(&sessions, key);
	struct tcp_sock___tls *tcp = (void *)sk;

	if (!s)
		return;
	if (s->sock) {
		if (s->sock != (__u64)sk ||
		    s->tuple.local_port != BPF_CORE_READ(sk, __sk_common.skc_num))
			s->tied = false;
		return;
	}
	s->sock = (__u64)sk;
	read_tuple(sk, &s->tuple);
	s->tied = s->tuple.remote_port && !BPF_CORE_READ(tcp, data_segs_out);
}

/* A handshake began and used no socket: as in asyncio, the caller sends what it wrote. */
static __always_inline void expect_hello(struct thread *t)
{
	__u64 now = bpf_ktime_get_boot_ns();

	if (now - t->hello_time > HELLO_WAIT)
		t->hellos = 0;
	t->hellos_mixed = t->hellos > 0;
	t->hellos++;
	t->hello_time = now;
	t->hello = t->key;
}

/* RFC 8446, 5.1 and 4. */
static __always_inline bool is_client_hello(__u64 address)
{
	__u8 start[6];

	return !bpf_probe_read_user(start, sizeof(start), (void *)address) && start[0] == 22 &&
	       start[1] == 3 && start[5] == 1;
}

static __always_inline void note_transfer(const struct tls_machine *m, void *registers, bool sends)
{
	struct thread *t = this_thread();

	if (!t || !(t->function || (t->hellos && sends)))
		return;
	struct sock *sk = tcp_socket_of(read_register(registers, m->argument[0]));
	if (!sk)
		return;
	if (t->function) {
		t->opens = false;
		bind_session(&t->key, sk);
	} else if (is_client_hello(read_register(registers, m->argument[1]))) {
		t->hellos--;
		if (!t->hellos_mixed && bpf_ktime_get_boot_ns() - t->hello_time <= HELLO_WAIT)
			bind_session(&t->hello, sk);
	}
}

/* The loader has mapped the file's start by now, so user space will find it in the maps. */
static __always_inline void on_mmap_call(struct tls_shared *state, void *registers)
{
	const struct tls_machine *m = &state->machine;
	char name[6] = {};

	if (!(read_register(registers, m->argument[2]) & MAP_EXECUTABLE_CODE))
		return;
	struct file *file = (void *)file_of(read_register(registers, m->mmap_fd));
	bpf_probe_read_kernel(name, sizeof(name), BPF_CORE_READ(file, f_path.dentry, d_name.name));
	if (name[0] == 'l' && name[1] == 'i' && name[2] == 'b' && name[3] == 's' &&
	    name[4] == 's' && name[5] == 'l' && in_watched_cgroup(state)) {
		struct process_key process = process_of(this_task());
		__u32 connects = CONNECTS_REPORTED;

		bpf_map_update_elem(&loaders, &process, &connects, BPF_ANY);
		send_empty_record(&loads, state, TLS_RECORD_LOADED, 0);
	}
}

/* A script may load libssl, import its framework and connect, all before user space next looks. */
static __always_inline void on_connect_call(struct tls_shared *state, void *registers)
{
	struct process_key process = process_of(this_task());
	__u32 *left = bpf_map_lookup_elem(&loaders, &process);

	if (!left || bpf_map_lookup_elem(&agents, &process) ||
	    !tcp_socket_of(read_register(registers, state->machine.argument[0])))
		return;
	if (!--*left)
		bpf_map_delete_elem(&loaders, &process);
	send_empty_record(&loads, state, TLS_RECORD_LOADED, 0);
}

SEC("raw_tp/sys_enter")
int on_syscall(struct bpf_raw_tracepoint_args *context)
{
	struct tls_shared *state = tls_shared();
	void *registers = (void *)context->args[0];
	__u32 call = context->args[1];

	if (!state)
		return 0;
	const struct tls_machine *m = &state->machine;
	bool sends = call == m->write || call == m->sendto;
	if (sends || call == m->read || call == m->recvfrom)
		note_transfer(m, registers, sends);
	else if (call == m->mmap)
		on_mmap_call(state, registers);
	else if (call == m->connect)
		on_connect_call(state, registers);
	return 0;
}

#endif
