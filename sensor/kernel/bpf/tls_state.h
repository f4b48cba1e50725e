/* The maps of the TLS programs, and who may be read. */
#ifndef STRAYFLOW_KERNEL_BPF_TLS_STATE_H
#define STRAYFLOW_KERNEL_BPF_TLS_STATE_H

#include "kernel/bpf/kernel.h"
#include "kernel/bpf/tls_records.h"

/* One SSL object. An exec keeps the process's key, and frees nothing. */
struct session_key {
	struct process_key process;
	__u64 execs;
	__u64 ssl;
};

struct session {
	__u64 id;
	__u64 offsets[2]; /* by TLS_RECORD_WRITTEN and TLS_RECORD_READ */
	__u64 sock;       /* the first that it used */
	struct socket_tuple tuple;
	bool tied, midway, skipped;
};

struct thread {
	/* The call that it is in. */
	struct session_key key;
	__u64 buffer, count_at;
	__u32 function;
	bool opens; /* it is the first of a handshake */
	/* Handshakes that wrote their ClientHello to memory, and have yet to send it. */
	bool hellos_mixed;
	__u32 hellos;
	__u64 hello_time;
	struct session_key hello;
};

#define MAP(name, kind, entries, key_type, value_type)                                             \
	struct {                                                                                   \
		__uint(type, kind);                                                                \
		__uint(max_entries, entries);                                                      \
		__uint(key_size, sizeof(key_type));                                                \
		__uint(value_size, sizeof(value_type));                                            \
	} name SEC(".maps")

MAP(agents, BPF_MAP_TYPE_HASH, 16384, struct process_key, __u32);
/* A session that falls out of the full map goes on as a new one, whose handshake was not seen. */
MAP(sessions, BPF_MAP_TYPE_LRU_HASH, 16384, struct session_key, struct session);
MAP(threads, BPF_MAP_TYPE_LRU_HASH, 16384, __u64, struct thread);
/* Processes that have loaded a libssl, and how many more of their connects are reported. */
MAP(loaders, BPF_MAP_TYPE_LRU_HASH, 4096, struct process_key, __u32);
MAP(watched, BPF_MAP_TYPE_CGROUP_ARRAY, 1, __u32, __u32);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, TLS_RING_SIZE);
} plaintext SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, TLS_LOADS_SIZE);
} loads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct tls_shared);
} shared SEC(".maps");

static __always_inline struct tls_shared *tls_shared(void)
{
	__u32 first = 0;

	return bpf_map_lookup_elem(&shared, &first);
}

static __always_inline struct task_struct *this_task(void)
{
	return (struct task_struct *)bpf_get_current_task();
}

static __always_inline struct process_key process_of(struct task_struct *task)
{
	return (struct process_key){ BPF_CORE_READ(task, group_leader, start_boottime),
		                     (__u32)BPF_CORE_READ(task, tgid) };
}

static __always_inline struct thread *this_thread(void)
{
	__u64 id = bpf_get_current_pid_tgid();

	return bpf_map_lookup_elem(&threads, &id);
}

static __always_inline bool in_watched_cgroup(const struct tls_shared *state)
{
	return state->whole_host || bpf_current_task_under_cgroup(&watched, 0) == 1;
}

static __always_inline __u64 read_register(const void *registers, __u8 index)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), (const __u64 *)registers + index);
	return value;
}

/* Sends a record without plaintext. */
static __always_inline void send_empty_record(void *ring, struct tls_shared *state,
                                              enum tls_record_kind kind, __u64 session)
{
	struct tls_record r = { .time = bpf_ktime_get_boot_ns(),
		                .process = process_of(this_task()),
		                .session = session,
		                .kind = kind };
	__u64 wake = kind == TLS_RECORD_LOADED ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;

	if (bpf_ringbuf_output(ring, &r, sizeof(r), wake))
		__sync_fetch_and_add(&state->lost_records, 1);
}

#endif
