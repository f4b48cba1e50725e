/* Decides which packets are kept from user space. Any doubt lets a packet through. */
#ifndef STRAYFLOW_KERNEL_BPF_TAP_BYPASS_H
#define STRAYFLOW_KERNEL_BPF_TAP_BYPASS_H

#include "kernel/bpf/sock.h"
#include "kernel/bpf/tap_records.h"

#define ETH_P_IP 0x0800
#define ETH_P_IPV6 0x86dd
#define IP_FRAGMENT_BITS 0x3fff
#define TCP_FIN 1
#define TCP_SYN 2
#define TCP_RST 4
#define SYN_SLOTS 8192
/* One packet passes this often, so that the flow table does not forget a busy flow. */
#define KEEPALIVE_INTERVAL (10 * 1000000000ULL)

/* When it is full, the flow that falls out is handed over again. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, TAP_BYPASSED_MAX);
	__type(key, struct tap_flow);
	__type(value, struct tap_bypass);
} bypassed SEC(".maps");

/* When a SYN last came for any of the flows that share a slot. No flood can push one out. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SYN_SLOTS);
	__type(key, __u32);
	__type(value, __u64);
} syn_times SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct tap_shared);
} shared SEC(".maps");

struct headers {
	__u32 source[4], destination[4];
	__u16 source_port, destination_port;
	__u32 seq, ack; /* in UDP, the length and checksum, and the start of the payload */
	__u8 words, flags;
	__u16 protocol;
};

static __always_inline struct tap_shared *tap_shared(void)
{
	__u32 first = 0;

	return bpf_map_lookup_elem(&shared, &first);
}

static __always_inline bool read_at(struct __sk_buff *skb, __u32 at, void *to, __u32 size)
{
	return !bpf_skb_load_bytes_relative(skb, at, to, size, BPF_HDR_START_NET);
}

/* Both give the offset of what follows the IP header, or 0. */
static __always_inline __u32 read_ipv4(struct __sk_buff *skb, struct headers *h)
{
	struct {
		__u8 version_and_words, unused[5];
		__u16 fragment;
		__u8 ttl, protocol, checksum[2];
		__u32 source, destination;
	} ip;

	if (!read_at(skb, 0, &ip, sizeof(ip)) || ip.fragment & bpf_htons(IP_FRAGMENT_BITS))
		return 0;
	map_v4(h->source, ip.source);
	map_v4(h->destination, ip.destination);
	h->protocol = ip.protocol;
	return (ip.version_and_words & 15) * 4;
}

static __always_inline __u32 read_ipv6(struct __sk_buff *skb, struct headers *h)
{
	__u8 next;

	if (!read_at(skb, 6, &next, 1) || !read_at(skb, 8, h->source, 2 * sizeof(h->source)))
		return 0;
	h->protocol = next;
	return 40;
}

static __always_inline bool read_headers(struct __sk_buff *skb, struct headers *h)
{
	__u32 at = skb->protocol == bpf_htons(ETH_P_IP)     ? read_ipv4(skb, h)
	           : skb->protocol == bpf_htons(ETH_P_IPV6) ? read_ipv6(skb, h)
	                                                    : 0;

	if (at && h->protocol == IPPROTO_TCP)
		return read_at(skb, at, &h->source_port, 14);
	return at && h->protocol == IPPROTO_UDP && read_at(skb, at, &h->source_port, 8);
}

static __always_inline bool source_is_higher(const struct headers *h)
{
	if (h->source_port != h->destination_port)
		return bpf_ntohs(h->source_port) > bpf_ntohs(h->destination_port);
	for (int i = 0; i < 4; i++)
		if (h->source[i] != h->destination[i])
			return bpf_ntohl(h->source[i]) > bpf_ntohl(h->destination[i]);
	return false;
}

static __always_inline void name_flow(struct tap_flow *flow, const struct headers *h)
{
	bool swap = source_is_higher(h);

	for (int i = 0; i < 4; i++) {
		flow->addresses[0][i] = swap ? h->destination[i] : h->source[i];
		flow->addresses[1][i] = swap ? h->source[i] : h->destination[i];
	}
	flow->ports[0] = bpf_ntohs(swap ? h->destination_port : h->source_port);
	flow->ports[1] = bpf_ntohs(swap ? h->source_port : h->destination_port);
}

static __always_inline __u64 *syn_time(const struct tap_flow *flow)
{
	__u32 slot =
		(flow->ports[0] * 31 + flow->ports[1] + bpf_ntohl(flow->addresses[1][3]) * 1021) %
		SYN_SLOTS;

	return bpf_map_lookup_elem(&syn_times, &slot);
}

/*
 * User space lags, so by the time that it names a flow, the ports may belong to the next
 * connection. An entry therefore holds only if no SYN has come since the packet that caused it.
 */
static __always_inline bool is_bypassed(const struct headers *h, __u64 netns)
{
	struct tap_flow flow = { .netns = netns };

	if (h->protocol != IPPROTO_TCP)
		return false;
	name_flow(&flow, h);
	__u64 *last_syn = syn_time(&flow);
	if (!last_syn)
		return false;
	if (h->flags & TCP_SYN)
		*last_syn = bpf_ktime_get_boot_ns();
	struct tap_bypass *entry = bpf_map_lookup_elem(&bypassed, &flow);
	if (!entry)
		return false;
	if (h->flags & TCP_SYN || (!entry->next_keepalive && *last_syn >= entry->since)) {
		bpf_map_delete_elem(&bypassed, &flow);
		return false;
	}
	__u64 now = bpf_ktime_get_coarse_ns();
	bool sign_is_due = entry->next_keepalive && now >= entry->next_keepalive;
	if (sign_is_due || !entry->next_keepalive)
		entry->next_keepalive = now + KEEPALIVE_INTERVAL;
	if (sign_is_due || h->flags & (TCP_FIN | TCP_RST))
		return false;
	struct tap_shared *state = tap_shared();
	if (state)
		__sync_fetch_and_add(&state->bypassed, 1);
	return true;
}

#endif
