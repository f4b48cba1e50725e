/* The address rules as the kernel holds them, and its word of a refusal. Both sides compile it. */
#ifndef STRAYFLOW_KERNEL_BPF_GATE_RECORDS_H
#define STRAYFLOW_KERNEL_BPF_GATE_RECORDS_H

#include "kernel/bpf/agent_records.h"

#define GATE_RING_SIZE (1 << 20)
#define GATE_PLACES_MAX 16384 /* of one policy */
#define GATE_PATTERNS_MAX 1024
#define GATE_TEXT_MAX 256

enum gate_table {
	GATE_OPEN,        /* services and resolvers */
	GATE_INSIDE,      /* closed, unless it is open */
	GATE_DESTINATION, /* open, unless it is inside */
	GATE_RESOLVER,    /* its answers are believed */
	GATE_PATTERN_ID,  /* the address starts with the id of a pattern that is in force */
};

#define GATE_PLACE_HEAD_BITS 32 /* of the members between `bits` and `address` */

/* The maps hold two policies, so that one is written while the other is in force. */
struct gate_place {
	__u32 bits;
	__u8 policy, table;
	__u16 port; /* 0 for any */
	__u32 address[4];
};

enum gate_pattern_kind {
	GATE_SERVICE_NAME,
	GATE_OUTSIDE_NAME,
	GATE_SOCKET,
	GATE_LOOSE_SOCKET, /* an agent may make a link that fits, so its server's name must fit too
	                    */
	GATE_SPARE_SOCKET, /* refused without a record: its clients then ask a resolver */
};

/* A name in lower case, or a socket's path, with * for any text. */
struct gate_pattern {
	__u64 id;
	__u16 port, size;
	__u16 kind;
	__u16 labels; /* how many a name must have, or 0 */
	__u8 text[GATE_TEXT_MAX];
};

/* Memory that both sides see. */
struct gate_state {
	__u32 policy; /* the one in force: 0 or 1 */
	__u32 has_quarantine;
	__u32 pattern_count[2];
	__u32 outside_is_closed[2];
	__u64 lost;   /* records */
	__u64 unread; /* DNS answers and socket paths that could not be read in full */
};

enum gate_record_kind {
	GATE_REFUSED_ADDRESS,
	GATE_REFUSED_SOCKET, /* a Unix socket */
	GATE_REFUSED_RAW,    /* the making of a socket that is neither TCP nor UDP */
	GATE_REACHED_SOCKET, /* a Unix socket that showed itself only once it was connected */
};

struct gate_record {
	struct record_head head;
	struct process_key process, agent;
	__u64 cookie;
	struct socket_tuple tuple; /* with a local end only if it was a packet that was refused */
	__u32 path_size;
	__u8 path[SOCKET_NAME_MAX];
};

struct gate_member {
	struct process_key process, agent;
};

/* The numbers of the system calls that the gate follows on this processor. */
struct gate_calls {
	__s64 socket, bind, connect;
};

#endif
