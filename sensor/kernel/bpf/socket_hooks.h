/* Reports sockets with their owners. No program here changes a socket, a packet or a verdict. */
#ifndef STRAYFLOW_KERNEL_BPF_SOCKET_HOOKS_H
#define STRAYFLOW_KERNEL_BPF_SOCKET_HOOKS_H

#include "kernel/bpf/process_hooks.h"
#include "kernel/bpf/sock.h"

#define ALLOW 1
#define MAX_EXTENSION_HEADERS 6
/* A destination that was left alone for this long is reported again. */
#define UDP_IDLE (30 * 1000000000ULL)

/* Lives as long as its socket. An accepted socket starts with a copy of its listener's. */
struct socket_state {
	struct socket_tuple tuple; /* TCP: the kernel has forgotten the port when it closes */
	__u64 cookie;
	bool connecting;
	bool read_first; /* UDP: it had read a datagram before it was seen to send one */
};

struct {
	__uint(type, BPF_MAP_TYPE_SK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC | BPF_F_CLONE);
	__type(key, int);
	__type(value, struct socket_state);
} notes SEC(".maps");

struct found_socket {
	struct socket_tuple tuple;
	__u64 inode;
};

/*
 * TCP sockets that a scan found, by address: newer kernels let an iterator read a socket, but not
 * attach storage to it. When the map is full, the next scan finds the close of the one that falls
 * out.
 */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__type(key, __u64);
	__type(value, struct found_socket);
} found SEC(".maps");

struct destination {
	struct socket_tuple tuple;
	struct process_key sender;
	__u64 cookie;
};

/*
 * When each UDP destination was last sent to. One that falls out of a full map is reported again.
 */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__type(key, struct destination);
	__type(value, __u64);
} destinations SEC(".maps");

static __always_inline bool read_v6_addresses(struct sock *sk, struct socket_tuple *t)
{
	if (!bpf_core_field_exists(sk->__sk_common.skc_v6_daddr) ||
	    BPF_CORE_READ(sk, __sk_common.skc_family) != AF_INET6)
		return false;
	bpf_core_read(t->local, sizeof(t->local), &sk->__sk_common.skc_v6_rcv_saddr);
	bpf_core_read(t->remote, sizeof(t->remote), &sk->__sk_common.skc_v6_daddr);
	/* Towards a mapped address, the IPv4 members are the ones in use. */
	return t->remote[0] || t->remote[1] || t->remote[2] != bpf_htonl(0xffff);
}

static __always_inline void read_socket(struct sock *sk, __u32 protocol, struct socket_record *r)
{
	struct socket_tuple *t = &r->tuple;

	t->netns = netns_of(sk);
	t->protocol = protocol;
	t->local_port = BPF_CORE_READ(sk, __sk_common.skc_num);
	t->remote_port = bpf_ntohs(BPF_CORE_READ(sk, __sk_common.skc_dport));
	if (!read_v6_addresses(sk, t)) {
		map_v4(t->local, BPF_CORE_READ(sk, __sk_common.skc_rcv_saddr));
		map_v4(t->remote, BPF_CORE_READ(sk, __sk_common.skc_daddr));
	}
	if (!t->remote_port)
		__builtin_memset(t->remote, 0, sizeof(t->remote));
	r->flags = BPF_CORE_READ_BITFIELD_PROBED(sk, __sk_common.skc_ipv6only) * SOCKET_V6_ONLY;
}

/* Names the current process as the owner. False if it is not watched. */
static __always_inline bool set_owner(struct socket_record *r)
{
	struct task_struct *task = current_task();

	r->owner = current_key();
	const struct summary *told = current_summary(&r->owner);
	if (told) {
		r->pid = told->pid;
		return true;
	}
	if (!is_watched(task))
		return false;
	r->pid = visible_pid(task);
	ensure_described(task, &r->owner);
	return true;
}

/* A connect() that finds no route reaches no later hook. */
static __always_inline int report_connect_call(struct bpf_sock_addr *call, struct socket_record *r)
{
	if ((call->protocol != IPPROTO_TCP && call->protocol != IPPROTO_MPTCP) || !set_owner(r))
		return ALLOW;
	r->tuple.netns = bpf_get_netns_cookie(call);
	r->tuple.protocol = IPPROTO_TCP;
	r->tuple.remote_port = bpf_ntohs(call->user_port);
	r->cookie = bpf_get_socket_cookie(call);
	send_record(NULL, &r->head, RECORD_CONNECT_CALL, sizeof(*r));
	return ALLOW;
}

SEC("cgroup/connect4")
int on_connect4(struct bpf_sock_addr *call)
{
	struct socket_record r = {};

	map_v4(r.tuple.remote, call->user_ip4);
	return report_connect_call(call, &r);
}

SEC("cgroup/connect6")
int on_connect6(struct bpf_sock_addr *call)
{
	struct socket_record r = { .tuple.remote = { call->user_ip6[0], call->user_ip6[1],
		                                     call->user_ip6[2], call->user_ip6[3] } };

	return report_connect_call(call, &r);
}

SEC("sockops")
int on_tcp(struct bpf_sock_ops *ops)
{
	enum record_kind kind;

	if (ops->op == BPF_SOCK_OPS_TCP_CONNECT_CB)
		kind = RECORD_CONNECT;
	else if (ops->op == BPF_SOCK_OPS_TCP_LISTEN_CB)
		kind = RECORD_LISTEN;
	else if (ops->op == BPF_SOCK_OPS_PASSIVE_ESTABLISHED_CB)
		kind = RECORD_ACCEPT;
	else
		return ALLOW;

	struct socket_record r = {};
	struct bpf_sock *sk = ops->sk;
	/* A handshake ends in an interrupt, where the current task is a bystander. */
	if (!sk || (kind != RECORD_ACCEPT && !set_owner(&r)))
		return ALLOW;
	read_socket(whole_socket(sk), IPPROTO_TCP, &r);
	r.cookie = bpf_get_socket_cookie(ops);
	if (kind != RECORD_CONNECT)
		r.flags |= SOCKET_SERVES;
	struct socket_state *note = bpf_sk_storage_get(&notes, sk, 0, BPF_SK_STORAGE_GET_F_CREATE);
	if (note) {
		r.listener = note->cookie;
		note->tuple = r.tuple;
		note->cookie = r.cookie;
		note->connecting = kind == RECORD_CONNECT;
	}
	send_record(NULL, &r.head, kind, sizeof(r));
	return ALLOW;
}

static __always_inline void report_found_closed(__u64 address)
{
	struct found_socket *old = bpf_map_lookup_elem(&found, &address);

	if (!old)
		return;
	struct socket_record r = { .tuple = old->tuple, .inode = old->inode };
	bpf_map_delete_elem(&found, &address);
	send_record(NULL, &r.head, RECORD_CLOSE, sizeof(r));
}

/* sockops could report this too, but only after setting a flag that other programs share. */
SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(on_tcp_state, struct sock *sk, int old_state, int new_state)
{
	bool opens = old_state == BPF_TCP_SYN_SENT || old_state == BPF_TCP_SYN_RECV;

	if (new_state != BPF_TCP_CLOSE && !(opens && new_state == BPF_TCP_ESTABLISHED))
		return 0;
	if (new_state == BPF_TCP_CLOSE)
		report_found_closed((__u64)sk);
	struct socket_state *note = bpf_sk_storage_get(&notes, sk, 0, 0);
	if (!note || note->cookie != bpf_get_socket_cookie(sk))
		return 0;

	struct socket_record r = { .tuple = note->tuple, .cookie = note->cookie };
	if (new_state == BPF_TCP_CLOSE) {
		r.error = sk->sk_err;
		send_record(NULL, &r.head, note->connecting ? RECORD_FAILED : RECORD_CLOSE,
		            sizeof(r));
		note->cookie = 0;
	} else if (note->connecting) {
		send_record(NULL, &r.head, RECORD_ESTABLISHED, sizeof(r));
	}
	note->connecting = false;
	return 0;
}

/* These two give the offset of the UDP header, or 0. */
static __always_inline __u32 read_ipv4(struct __sk_buff *skb, struct socket_tuple *t)
{
	struct {
		__u8 version_and_words, unused[8], protocol, checksum[2];
		__u32 source, destination;
	} ip;

	if (bpf_skb_load_bytes(skb, 0, &ip, sizeof(ip)) || ip.protocol != IPPROTO_UDP)
		return 0;
	map_v4(t->local, ip.source);
	map_v4(t->remote, ip.destination);
	return (ip.version_and_words & 15) * 4;
}

static __always_inline __u32 read_ipv6(struct __sk_buff *skb, struct socket_tuple *t)
{
	__u8 header[2]; /* the next one's type, and this one's length (RFC 8200, 4) */
	__u32 at = 40;

	if (bpf_skb_load_bytes(skb, 6, header, 1) || bpf_skb_load_bytes(skb, 8, t->local, 16) ||
	    bpf_skb_load_bytes(skb, 24, t->remote, 16))
		return 0;
	for (int i = 0; i < MAX_EXTENSION_HEADERS && header[0] != IPPROTO_UDP; i++) {
		if ((header[0] != IPPROTO_HOPOPTS && header[0] != IPPROTO_ROUTING &&
		     header[0] != IPPROTO_DSTOPTS) ||
		    bpf_skb_load_bytes(skb, at, header, sizeof(header)))
			return 0;
		at += (header[1] + 1) * 8;
	}
	return header[0] == IPPROTO_UDP ? at : 0;
}

/* The hook runs before fragmentation, so the UDP header is always there. */
static __always_inline bool read_datagram(struct __sk_buff *skb, struct socket_tuple *t)
{
	__u16 ports[2];
	__u8 version;

	if (bpf_skb_load_bytes(skb, 0, &version, 1))
		return false;
	__u32 at = version >> 4 == 4 ? read_ipv4(skb, t) : read_ipv6(skb, t);
	if (!at || bpf_skb_load_bytes(skb, at, ports, sizeof(ports)))
		return false;
	t->protocol = IPPROTO_UDP;
	t->local_port = bpf_ntohs(ports[0]);
	t->remote_port = bpf_ntohs(ports[1]);
	return true;
}

/* The first recvmsg() sets sk_stamp, unless an option takes another path; then assume so. */
static __always_inline bool has_read(struct sock *sk)
{
	unsigned long hiding = 1UL << bpf_core_enum_value(enum sock_flags, SOCK_RCVTSTAMP) |
	                       1UL << bpf_core_enum_value(enum sock_flags, SOCK_RXQ_OVFL);

	return BPF_CORE_READ(sk, sk_stamp) != SK_DEFAULT_STAMP ||
	       BPF_CORE_READ(sk, __sk_common.skc_flags) & hiding;
}

/* A server reads before it sends, and a client the other way round, unless it chose its port. */
static __always_inline bool may_be_answering(struct bpf_sock *view, struct sock *sk)
{
	struct socket_state first = { .read_first = has_read(sk) };

	if (BPF_CORE_READ_BITFIELD_PROBED(sk, sk_userlocks) & SOCK_BINDPORT_LOCK)
		return first.read_first;
	if (BPF_CORE_READ(sk, __sk_common.skc_dport))
		return false;
	struct socket_state *note =
		bpf_sk_storage_get(&notes, view, &first, BPF_SK_STORAGE_GET_F_CREATE);
	return note && note->read_first;
}

static __always_inline void report_datagram(struct __sk_buff *skb, struct bpf_sock *view)
{
	struct sock *sk = whole_socket(view);
	struct destination to = { .sender = current_key(), .cookie = bpf_get_socket_cookie(skb) };
	__u64 now = bpf_ktime_get_coarse_ns();

	/* A tunnel's socket sends in the time of whichever task happens to run. */
	if (BPF_CORE_READ_BITFIELD_PROBED(sk, sk_kern_sock) || !read_datagram(skb, &to.tuple))
		return;
	__u64 *last = bpf_map_lookup_elem(&destinations, &to);
	if (last && now < *last + UDP_IDLE) {
		*last = now;
		return;
	}

	struct socket_record r = { .tuple = to.tuple, .cookie = to.cookie };
	if (!set_owner(&r))
		return;
	r.tuple.netns = netns_of(sk);
	r.flags = may_be_answering(view, sk) ? SOCKET_SERVES : 0;
	if (send_record(NULL, &r.head, RECORD_DATAGRAM, sizeof(r)))
		bpf_map_update_elem(&destinations, &to, &now, BPF_ANY);
}

SEC("cgroup_skb/egress")
int on_egress(struct __sk_buff *skb)
{
	struct bpf_sock *sk = skb->sk;

	if (sk)
		sk = bpf_sk_fullsock(sk);
	if (sk && sk->protocol == IPPROTO_UDP)
		report_datagram(skb, sk);
	return ALLOW;
}

/* Visits each descriptor of each process, so a shared socket is reported for each of them. */
SEC("iter/task_file")
int scan_sockets(struct bpf_iter__task_file *context)
{
	struct task_struct *task = context->task;
	struct file *file = context->file;
	struct socket *socket = task && file ? bpf_sock_from_file(file) : NULL;
	struct sock *sk = socket ? socket->sk : NULL;

	if (!sk ||
	    (sk->__sk_common.skc_family != AF_INET && sk->__sk_common.skc_family != AF_INET6))
		return 0;
	__u32 protocol = sk->sk_protocol == IPPROTO_MPTCP ? IPPROTO_TCP : sk->sk_protocol;
	bool open_tcp = protocol == IPPROTO_TCP && sk->__sk_common.skc_state != BPF_TCP_CLOSE;
	if (!(open_tcp || protocol == IPPROTO_UDP) || !sk->__sk_common.skc_num || !is_watched(task))
		return 0;

	struct socket_record r = { .owner = key_of(task),
		                   .pid = visible_pid(task),
		                   .cookie = sk->__sk_common.skc_cookie.counter,
		                   .inode = BPF_CORE_READ(file, f_inode, i_ino) };
	read_socket(sk, protocol, &r);
	if (open_tcp) {
		/* An accepted socket inherits its listener's backlog. */
		if (!r.tuple.remote_port || sk->sk_max_ack_backlog)
			r.flags |= SOCKET_SERVES;
		struct found_socket old = { r.tuple, r.inode };
		__u64 address = (__u64)sk;
		bpf_map_update_elem(&found, &address, &old, BPF_ANY);
	}
	send_record(context->meta->seq, &r.head, RECORD_SOCKET, sizeof(r));
	return 0;
}

#endif
