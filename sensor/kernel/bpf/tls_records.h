/* What the TLS programs and user space exchange. Times are nanoseconds since boot. */
#ifndef STRAYFLOW_KERNEL_BPF_TLS_RECORDS_H
#define STRAYFLOW_KERNEL_BPF_TLS_RECORDS_H

#include "kernel/bpf/records.h"

#define TLS_RING_SIZE (16 << 20)
#define TLS_REQUESTS_SIZE (256 << 10)
#define TLS_QUESTIONS_SIZE (64 << 10)
#define TLS_PIECE_MAX 16384
#define TLS_SYSTEM_CALLS 512

/* The cookie of a probe is one of these, with TLS_GO for a function of Go's. */
enum tls_function {
	TLS_RETURN,
	TLS_FREE,
	TLS_WRITE,     /* (session, buffer, size), and it returns the count */
	TLS_WRITE_EX,  /* (session, buffer, size, &count) */
	TLS_WRITE_EX2, /* (session, buffer, size, flags, &count) */
	TLS_READ,
	TLS_READ_EX,
};
#define TLS_GO 0x100

enum tls_record_kind {
	TLS_RECORD_WRITTEN,
	TLS_RECORD_READ,
	TLS_RECORD_FREED,
	TLS_RECORD_EXIT,
	TLS_RECORD_TIED, /* the socket of the session's records that had `awaits_tie` */
};

/*
 * Followed by `size` bytes of plaintext. One without any tells how far a direction has got after
 * a loss. In the ring of questions, it asks whether the session's peer is outside.
 */
struct tls_record {
	__u64 time;
	struct process_key process;
	__u64 session; /* never used again */
	__u64 offset;  /* in its direction, so that a lost record leaves a gap of known length */
	struct socket_tuple tuple;
	__u32 size;
	__u8 kind;
	__u8 tied;       /* the tuple is the session's */
	__u8 midway;     /* its handshake was not seen */
	__u8 awaits_tie; /* the send that shows its socket is still to come */
};

enum tls_request_kind {
	TLS_REQUEST_PROBES,
	TLS_REQUEST_RELEASE, /* probes, and then a push of the socket whose handshake is held */
	TLS_REQUEST_EXIT,
};

/* A process's code has a new version after each exec, and after each library that it loads. */
struct tls_request {
	struct process_key process;
	__u64 version, execs;
	__u32 pid; /* in the sensor's pid namespace */
	__u32 fd;
	__u32 kind;
	__u32 unused;
};

enum tls_system_call {
	TLS_CALL_IGNORED,
	TLS_CALL_MMAP,
	TLS_CALL_CONNECT,
	TLS_CALL_RECEIVE,
	TLS_CALL_SEND,
	TLS_CALL_SEND_VECTOR,
	TLS_CALL_SEND_MESSAGE,
};

/* Fixed when the programs are loaded. A register is an index into struct pt_regs. */
struct tls_settings {
	__u64 pid_namespace; /* the inode of the sensor's */
	__u8 argument[5], result, stack, mmap_flags;
	__u8 go_argument[3], goroutine;
	__u8 whole_host;
	__u8 sees_returns;            /* C functions have return probes */
	__u8 calls[TLS_SYSTEM_CALLS]; /* enum tls_system_call */
};

/* Memory that both sides see. */
struct tls_shared {
	__u64 serial; /* the last id of a session, or version of a process */
	__u64 lost_bytes, skipped_bytes, lost_records, late_probes;
};

#endif
