/*
 * Copies the packets of other network namespaces' loopback, and filters the sensor's own capture
 * socket. No program here changes a packet, or whether it is delivered.
 */
#include "kernel/bpf/tap_bypass.h"

#define ALLOW 1
#define LOOPBACK 1 /* its index in every namespace */
#define WAKE_AT (TAP_RING_SIZE / 8)
/* The last of the ring is kept for small packets, so that a download hides no request. */
#define ROOM_FOR_LARGE (TAP_RING_SIZE / 4 * 3)
#define SMALL 8192

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, TAP_RING_SIZE);
} packets SEC(".maps");

/* Holds filter_capture, which libpcap's filter, translated to eBPF, calls last. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} capture_filter SEC(".maps");

struct sighting {
	__u64 netns, size;
	union {
		struct headers headers;
		__u64 words[sizeof(struct headers) / sizeof(__u64)];
	};
};

/* Loopback mostly delivers at once, on the sender's processor. The flow table drops other copies.
 */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct sighting));
} last_sent SEC(".maps");

static __always_inline bool is_same(const struct sighting *a, const struct sighting *b)
{
	__u64 difference = (a->netns ^ b->netns) | (a->size ^ b->size);

	for (__u32 i = 0; i < sizeof(a->words) / sizeof(a->words[0]); i++)
		difference |= a->words[i] ^ b->words[i];
	return !difference;
}

/* A reservation in the ring must have a constant size. */
static __always_inline bool send_in(struct __sk_buff *skb, __u64 netns, const __u32 room)
{
	struct tap_record *r = bpf_ringbuf_reserve(&packets, sizeof(*r) + room, 0);
	__u64 last = (__u64)skb->len - 1;

	if (!r)
		return false;
	/* Linux 6.1's verifier learns nothing from "size != 0", so the size is made positive. */
	barrier_var(last);
	if (last >= room)
		last = room - 1;
	barrier_var(last);
	__u64 size = last + 1;
	if (bpf_skb_load_bytes(skb, 0, r + 1, size)) {
		bpf_ringbuf_discard(r, BPF_RB_NO_WAKEUP);
		return false;
	}
	*r = (struct tap_record){ bpf_ktime_get_boot_ns(), netns, size, skb->len };
	bool wake = bpf_ringbuf_query(&packets, BPF_RB_AVAIL_DATA) >= WAKE_AT;
	bpf_ringbuf_submit(r, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
	return true;
}

static __always_inline bool send_packet(struct __sk_buff *skb, __u64 netns)
{
	__u32 size = skb->len;

	if (size > SMALL && bpf_ringbuf_query(&packets, BPF_RB_AVAIL_DATA) > ROOM_FOR_LARGE)
		return false;
	return size <= 128      ? send_in(skb, netns, 128)
	       : size <= 512    ? send_in(skb, netns, 512)
	       : size <= 2048   ? send_in(skb, netns, 2048)
	       : size <= SMALL  ? send_in(skb, netns, SMALL)
	       : size <= 33000  ? send_in(skb, netns, 33000)
	       : size <= 66000  ? send_in(skb, netns, 66000)
	       : size <= 132000 ? send_in(skb, netns, 132000)
	                        : send_in(skb, netns, TAP_PACKET_MAX);
}

static __always_inline void tap(struct __sk_buff *skb, bool sent)
{
	struct tap_shared *state = tap_shared();
	struct bpf_sock *sk = skb->sk;
	__u32 first = 0;
	struct sighting *last = bpf_map_lookup_elem(&last_sent, &first);

	if (!state || !sk || !last)
		return;
	struct sighting this = { .netns = netns_of(whole_socket(sk)), .size = skb->len };
	if (this.netns == state->own_netns)
		return;
	if (read_headers(skb, &this.headers)) {
		if (sent)
			*last = this;
		else if (is_same(last, &this))
			return;
		if (is_bypassed(&this.headers, this.netns))
			return;
	}
	if (!send_packet(skb, this.netns))
		__sync_fetch_and_add(&state->lost, 1);
}

SEC("cgroup_skb/egress")
int tap_sent(struct __sk_buff *skb)
{
	if (skb->ifindex == LOOPBACK)
		tap(skb, true);
	return ALLOW;
}

/* Needed only where the sender may be outside the watched cgroup. */
SEC("cgroup_skb/ingress")
int tap_received(struct __sk_buff *skb)
{
	if (skb->ingress_ifindex == LOOPBACK)
		tap(skb, false);
	return ALLOW;
}

/* Returns how many bytes the capture socket gets. */
SEC("socket")
int filter_capture(struct __sk_buff *skb)
{
	struct headers h = {};

	return read_headers(skb, &h) && is_bypassed(&h, 0) ? 0 : (int)skb->len;
}

/* The kernel lets only programs under a GPL-compatible licence read its memory. */
char licence[] SEC("license") = "Dual BSD/GPL";
