/* What the TLS programs and user space exchange. Times are nanoseconds since boot. */
#ifndef STRAYFLOW_KERNEL_BPF_TLS_RECORDS_H
#define STRAYFLOW_KERNEL_BPF_TLS_RECORDS_H

#include "kernel/bpf/records.h"

#define TLS_RING_SIZE (16 << 20)
#define TLS_LOADS_SIZE (64 << 10)
#define TLS_PIECE_MAX 16384
#define TLS_CALL_MAX (4 << 20) /* bytes copied of one call */

/* The cookie of a probe. */
enum tls_function {
	TLS_NO_CALL,
	TLS_HANDSHAKE,
	TLS_WRITE,
	TLS_WRITE_EX,
	TLS_READ,
	TLS_READ_EX,
};

enum tls_record_kind {
	TLS_RECORD_WRITTEN,
	TLS_RECORD_READ,
	TLS_RECORD_FREED,
	TLS_RECORD_EXIT,
	TLS_RECORD_LOADED, /* the process is about to use a libssl; it has a ring of its own */
};

/* Followed by `size` bytes of plaintext. */
struct tls_record {
	__u64 time;
	struct process_key process;
	__u64 session; /* never used again */
	__u64 offset;  /* in its direction, so that a lost record leaves a gap of known length */
	struct socket_tuple tuple;
	__u32 size;
	__u8 kind;
	__u8 tied;   /* the tuple is the session's */
	__u8 midway; /* its handshake was not seen */
	__u8 unused;
};

/* The value in the map of agents. */
enum tls_mark {
	TLS_MARK_INHERITED = 1,
	TLS_MARK_SEARCHED, /* user space has looked for its libraries */
};

/* What differs between processors. A register is an index into struct pt_regs. */
struct tls_machine {
	__u8 argument[4], result;
	__u8 mmap_fd;
	__u32 read, write, recvfrom, sendto, mmap, connect; /* system calls */
};

/* Memory that both sides see. */
struct tls_shared {
	struct tls_machine machine;
	__u32 whole_host;
	__u64 sessions;
	__u64 lost_bytes, lost_records, http2;
};

#endif
