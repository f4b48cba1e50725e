/* The maps of the TLS programs, and who may be read. */
#ifndef STRAYFLOW_KERNEL_BPF_TLS_STATE_H
#define STRAYFLOW_KERNEL_BPF_TLS_STATE_H

#include "kernel/bpf/agent_mark.h"
#include "kernel/bpf/tls_records.h"

#define CALLS_NESTED 4

const volatile struct tls_settings settings SEC(".rodata.tls") = {};

/* One connection's object in a TLS library. An exec keeps the process's key, and frees nothing. */
struct session_key {
	struct process_key process;
	__u64 execs;
	__u64 object;
};

struct session {
	__u64 id;
	__u64 written, read;          /* bytes that the library has taken, and given */
	__u64 copied;                 /* runs ahead of `written` while a write is unfinished */
	__u64 answer_start;           /* `read`, at the last request */
	__u64 resume_at, resume_size; /* without return probes: the last write's buffer */
	__u64 sock;                   /* 0 until it is tied */
	struct socket_tuple tuple;
	__u32 first_sequence; /* of TCP, when the unfinished write first sent something */
	bool sending, midway, searched, awaits_tie, asked;
};

struct call {
	__u64 object, buffer, size, count_at, stack;
	__u32 function;
	__u32 repeats; /* probed functions that it has handed its own arguments to */
};

/* A thread, or in Go a goroutine. */
struct caller_key {
	struct process_key process;
	__u64 execs;
	__u64 id;
};

/* Calls nest in TLS inside TLS, and where a library calls back into its program. */
struct caller {
	__u64 depth;
	struct call calls[CALLS_NESTED];
};

/* What leads from a session to its socket. */
enum hint_kind {
	HINT_RANDOM, /* eight bytes of a hello's random */
	HINT_SOCKET, /* a socket that has sent a hello, or has a session */
	HINT_SIZE,   /* of a write that went to memory, and has yet to be sent */
};

struct hint_key {
	struct process_key process;
	__u64 kind, value;
};

struct hint {
	__u64 sock;
	struct socket_tuple tuple;
	__u64 has_hello;
	__u64 time, object, waiting; /* of HINT_SIZE. `object` is 0 if several sessions wait */
};

struct code {
	__u64 execs;
	__u64 first_version, version; /* since the exec; now */
	__u64 asked;                  /* the last version for which probes were requested */
};

struct hold {
	struct process_key process;
	__u64 version, deadline;
	__u64 local_port;
};

#define MAP(name, kind, entries, key_type, value_type)                                             \
	struct {                                                                                   \
		__uint(type, kind);                                                                \
		__uint(max_entries, entries);                                                      \
		__uint(key_size, sizeof(key_type));                                                \
		__uint(value_size, sizeof(value_type));                                            \
	} name SEC(".maps")

#define RING(name, size)                                                                           \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_RINGBUF);                                                \
		__uint(max_entries, size);                                                         \
	} name SEC(".maps")

/* A session that falls out of the full map goes on as a new one. */
MAP(sessions, BPF_MAP_TYPE_LRU_HASH, 16384, struct session_key, struct session);
MAP(callers, BPF_MAP_TYPE_LRU_HASH, 8192, struct caller_key, struct caller);
MAP(hints, BPF_MAP_TYPE_LRU_HASH, 16384, struct hint_key, struct hint);
MAP(codes, BPF_MAP_TYPE_HASH, AGENT_MARKS_MAX, struct process_key, struct code);
MAP(holds, BPF_MAP_TYPE_LRU_HASH, 4096, __u64, struct hold); /* by struct sock */
MAP(watched, BPF_MAP_TYPE_CGROUP_ARRAY, 1, __u32, __u32);
/* The sensor writes these two: the version that it has probed, and sessions with outside peers. */
MAP(probed, BPF_MAP_TYPE_LRU_HASH, 16384, struct process_key, __u64);
MAP(outside, BPF_MAP_TYPE_LRU_HASH, 4096, __u64, __u8);
RING(plaintext, TLS_RING_SIZE);
RING(requests, TLS_REQUESTS_SIZE);
RING(questions, TLS_QUESTIONS_SIZE);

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

#define COUNT(member, amount)                                                                      \
	do {                                                                                       \
		struct tls_shared *counts = tls_shared();                                          \
		if (counts)                                                                        \
			__sync_fetch_and_add(&counts->member, amount);                             \
	} while (0)

static __always_inline __u64 next_serial(void)
{
	struct tls_shared *state = tls_shared();

	return state ? __sync_fetch_and_add(&state->serial, 1) + 1 : 0;
}

static __always_inline __u64 current_execs(void)
{
	return bpf_get_current_task_btf()->self_exec_id;
}

static __always_inline bool is_watched_agent(void)
{
	struct process_key process = current_key();

	return agent_mark_of(&process) &&
	       (settings.whole_host || bpf_current_task_under_cgroup(&watched, 0) == 1);
}

static __always_inline __u64 read_register(const void *registers, __u8 index)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), (const __u64 *)registers + index);
	return value;
}

static __always_inline __u64 read_user_word(__u64 address)
{
	__u64 value = 0;

	bpf_probe_read_user(&value, sizeof(value), (void *)address);
	return value;
}

static __always_inline struct caller_key caller_key_of(const void *registers, bool is_go)
{
	return (struct caller_key){ current_key(), current_execs(),
		                    is_go ? read_register(registers, settings.goroutine)
		                          : (__u32)bpf_get_current_pid_tgid() };
}

static __always_inline bool is_write(__u32 function)
{
	return function >= TLS_WRITE && function <= TLS_WRITE_EX2;
}

#endif
