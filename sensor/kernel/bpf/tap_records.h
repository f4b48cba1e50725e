/* What the packet programs and user space exchange. Times are nanoseconds since boot. */
#ifndef STRAYFLOW_KERNEL_BPF_TAP_RECORDS_H
#define STRAYFLOW_KERNEL_BPF_TAP_RECORDS_H

#include <linux/types.h>

#define TAP_RING_SIZE (8 << 20)
/* As in libpcap. On loopback, an offloaded segment can be twice as large as an IP packet. */
#define TAP_PACKET_MAX 262144
#define TAP_BYPASSED_MAX 8192

/* Followed by the packet, from its IP header on, and by unused room. */
struct tap_record {
	__u64 time;
	__u64 netns;
	__u32 size, wire_size;
};

/* No padding. End 0 has the lower port or, with equal ports, the lower address. */
struct tap_flow {
	__u64 netns; /* 0 on the capture socket */
	__u32 addresses[2][4];
	__u16 ports[2];
	__u32 unused;
};

struct tap_bypass {
	__u64 since;          /* the time of a packet of this very connection */
	__u64 next_keepalive; /* when a packet next passes; 0 until the kernel has checked `since`
	                       */
};

/* Memory that both sides see. */
struct tap_shared {
	__u64 own_netns;
	__u64 lost, bypassed;
};

#endif
