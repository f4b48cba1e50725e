/* What all programs on sockets need. */
#ifndef STRAYFLOW_KERNEL_BPF_SOCK_H
#define STRAYFLOW_KERNEL_BPF_SOCK_H

#include "kernel/bpf/kernel.h"

/*
 * Each egress program runs whatever the earlier ones returned, and cannot ask. So the address rules
 * put this mark on a packet that they drop. An agent that sets it only loses its own packets.
 */
#define MARK_REFUSED 0x73667266

/* A cgroup program's view of a socket lacks the namespace and more. This is the whole of it. */
static __always_inline struct sock *whole_socket(struct bpf_sock *view)
{
	struct sock *sk = NULL;

	bpf_probe_read_kernel(&sk, sizeof(sk), &view);
	return sk;
}

static __always_inline void map_v4(__u32 out[4], __u32 address)
{
	out[0] = out[1] = 0;
	out[2] = bpf_htonl(0xffff);
	out[3] = address;
}

static __always_inline __u64 netns_of(struct sock *sk)
{
	return BPF_CORE_READ(sk, __sk_common.skc_net.net, net_cookie);
}

#endif
