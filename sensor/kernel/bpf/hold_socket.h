/* Which sockets are agents', and where their descriptors are. User space has no say in that. */
#ifndef STRAYFLOW_KERNEL_BPF_HOLD_SOCKET_H
#define STRAYFLOW_KERNEL_BPF_HOLD_SOCKET_H

#include "kernel/bpf/agent_mark.h"
#include "kernel/bpf/hold_records.h"
#include "kernel/bpf/pid_namespace.h"
#include "kernel/bpf/sock.h"

#define DESCRIPTORS_MAX (1 << 20)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct socket___hold {
	struct file *file;
};

struct sock___hold {
	struct socket___hold *sk_socket;
};

#pragma clang attribute pop

struct agent_socket {
	struct hold_handle handle;
	__u64 opened_at; /* when it got the peer's SYN */
	__u64 told_at;   /* when its last segment was shown to the sensor */
	__u32 told;      /* the end of that segment */
	__u32 syn;
	bool refused;
};

/* An accepted socket gets a copy of its listener's. */
struct {
	__uint(type, BPF_MAP_TYPE_SK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC | BPF_F_CLONE);
	__type(key, int);
	__type(value, struct agent_socket);
} agent_sockets SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct hold_shared);
} shared SEC(".maps");

static __always_inline struct hold_shared *shared_state(void)
{
	__u32 first = 0;

	return bpf_map_lookup_elem(&shared, &first);
}

static __always_inline bool runs_as_agent(void)
{
	struct process_key process = current_key();

	return agent_mark_of(&process);
}

static __always_inline struct agent_socket *claim(struct bpf_sock *sk)
{
	return bpf_sk_storage_get(&agent_sockets, sk, NULL, BPF_SK_STORAGE_GET_F_CREATE);
}

struct descriptor_search {
	struct file **table, *wanted;
	__s64 found;
};

static long try_descriptor(__u32 fd, struct descriptor_search *s)
{
	struct file *file = NULL;

	bpf_probe_read_kernel(&file, sizeof(file), s->table + fd);
	if (file != s->wanted)
		return 0;
	s->found = fd;
	return 1;
}

/* Whether the running process has the socket open. If so, it updates the handle. */
static __always_inline bool find_handle(struct bpf_sock *view, struct hold_handle *handle)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct sock___hold *sk = (struct sock___hold *)whole_socket(view);
	struct file *file = BPF_CORE_READ(sk, sk_socket, file);
	struct descriptor_search s = { BPF_CORE_READ(table, fd), file, -1 };
	struct hold_shared *state = shared_state();
	__u32 count = BPF_CORE_READ(table, max_fds);

	if (!file || !state)
		return false;
	if (handle->fd >= count || !try_descriptor(handle->fd, &s))
		bpf_loop(count < DESCRIPTORS_MAX ? count : DESCRIPTORS_MAX, try_descriptor, &s, 0);
	if (s.found < 0)
		return false;
	*handle = (struct hold_handle){ current_key(), BPF_CORE_READ(file, f_inode, i_ino), s.found,
		                        pid_in_namespace(task, state->pid_namespace) };
	return true;
}

/*
 * NULL unless the socket is an agent's. One that is older than the mark becomes so when the agent
 * sends on it. An interrupt sends for any socket, so that an agent runs is not enough.
 */
static __always_inline struct agent_socket *sending_socket(struct bpf_sock *sk, bool by_agent)
{
	struct agent_socket *s = bpf_sk_storage_get(&agent_sockets, sk, NULL, 0);
	struct hold_handle handle = { .fd = s ? s->handle.fd : 0 };

	if (!by_agent || !find_handle(sk, &handle))
		return s;
	if (s || (s = claim(sk)))
		s->handle = handle;
	return s;
}

#endif
