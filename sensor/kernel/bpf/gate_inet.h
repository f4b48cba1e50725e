/*
 * Judges agents' TCP connections when they are made, and their datagrams when they are sent. A UDP
 * connect() sends nothing, and getaddrinfo() makes one to sort its results, so that is let through.
 */
#ifndef STRAYFLOW_KERNEL_BPF_GATE_INET_H
#define STRAYFLOW_KERNEL_BPF_GATE_INET_H

#include "kernel/bpf/gate_names.h"

#define LOOPBACK_INTERFACE 1
#define DESCRIPTORS_SEARCHED 4096
#define ANSWER_TIME (300 * NANOSECONDS)

static __always_inline bool is_v4(const __u32 a[4])
{
	return !a[0] && !a[1] && a[2] == bpf_htonl(0xffff);
}

/* As place_unwrap(), but not for Teredo or for NAT64 prefixes shorter than 96 bits. */
static __always_inline void unwrap(__u32 a[4])
{
	bool is_nat64 =
		a[0] == bpf_htonl(0x64ff9b) && ((!a[1] && !a[2]) || bpf_ntohl(a[1]) >> 16 == 1);
	bool is_embedded = !a[0] && !a[1] && (!a[2] || a[2] == bpf_htonl(0xffff0000));
	__u32 v4 = is_nat64 || is_embedded ? bpf_ntohl(a[3]) : 0;

	if (bpf_ntohl(a[0]) >> 16 == 0x2002)
		v4 = bpf_ntohl(a[0]) << 16 | bpf_ntohl(a[1]) >> 16;
	if (v4 >> 24)
		map_v4(a, bpf_htonl(v4));
}

__noinline int policy_allows(const struct peer *to)
{
	struct gate_state *s = gate_state();

	if (!s || !to)
		return false;
	__u32 policy = s->policy & 1;
	struct peer peer = *to;

	unwrap(peer.address);
	if (is_listed(policy, GATE_OPEN, &peer))
		return true;
	if (!is_listed(policy, GATE_INSIDE, &peer) &&
	    (!s->outside_is_closed[policy] || is_listed(policy, GATE_DESTINATION, &peer) ||
	     is_learned(policy, GATE_OUTSIDE_NAME, to)))
		return true;
	return is_learned(policy, GATE_SERVICE_NAME, to);
}

static __always_inline bool is_resolver(const struct peer *peer)
{
	struct gate_state *s = gate_state();

	return s && is_listed(s->policy & 1, GATE_RESOLVER, peer);
}

struct file_search {
	struct file **files, *wanted;
};

static long compare_file(__u32 fd, struct file_search *search)
{
	struct file *file = NULL;

	bpf_probe_read_kernel(&file, sizeof(file), search->files + fd);
	if (file != search->wanted)
		return 0;
	search->wanted = NULL;
	return 1;
}

/* A server may listen first and import its framework later. */
__noinline int is_held(__u64 address, const struct process_key *agent)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct held_socket key = held_key((struct sock *)address);
	struct process_key *holder = bpf_map_lookup_elem(&held, &key);
	struct file_search search = { BPF_CORE_READ(task, files, fdt, fd),
		                      file_of_socket((struct sock *)address) };
	__u32 count = BPF_CORE_READ(task, files, fdt, max_fds);

	if (!agent || !search.wanted)
		return false;
	if (holder && is_same(holder, agent))
		return true;
	bpf_loop(count < DESCRIPTORS_SEARCHED ? count : DESCRIPTORS_SEARCHED, compare_file, &search,
	         0);
	return !search.wanted;
}

/* Whether the socket that would get it, were the address this host's, is the agent's own. */
static __always_inline bool is_own_port(void *context, const struct peer *to, bool is_tcp)
{
	struct bpf_sock_tuple t = {};
	struct bpf_sock *sk;

	if (is_v4(to->address)) {
		t.ipv4.daddr = to->address[3];
		t.ipv4.dport = bpf_htons(to->port);
		sk = is_tcp ? bpf_sk_lookup_tcp(context, &t, sizeof(t.ipv4), BPF_F_CURRENT_NETNS, 0)
		            : bpf_sk_lookup_udp(context, &t, sizeof(t.ipv4), BPF_F_CURRENT_NETNS,
		                                0);
	} else {
		__builtin_memcpy(t.ipv6.daddr, to->address, sizeof(t.ipv6.daddr));
		t.ipv6.dport = bpf_htons(to->port);
		sk = is_tcp ? bpf_sk_lookup_tcp(context, &t, sizeof(t.ipv6), BPF_F_CURRENT_NETNS, 0)
		            : bpf_sk_lookup_udp(context, &t, sizeof(t.ipv6), BPF_F_CURRENT_NETNS,
		                                0);
	}
	if (!sk)
		return false;
	struct owner *owner = bpf_sk_storage_get(&owners, sk, 0, 0);
	bool is_own = owner && is_same(&owner->agent, &to->agent);
	__u64 address = (__u64)whole_socket(sk);

	bpf_sk_release(sk);
	return is_own || is_held(address, &to->agent);
}

static __always_inline struct gate_record *begin_address(const struct peer *to, __u32 protocol)
{
	struct gate_record *r = begin_refusal(GATE_REFUSED_ADDRESS, &to->agent);

	if (r) {
		__builtin_memcpy(r->tuple.remote, to->address, sizeof(r->tuple.remote));
		r->tuple.remote_port = to->port;
		r->tuple.protocol = protocol;
	}
	return r;
}

static __always_inline int refuse_call(const struct peer *to, __u32 protocol, __u64 cookie)
{
	struct gate_record *r = begin_address(to, protocol);

	if (r) {
		r->cookie = cookie;
		end_refusal(r);
	}
	return REFUSE;
}

static __noinline int refuse_packet(const struct peer *from, const struct peer *to, __u32 protocol,
                                    __u64 netns)
{
	struct gate_record *r = begin_address(to, protocol);

	if (!r)
		return REFUSE;
	if (protocol == IPPROTO_TCP) /* a segment may be sent in a bystander's time */
		r->process = to->agent;
	__builtin_memcpy(r->tuple.local, from->address, sizeof(r->tuple.local));
	r->tuple.local_port = from->port;
	r->tuple.netns = netns;
	end_refusal(r);
	return REFUSE;
}

/* NULL when memory runs out. */
static __always_inline struct owner *take_socket(struct bpf_sock *sk,
                                                 const struct process_key *agent)
{
	struct owner *owner = bpf_sk_storage_get(&owners, sk, 0, BPF_SK_STORAGE_GET_F_CREATE);

	if (owner)
		owner->agent = *agent;
	return owner;
}

static __always_inline bool is_answer(const struct peer *to)
{
	__u64 *until = bpf_map_lookup_elem(&callers, to);

	return until && *until > bpf_ktime_get_boot_ns();
}

/* Linux delivers what is sent to 0.0.0.0 or :: to the socket's own address, or else to loopback. */
static __always_inline void resolve_unspecified(__u32 a[4], struct bpf_sock *view)
{
	if (a[0] || a[1] || a[3] || (a[2] && !is_v4(a)))
		return;
	struct sock *sk = whole_socket(view);
	__u32 own = BPF_CORE_READ(sk, __sk_common.skc_rcv_saddr);

	a[3] = !a[2] ? bpf_htonl(1) : own ? own : bpf_htonl(0x7f000001);
}

static __always_inline bool read_call(struct bpf_sock_addr *call, bool is_v6, struct peer *out)
{
	struct process_key *agent = current_agent();

	if (!agent)
		return false;
	*out = (struct peer){ .agent = *agent, .port = bpf_ntohs(call->user_port) };
	if (is_v6) {
		out->address[0] = call->user_ip6[0];
		out->address[1] = call->user_ip6[1];
		out->address[2] = call->user_ip6[2];
		out->address[3] = call->user_ip6[3];
	} else {
		map_v4(out->address, call->user_ip4);
	}
	return true;
}

static __always_inline int judge_connect(struct bpf_sock_addr *call, bool is_v6)
{
	struct peer to;

	if (call->type != SOCK_STREAM || !read_call(call, is_v6, &to))
		return ALLOW;
	resolve_unspecified(to.address, call->sk);
	struct owner *owner = take_socket(call->sk, &to.agent);
	if (owner && !is_quarantined(&to.agent)) {
		owner->stays_on_host = !policy_allows(&to);
		owner->asks_resolver = !owner->stays_on_host && is_resolver(&to);
		if (!owner->stays_on_host || is_own_port(call, &to, true))
			return ALLOW;
	}
	return refuse_call(&to, IPPROTO_TCP, bpf_get_socket_cookie(call));
}

/* The packet is judged too. Here the refusal comes before the route, which may not exist. */
static __always_inline int judge_send(struct bpf_sock_addr *call, bool is_v6)
{
	struct peer to;

	if (!read_call(call, is_v6, &to))
		return ALLOW;
	resolve_unspecified(to.address, call->sk);
	if (!is_quarantined(&to.agent) &&
	    (policy_allows(&to) || is_answer(&to) || is_own_port(call, &to, false)))
		return ALLOW;
	return refuse_call(&to, IPPROTO_UDP, 0);
}

/* What a server of the policy sends makes no caller, or it would stay open after a reload. */
static __always_inline int note_caller(struct bpf_sock_addr *call, bool is_v6)
{
	struct peer from;

	if (read_call(call, is_v6, &from) && !policy_allows(&from)) {
		__u64 until = bpf_ktime_get_boot_ns() + ANSWER_TIME;

		bpf_map_update_elem(&callers, &from, &until, BPF_ANY);
	}
	return ALLOW;
}

#define ADDRESS_HOOKS(hook, function)                                                              \
	SEC("cgroup/" #hook "4") int gate_##hook##4(struct bpf_sock_addr * call)                   \
	{                                                                                          \
		return function(call, false) ? ALLOW : REFUSE;                                     \
	}                                                                                          \
	SEC("cgroup/" #hook "6") int gate_##hook##6(struct bpf_sock_addr * call)                   \
	{                                                                                          \
		return function(call, true) ? ALLOW : REFUSE;                                      \
	}

ADDRESS_HOOKS(connect, judge_connect)
ADDRESS_HOOKS(sendmsg, judge_send)
ADDRESS_HOOKS(recvmsg, note_caller)

static __always_inline void report_raw(const struct process_key *agent)
{
	struct gate_record *r = begin_refusal(GATE_REFUSED_RAW, agent);

	if (r)
		end_refusal(r);
}

/* Raw, ICMP and SCTP sockets would pass the other hooks. */
SEC("cgroup/sock_create")
int gate_create(struct bpf_sock *sk)
{
	struct process_key *agent = current_agent();

	if (!agent)
		return ALLOW;
	__u32 type = sk->type, protocol = sk->protocol;
	if (type == SOCK_STREAM ? protocol == IPPROTO_TCP || protocol == IPPROTO_MPTCP
	                        : type == SOCK_DGRAM && protocol == IPPROTO_UDP) {
		take_socket(sk, agent);
		return ALLOW;
	}
	report_raw(agent);
	return REFUSE;
}

/* Gives the offset of the ports, or 0 if other headers come before them. */
static __always_inline __u32 read_packet(struct __sk_buff *skb, __u32 protocol, struct peer *from,
                                         struct peer *to)
{
	__u8 head[10];
	__u16 ports[2];
	__u32 at = 40;

	if (bpf_skb_load_bytes(skb, 0, head, sizeof(head)))
		return 0;
	if (head[0] >> 4 == 4) {
		map_v4(from->address, 0);
		map_v4(to->address, 0);
		bpf_skb_load_bytes(skb, 12, &from->address[3], 4);
		bpf_skb_load_bytes(skb, 16, &to->address[3], 4);
		at = head[9] == protocol ? (head[0] & 15) * 4 : 0;
	} else {
		bpf_skb_load_bytes(skb, 8, from->address, 16);
		bpf_skb_load_bytes(skb, 24, to->address, 16);
		at = head[6] == protocol ? at : 0;
	}
	if (!at || bpf_skb_load_bytes(skb, at, ports, sizeof(ports)))
		return 0;
	from->port = bpf_ntohs(ports[0]);
	to->port = bpf_ntohs(ports[1]);
	return at;
}

/* A datagram is sent in its sender's time. An agent may not answer in a resolver's name. */
static __always_inline int judge_datagram(struct __sk_buff *skb, struct bpf_sock *view)
{
	struct process_key *agent = current_agent();

	if (!agent)
		return ALLOW;
	struct sock *sk = whole_socket(view);
	struct peer from = {}, to = { .agent = *agent };

	if (BPF_CORE_READ_BITFIELD_PROBED(sk, sk_kern_sock))
		return ALLOW;
	read_packet(skb, IPPROTO_UDP, &from, &to);
	if (is_quarantined(agent) || is_resolver(&from))
		return refuse_packet(&from, &to, IPPROTO_UDP, netns_of(sk));
	if (is_resolver(&to)) {
		struct owner *owner = take_socket(view, agent);

		if (owner)
			owner->asks_resolver = true;
	}
	if (policy_allows(&to) || is_answer(&to) ||
	    (skb->ifindex == LOOPBACK_INTERFACE && is_own_port(skb, &to, false)))
		return ALLOW;
	return refuse_packet(&from, &to, IPPROTO_UDP, netns_of(sk));
}

static __always_inline bool is_cut_off(struct bpf_sock *view, const struct owner *owner)
{
	struct gate_state *s = gate_state();

	if (!s || !s->has_quarantine)
		return false;
	if (owner)
		return is_quarantined(&owner->agent);
	struct held_socket key = held_key(whole_socket(view));
	struct process_key *holder = bpf_map_lookup_elem(&held, &key);
	return holder && is_quarantined(holder);
}

/* What an agent in quarantine accepts from a shared listener becomes its own when it sends on it.
 */
static __always_inline struct owner *take_accepted(struct bpf_sock *view)
{
	struct gate_state *s = gate_state();
	struct process_key *agent = s && s->has_quarantine ? current_agent() : NULL;

	if (!agent || view->state == BPF_TCP_LISTEN || !is_quarantined(agent) ||
	    !is_held((__u64)whole_socket(view), agent))
		return NULL;
	return take_socket(view, agent);
}

static __always_inline struct bpf_sock *socket_of(struct __sk_buff *skb)
{
	struct bpf_sock *sk = skb->sk;

	return sk ? bpf_sk_fullsock(sk) : NULL;
}

static __always_inline int judge_packet(struct __sk_buff *skb)
{
	struct bpf_sock *sk = socket_of(skb);
	struct peer from = {}, to = {};

	if (!sk)
		return ALLOW;
	if (sk->protocol == IPPROTO_UDP && sk->type == SOCK_DGRAM)
		return judge_datagram(skb, sk) ? ALLOW : REFUSE;
	struct owner *owner = bpf_sk_storage_get(&owners, sk, 0, 0);
	if (!owner)
		owner = take_accepted(sk);
	if (is_cut_off(sk, owner))
		return REFUSE;
	if (!owner)
		return ALLOW;
	/* A listener on every address vouches for no other host that has the same port. */
	bool strays = owner->stays_on_host && skb->ifindex != LOOPBACK_INTERFACE;
	if (!strays && sk->src_port != PORT_DNS)
		return ALLOW;
	read_packet(skb, IPPROTO_TCP, &from, &to);
	if (!strays && !is_resolver(&from))
		return ALLOW;
	to.agent = owner->agent;
	refuse_packet(&from, &to, IPPROTO_TCP, netns_of(whole_socket(sk)));
	return REFUSE;
}

SEC("cgroup_skb/egress")
int gate_egress(struct __sk_buff *skb)
{
	if (judge_packet(skb) == ALLOW)
		return ALLOW;
	skb->mark = MARK_REFUSED;
	return REFUSE;
}

/* Over TCP a message follows its size, and is read as far as its first segment goes. */
SEC("cgroup_skb/ingress")
int gate_ingress(struct __sk_buff *skb)
{
	struct bpf_sock *sk = socket_of(skb);
	struct peer from = {}, to = {};
	__u8 words = 0;

	if (!sk)
		return ALLOW;
	struct owner *owner = bpf_sk_storage_get(&owners, sk, 0, 0);
	__u32 protocol = sk->protocol;
	if (is_cut_off(sk, owner))
		return REFUSE;
	if (!owner || !owner->asks_resolver)
		return ALLOW;
	__u32 at = read_packet(skb, protocol, &from, &to);
	if (!at || !is_resolver(&from))
		return ALLOW;
	if (protocol == IPPROTO_UDP) {
		at += 8;
	} else {
		bpf_skb_load_bytes(skb, at + 12, &words, 1);
		at += (words >> 4) * 4 + 2;
	}
	learn_answer(skb, at, &owner->agent);
	return ALLOW;
}

#endif
