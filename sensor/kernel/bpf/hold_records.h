/* What the programs that hold agents' sends and user space exchange. Times are CLOCK_BOOTTIME. */
#ifndef STRAYFLOW_KERNEL_BPF_HOLD_RECORDS_H
#define STRAYFLOW_KERNEL_BPF_HOLD_RECORDS_H

#include "kernel/bpf/records.h"

#define HOLD_RING_SIZE (8 << 20)
#define HOLD_PACKET_MAX (528 << 10) /* the kernel's largest offloaded segment, and its headers */
#define HOLD_STREAMS_MAX 32768
#define HOLD_REFUSALS_MAX 4096
/*
 * Nothing is held for a sensor that has been silent for so long. TCP tries again by itself after
 * 0.2 and 0.6 s, and then only after 1.4 s.
 */
#define HOLD_PATIENCE (550 * 1000000ULL)

/* One connection of a socket, which can be connected again. */
struct hold_stream {
	__u64 cookie;
	__u64 syn; /* its sequence number, or 0 if it was not seen */
};

enum {
	HOLD_FREE = 1,   /* nothing more is held */
	HOLD_OPAQUE = 2, /* the packets that it receives are no longer read */
};

struct hold_verdict {
	__u32 cleared; /* the sequence number before which all may leave */
	__u32 flags;
};

/* A socket's ends as its process sees them. IPv4 addresses are mapped. It has no padding. */
struct hold_ends {
	__u32 local[4], remote[4];
	__u16 local_port, remote_port;
	__u32 interface; /* that a datagram leaves by; 0 in TCP */
};

/* Where a descriptor of the socket was last seen. */
struct hold_handle {
	struct process_key process; /* all zeroes if nowhere */
	__u64 inode;
	__u32 fd;
	__u32 pid; /* in the sensor's pid namespace, or 0 */
};

/* Followed by the packet, from its IP header on, and by unused room. */
struct hold_record {
	__u64 time;
	__u64 received_at; /* as in struct hold_shared */
	__u64 netns;
	struct hold_stream stream;
	struct hold_handle handle;
	struct hold_ends ends;
	__u32 size, payload_at;
	__u32 end;          /* TCP: the sequence number after the payload */
	__u32 segment_size; /* UDP: if not 0, the payload is datagrams of this size */
	__u8 is_tcp, on_loopback;
	__u8 is_received; /* a datagram that is not held: later verdicts need not wait for capture
	                   */
	__u8 may_change;  /* the payload lies in pages that the sender can still write to */
};

/* Memory that both sides see. */
struct hold_shared {
	__u64 alive_at;    /* the sensor's last sign of life */
	__u64 received_at; /* when an agent last had a packet that only capture will show */
	__u64 let_go_at;   /* when a send last left unjudged */
	__u64 let_go, lost;
	__u64 pid_namespace; /* the inode of the sensor's */
};

#endif
