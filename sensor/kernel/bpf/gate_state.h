/*
 * The gate's maps. The sensor writes the policy and the quarantine, which apply only to marked
 * processes and their sockets. It cannot write the maps that say whose a socket is.
 */
#ifndef STRAYFLOW_KERNEL_BPF_GATE_STATE_H
#define STRAYFLOW_KERNEL_BPF_GATE_STATE_H

#include "kernel/bpf/agent_mark.h"
#include "kernel/bpf/gate_records.h"
#include "kernel/bpf/sock.h"

#define REFUSE 0
#define ALLOW 1
#define SOCK_STREAM 1
#define SOCK_DGRAM 2
#define PORT_DNS 53

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct socket___gate {
	struct file *file;
};

struct sock___gate {
	struct socket___gate *sk_socket;
};
#pragma clang attribute pop

#define GATE_MAP(name, map_type, entries, flags, key_type, value_type)                             \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_##map_type);                                             \
		__uint(max_entries, entries);                                                      \
		__uint(map_flags, flags);                                                          \
		__type(key, key_type);                                                             \
		__type(value, value_type);                                                         \
	} name SEC(".maps")

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, GATE_RING_SIZE);
} refusals SEC(".maps");

GATE_MAP(state, ARRAY, 1, BPF_F_MMAPABLE, __u32, struct gate_state);
GATE_MAP(places, LPM_TRIE, 2 * GATE_PLACES_MAX, BPF_F_NO_PREALLOC, struct gate_place, __u8);
GATE_MAP(patterns, ARRAY, 2 * GATE_PATTERNS_MAX, 0, __u32, struct gate_pattern);
GATE_MAP(quarantined, HASH, AGENT_MARKS_MAX, BPF_F_NO_PREALLOC, struct process_key, __u64);

/* Of a socket that an agent made or connected. An accepted socket starts with its listener's. */
struct owner {
	struct process_key agent;
	__u32 asks_resolver;
	__u32 stays_on_host; /* it was let through as a connection to the agent itself */
};

GATE_MAP(owners, SK_STORAGE, 0, BPF_F_NO_PREALLOC | BPF_F_CLONE, int, struct owner);

/* The agents of sockets that are older than their process's mark, found by a scan. */
struct held_socket {
	__u64 address, inode;
};

GATE_MAP(held, LRU_HASH, 16384, 0, struct held_socket, struct process_key);

/* No padding. */
struct peer {
	struct process_key agent;
	__u32 address[4];
	__u32 port;
	__u32 kind; /* in `learned`, that of the pattern */
};

struct lease {
	__u64 pattern_id, until;
};

/* Addresses of declared names. One that falls out of the full map is back after a look-up. */
GATE_MAP(learned, LRU_HASH, 65536, 0, struct peer, struct lease);
/* Until when an agent may answer those whose datagrams it has read. */
GATE_MAP(callers, LRU_HASH, 16384, 0, struct peer, __u64);

static __always_inline struct gate_state *gate_state(void)
{
	__u32 first = 0;

	return bpf_map_lookup_elem(&state, &first);
}

/* The current process's agent, or NULL. */
static __always_inline struct process_key *current_agent(void)
{
	struct process_key process = current_key();
	struct agent_mark *mark = agent_mark_of(&process);

	return mark ? &mark->agent : NULL;
}

static __always_inline bool is_same(const struct process_key *a, const struct process_key *b)
{
	return a->pid == b->pid && a->start == b->start;
}

static __always_inline bool is_quarantined(const struct process_key *agent)
{
	return bpf_map_lookup_elem(&quarantined, agent);
}

static __always_inline struct file *file_of_socket(struct sock *sk)
{
	return BPF_CORE_READ((struct sock___gate *)sk, sk_socket, file);
}

static __always_inline struct held_socket held_key(struct sock *sk)
{
	struct file *file = file_of_socket(sk);

	return (struct held_socket){ (__u64)sk, BPF_CORE_READ(file, f_inode, i_ino) };
}

static __noinline bool is_listed(__u32 policy, enum gate_table table, const struct peer *peer)
{
	struct gate_place key = { GATE_PLACE_HEAD_BITS + 128, policy, table, peer->port };

	__builtin_memcpy(key.address, peer->address, sizeof(key.address));
	if (bpf_map_lookup_elem(&places, &key))
		return true;
	key.port = 0;
	return bpf_map_lookup_elem(&places, &key);
}

static __always_inline void count_unread(void)
{
	struct gate_state *s = gate_state();

	if (s)
		__sync_fetch_and_add(&s->unread, 1);
}

/* NULL if the ring is full, which changes no verdict. */
static __always_inline struct gate_record *begin_refusal(enum gate_record_kind kind,
                                                         const struct process_key *agent)
{
	struct gate_record *r = bpf_ringbuf_reserve(&refusals, sizeof(*r), 0);
	struct gate_state *s = gate_state();

	if (r) {
		__builtin_memset(r, 0, sizeof(*r));
		r->head = (struct record_head){ bpf_ktime_get_boot_ns(), kind, sizeof(*r) };
		r->process = current_key();
		r->agent = *agent;
	} else if (s) {
		__sync_fetch_and_add(&s->lost, 1);
	}
	return r;
}

/* The reader polls, and is woken only when the ring fills. */
static __always_inline void end_refusal(struct gate_record *r)
{
	bool is_filling = bpf_ringbuf_query(&refusals, BPF_RB_AVAIL_DATA) > GATE_RING_SIZE / 8;

	bpf_ringbuf_submit(r, is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

#endif
