/*
 * Keeps what agents send from leaving until the sensor has cleared it. A packet is shown to the
 * sensor and dropped. TCP keeps the segment in its queue, and the sensor sends a datagram again.
 */
#include "kernel/bpf/hold_socket.h"

#define DROP 0
#define ALLOW 1
#define DROP_QUIETLY 2 /* as a full queue does: the send succeeds */
#define LOOPBACK 1
#define ETH_P_IP 0x0800
#define TCP_SYN 2
#define TCP_ACK 16
#define UDP_HEADER 8
#define SOCK_STREAM 1
#define SOL_IP 0
#define SOL_IPV6 41
#define IP_RECVERR 11
#define IPV6_RECVERR 25
#define OPTION_MAX 4096
#define EXTENSIONS_MAX 6
#define SKBFL_ZEROCOPY_ENABLE 1
#define SKBFL_SHARED_FRAG 2
#define NFCT_INFOMASK 7UL
/* A segment whose verdict has not come by then is shown again: the verdict may have been evicted.
 */
#define TELL_AGAIN_AFTER (500 * 1000000ULL)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct sk_buff___hold {
	unsigned long _nfct;
	unsigned char *head;
	unsigned int end;
};

struct skb_shared_info___hold {
	__u8 flags;
};

struct nf_conntrack_tuple___hold {
	struct {
		union {
			__u32 all[4];
		} u3;
		union {
			__u16 all;
		} u;
	} dst;
};

struct nf_conntrack_tuple_hash___hold {
	struct nf_conntrack_tuple___hold tuple;
};

struct nf_conn___hold {
	struct nf_conntrack_tuple_hash___hold tuplehash[2];
};

struct bpf_iter__tcp {
	struct sock_common *sk_common;
};

struct tcp_sock {
	__u32 snd_nxt;
};

#pragma clang attribute pop

extern int bpf_sock_destroy(struct sock_common *sk) __ksym __weak;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, HOLD_RING_SIZE);
} held SEC(".maps");

/* A stream that falls out has its next segment held, as a new one has. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, HOLD_STREAMS_MAX);
	__type(key, struct hold_stream);
	__type(value, struct hold_verdict);
} verdicts SEC(".maps");

/* A set. The next connection with the same ends takes them out of it. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, HOLD_REFUSALS_MAX);
	__type(key, struct hold_ends);
	__type(value, __u8);
} refusals SEC(".maps");

struct transport_header {
	__u16 source_port, destination_port;
	__u32 seq, ack;
	__u8 words, flags;
};

static __always_inline bool is_tcp(const struct bpf_sock *sk)
{
	return sk->protocol == IPPROTO_TCP && sk->type == SOCK_STREAM;
}

/* Where the header of TCP or UDP starts. A process can add options and extension headers. */
static __always_inline __u32 transport_offset(struct __sk_buff *skb)
{
	__u8 bytes[2] = {};
	__u32 at = 40;

	if (skb->protocol == bpf_htons(ETH_P_IP)) {
		bpf_skb_load_bytes(skb, 0, bytes, 1);
		return (bytes[0] & 15) * 4;
	}
	bpf_skb_load_bytes(skb, 6, bytes, 1);
	for (int i = 0; i < EXTENSIONS_MAX; i++) {
		if (bytes[0] != IPPROTO_HOPOPTS && bytes[0] != IPPROTO_ROUTING &&
		    bytes[0] != IPPROTO_DSTOPTS)
			break;
		bpf_skb_load_bytes(skb, at, bytes, 2);
		at += (bytes[1] + 1) * 8;
	}
	return at;
}

/* Gives the offset of the payload, or 0. */
static __always_inline __u32 read_tcp(struct __sk_buff *skb, struct transport_header *h)
{
	__u32 at = transport_offset(skb);

	return bpf_skb_load_bytes(skb, at, h, 14) ? 0 : at + (h->words >> 4) * 4;
}

static __always_inline struct sk_buff___hold *whole_packet(struct __sk_buff *view)
{
	struct sk_buff___hold *skb = NULL;

	bpf_probe_read_kernel(&skb, sizeof(skb), &view);
	return skb;
}

/* After sendfile(), splice() or MSG_ZEROCOPY. */
static __always_inline bool may_change(struct __sk_buff *view)
{
	struct sk_buff___hold *skb = whole_packet(view);
	struct skb_shared_info___hold *info =
		(void *)(BPF_CORE_READ(skb, head) + BPF_CORE_READ(skb, end));

	return BPF_CORE_READ(info, flags) & (SKBFL_ZEROCOPY_ENABLE | SKBFL_SHARED_FRAG);
}

static __always_inline void read_ends(struct sock *sk, struct hold_ends *ends)
{
	if (BPF_CORE_READ(sk, __sk_common.skc_family) == AF_INET) {
		map_v4(ends->local, BPF_CORE_READ(sk, __sk_common.skc_rcv_saddr));
		map_v4(ends->remote, BPF_CORE_READ(sk, __sk_common.skc_daddr));
	} else {
		BPF_CORE_READ_INTO(&ends->local, sk, __sk_common.skc_v6_rcv_saddr);
		BPF_CORE_READ_INTO(&ends->remote, sk, __sk_common.skc_v6_daddr);
	}
	ends->local_port = BPF_CORE_READ(sk, __sk_common.skc_num);
	ends->remote_port = bpf_ntohs(BPF_CORE_READ(sk, __sk_common.skc_dport));
}

/* Where the process has sent a datagram. NAT may have changed the packet since. */
static __always_inline void read_destination(struct __sk_buff *view, __u32 at, struct hold_ends *to)
{
	struct sk_buff___hold *skb = whole_packet(view);
	bool v4 = view->protocol == bpf_htons(ETH_P_IP);
	unsigned long tracked = 0;
	__u16 port = 0;

	if (bpf_core_field_exists(skb->_nfct) && bpf_core_type_exists(struct nf_conn___hold))
		tracked = BPF_CORE_READ(skb, _nfct);
	/* 0 and 2 are the states of a packet in the direction of the first. */
	if (bpf_core_type_exists(struct nf_conn___hold) && tracked && !(tracked & 5)) {
		struct nf_conn___hold *c = (void *)(tracked & ~NFCT_INFOMASK);

		BPF_CORE_READ_INTO(&to->remote, c, tuplehash[0].tuple.dst.u3.all);
		port = BPF_CORE_READ(c, tuplehash[0].tuple.dst.u.all);
	} else {
		if (v4)
			bpf_skb_load_bytes(view, 16, to->remote, 4);
		else
			bpf_skb_load_bytes(view, 24, to->remote, 16);
		bpf_skb_load_bytes(view, at + 2, &port, sizeof(port));
	}
	if (v4)
		map_v4(to->remote, to->remote[0]);
	to->remote_port = bpf_ntohs(port);
	to->interface = view->ifindex;
}

/* A reservation in the ring must have a constant size. */
static __always_inline bool tell_in(struct __sk_buff *skb, const struct hold_record *head,
                                    const __u32 room)
{
	struct hold_record *r = bpf_ringbuf_reserve(&held, sizeof(*r) + room, 0);
	__u64 last = (__u64)head->size - 1;

	if (!r)
		return false;
	/* Linux 6.1's verifier learns nothing from "size != 0", so the size is made positive. */
	barrier_var(last);
	if (last >= room || bpf_skb_load_bytes(skb, 0, r + 1, last + 1)) {
		bpf_ringbuf_discard(r, BPF_RB_NO_WAKEUP);
		return false;
	}
	*r = *head;
	bpf_ringbuf_submit(r, 0);
	return true;
}

static __always_inline bool tell(struct __sk_buff *skb, struct bpf_sock *sk, struct hold_record *r)
{
	__u32 size = r->size = skb->len;

	r->netns = netns_of(whole_socket(sk));
	r->on_loopback = skb->ifindex == LOOPBACK;
	return size <= 512     ? tell_in(skb, r, 512)
	       : size <= 2048  ? tell_in(skb, r, 2048)
	       : size <= 17000 ? tell_in(skb, r, 17000)
	       : size <= 66000 ? tell_in(skb, r, 66000)
	                       : tell_in(skb, r, HOLD_PACKET_MAX);
}

/* The exchange orders this before the look at `refusals`; the sensor does the two the other way. */
static __always_inline bool lets_go(struct hold_shared *state, __u64 now)
{
	if ((__s64)(now - state->alive_at) < (__s64)HOLD_PATIENCE)
		return false;
	state->received_at = now;
	__sync_lock_test_and_set(&state->let_go_at, now);
	return true;
}

static __always_inline int hold_segment(struct __sk_buff *skb, struct bpf_sock *sk, bool by_agent,
                                        struct hold_shared *state)
{
	struct transport_header h = {};
	struct hold_record r = { .is_tcp = true, .payload_at = read_tcp(skb, &h) };
	bool opens = (h.flags & (TCP_SYN | TCP_ACK)) == TCP_SYN, empty = skb->len <= r.payload_at;

	if (empty && !opens)
		return ALLOW;
	struct agent_socket *s = sending_socket(sk, by_agent && !opens);
	if (!s)
		return ALLOW;
	if (opens) {
		*s = (struct agent_socket){ s->handle, .syn = h.seq };
		read_ends(whole_socket(sk), &r.ends);
		bpf_map_delete_elem(&refusals, &r.ends);
		/* Fast Open falls back on a plain SYN, and sends the data after the handshake. */
		return empty ? ALLOW : DROP;
	}
	if (s->refused)
		return DROP;
	r.stream = (struct hold_stream){ bpf_get_socket_cookie(skb), s->syn };
	r.end = bpf_ntohl(h.seq) + skb->len - r.payload_at;
	struct hold_verdict *v = bpf_map_lookup_elem(&verdicts, &r.stream);
	if (v && (v->flags & HOLD_FREE || (__s32)(r.end - v->cleared) <= 0))
		return ALLOW;

	r.time = bpf_ktime_get_boot_ns();
	r.received_at = state->received_at > s->opened_at ? state->received_at : s->opened_at;
	read_ends(whole_socket(sk), &r.ends);
	/* A quarantine keeps a connection, unless it is the one that leaked. */
	if (skb->mark == MARK_REFUSED && !bpf_map_lookup_elem(&refusals, &r.ends))
		return DROP;
	if (lets_go(state, r.time)) {
		if ((s->refused = bpf_map_lookup_elem(&refusals, &r.ends)))
			return DROP;
		__sync_fetch_and_add(&state->let_go, 1);
		return ALLOW;
	}
	/* Each write and each acknowledgement makes TCP try again. */
	bool answered = v && (__s32)(s->told - v->cleared) <= 0;
	if (s->told_at && !answered && r.time - s->told_at < TELL_AGAIN_AFTER)
		return DROP;
	r.handle = s->handle;
	r.may_change = may_change(skb);
	if (tell(skb, sk, &r)) {
		s->told = r.end;
		s->told_at = r.time;
	}
	return DROP;
}

/* A datagram comes here inside the call that sends it, so the running process is its sender. */
static __always_inline int hold_datagram(struct __sk_buff *skb, struct bpf_sock *sk,
                                         struct hold_shared *state)
{
	struct agent_socket *s = sending_socket(sk, true);
	__u32 at = transport_offset(skb);

	if (!s || skb->len <= at + UDP_HEADER)
		return ALLOW;
	if (skb->mark == MARK_REFUSED)
		return DROP;
	struct hold_record r = { .time = bpf_ktime_get_boot_ns(),
		                 .received_at = state->received_at,
		                 .handle = s->handle,
		                 .payload_at = at + UDP_HEADER,
		                 .segment_size = skb->gso_size };
	if (lets_go(state, r.time)) {
		__sync_fetch_and_add(&state->let_go, 1);
		return ALLOW;
	}
	read_ends(whole_socket(sk), &r.ends);
	read_destination(skb, at, &r.ends);
	/* Half of the ring is kept for TCP. */
	if (bpf_ringbuf_query(&held, BPF_RB_AVAIL_DATA) > HOLD_RING_SIZE / 2 || !tell(skb, sk, &r))
		__sync_fetch_and_add(&state->lost, 1);
	return DROP_QUIETLY;
}

SEC("cgroup_skb/egress")
int hold_sent(struct __sk_buff *skb)
{
	struct bpf_sock *sk = skb->sk;

	if (!sk || !(sk = bpf_sk_fullsock(sk)))
		return ALLOW;
	bool by_agent = runs_as_agent();
	if (!by_agent && !bpf_sk_storage_get(&agent_sockets, sk, NULL, 0))
		return ALLOW;
	struct hold_shared *state = shared_state();
	if (!state)
		return ALLOW;
	if (is_tcp(sk))
		return hold_segment(skb, sk, by_agent, state);
	return by_agent && sk->protocol == IPPROTO_UDP ? hold_datagram(skb, sk, state) : ALLOW;
}

/* So that a look-up does not wait for the capture of the last one's answer. */
static __always_inline bool show_received(struct __sk_buff *skb, struct bpf_sock *sk,
                                          const struct hold_shared *state)
{
	struct hold_record r = { .time = bpf_ktime_get_boot_ns(),
		                 .received_at = state->received_at,
		                 .size = skb->len,
		                 .netns = netns_of(whole_socket(sk)),
		                 .on_loopback = skb->ingress_ifindex == LOOPBACK,
		                 .is_received = true };

	return !skb->gso_size && r.size <= 2048 &&
	       bpf_ringbuf_query(&held, BPF_RB_AVAIL_DATA) < HOLD_RING_SIZE / 4 &&
	       tell_in(skb, &r, 2048);
}

/* Tells a later verdict how far capture must have come. */
SEC("cgroup_skb/ingress")
int hold_received(struct __sk_buff *skb)
{
	struct bpf_sock *sk = skb->sk;
	struct transport_header h = {};

	if (!sk || !(sk = bpf_sk_fullsock(sk)))
		return ALLOW;
	struct agent_socket *s = bpf_sk_storage_get(&agent_sockets, sk, NULL, 0);
	struct hold_shared *state = s ? shared_state() : NULL;
	if (!s || !state)
		return ALLOW;
	if (is_tcp(sk)) {
		bool empty = skb->len <= read_tcp(skb, &h);

		if (h.flags & TCP_SYN)
			s->opened_at = bpf_ktime_get_boot_ns();
		if (empty)
			return ALLOW;
		struct hold_stream stream = { bpf_get_socket_cookie(skb), s->syn };
		struct hold_verdict *v = bpf_map_lookup_elem(&verdicts, &stream);
		if (v && v->flags & HOLD_OPAQUE)
			return ALLOW;
	} else if (sk->protocol == IPPROTO_UDP && show_received(skb, sk, state)) {
		return ALLOW;
	}
	state->received_at = bpf_ktime_get_boot_ns();
	return ALLOW;
}

SEC("cgroup/sock_create")
int hold_created(struct bpf_sock *sk)
{
	if (runs_as_agent())
		claim(sk);
	return ALLOW;
}

static __always_inline int claim_connecting(struct bpf_sock_addr *call)
{
	if (runs_as_agent())
		claim(call->sk);
	return ALLOW;
}

SEC("cgroup/connect4")
int hold_connect4(struct bpf_sock_addr *call)
{
	return claim_connecting(call);
}

SEC("cgroup/connect6")
int hold_connect6(struct bpf_sock_addr *call)
{
	return claim_connecting(call);
}

/* With RECVERR, which glibc's resolver sets, the send of a held datagram would fail. */
SEC("cgroup/setsockopt")
int hold_option(struct bpf_sockopt *call)
{
	int level = call->level, name = call->optname;
	struct bpf_sock *sk = call->sk;

	if (call->optlen > OPTION_MAX)
		call->optlen = 0; /* the kernel then uses the caller's own buffer */
	else if (((level == SOL_IP && name == IP_RECVERR) ||
	          (level == SOL_IPV6 && name == IPV6_RECVERR)) &&
	         sk && sk->protocol == IPPROTO_UDP && runs_as_agent())
		call->optlen = -1; /* it succeeds, and does nothing */
	return ALLOW;
}

SEC("iter/tcp")
int hold_sweep(struct bpf_iter__tcp *at)
{
	struct sock_common *common = at->sk_common;
	struct tcp_sock *sk = common ? bpf_skc_to_tcp_sock(common) : NULL;
	struct hold_ends ends = {};

	if (!sk || !bpf_sk_storage_get(&agent_sockets, sk, NULL, 0))
		return 0;
	read_ends((struct sock *)common, &ends);
	if (bpf_map_lookup_elem(&refusals, &ends))
		bpf_sock_destroy(common);
	return 0;
}

/* The kernel lets only programs under a GPL-compatible licence read its memory. */
char licence[] SEC("license") = "Dual BSD/GPL";
