/* What the eBPF programs tell user space. Both sides compile it. Times are CLOCK_BOOTTIME. */
#ifndef STRAYFLOW_KERNEL_BPF_RECORDS_H
#define STRAYFLOW_KERNEL_BPF_RECORDS_H

#include <linux/types.h>

#define RING_SIZE (4 << 20)
#define ARGUMENTS_MAX 16384
#define PATH_TEXT_MAX 4096
#define NAME_TEXT_MAX 256
#define PACKAGES_MAX 1024
#define PATH_SYSCALLS 5

enum record_kind {
	/* struct process_record */
	RECORD_EXEC,
	RECORD_PROCESS, /* one not described before, or whose user or cgroup has changed */
	/* struct task_record */
	RECORD_FORK,
	RECORD_EXIT,
	/* struct import_record */
	RECORD_IMPORT,
	/* struct socket_record */
	RECORD_CONNECT_CALL, /* a TCP connect() began; only the remote end is known */
	RECORD_CONNECT,      /* and is about to send its SYN */
	RECORD_ESTABLISHED,
	RECORD_FAILED,
	RECORD_LISTEN,
	RECORD_ACCEPT,
	RECORD_CLOSE,
	RECORD_DATAGRAM, /* the first to a destination */
	RECORD_SOCKET,   /* found by a scan */
};

struct record_head {
	__u64 time;
	__u32 kind;
	__u32 size; /* of the whole record */
};

/* Names a process, also after its pid is used again. No padding. */
struct process_key {
	__u64 start;
	__u64 pid; /* in the first pid namespace */
};

struct task_record {
	struct record_head head;
	struct process_key key;
	struct process_key parent; /* of a fork */
	__u32 pid;                 /* in the sensor's pid namespace, or 0 */
	__u32 unused;
};

enum process_path {
	PATH_EXECUTABLE,
	PATH_DIRECTORY,
	PATH_CGROUP,
	PATH_COUNT
};

#define PROCESS_TEXT_MAX (PATH_COUNT * (PATH_TEXT_MAX + NAME_TEXT_MAX) + ARGUMENTS_MAX)

enum path_state {
	PATH_UNKNOWN,
	PATH_CUT, /* the names nearest to the root are missing */
	PATH_WHOLE,
};

/*
 * Followed by the paths, then the arguments. A path is its names, the last one first. Each name
 * and argument ends with a NUL.
 */
struct process_record {
	struct task_record task;
	__u64 execs; /* changes with each exec */
	__u32 uid;
	__u32 arguments_size; /* 0 if they could not be read */
	__u16 path_size[PATH_COUNT];
	__u8 path_state[PATH_COUNT];
	__u8 truncated;
	__u8 is_unwatched; /* a scan describes it only as the parent of a watched one */
	__u8 unused[5];
};

struct import_record {
	struct record_head head;
	struct process_key key;
	__u64 package; /* the hash of its dotted name */
};

/* FNV-1a. A process that forges a collision gains only what importing the package would give. */
#define NAME_HASH_START 0xcbf29ce484222325ULL

static inline __u64 name_hash_add(__u64 hash, __u8 c)
{
	return (hash ^ c) * 0x100000001b3ULL;
}

/* A system call that takes a path. */
struct path_syscall {
	__s64 number;
	__u32 path_offset;  /* of that argument in struct pt_regs */
	__u32 is_stat;      /* it asks about the file, and does not open it */
	__u64 flags_offset; /* of statx, which Node uses; otherwise 0 */
};

/* IPv4 addresses are mapped to IPv6. Ports are in host order. No padding. */
struct socket_tuple {
	__u64 netns; /* its cookie */
	__u32 local[4], remote[4];
	__u16 local_port, remote_port;
	__u32 protocol;
};

enum socket_flag {
	SOCKET_V6_ONLY = 1,
	SOCKET_SERVES = 2, /* TCP: it listens or was accepted. UDP: it may be answering. */
};

struct socket_record {
	struct record_head head;
	struct socket_tuple tuple;
	struct process_key owner; /* of CONNECT_CALL, CONNECT, LISTEN, DATAGRAM and SOCKET */
	__u64 cookie;             /* names the socket; a scan may find it without one */
	__u64 inode;              /* so a scan names it by this too */
	__u64 listener;           /* of ACCEPT: the listener's cookie, or 0 */
	__u32 pid;                /* the owner's, in the sensor's pid namespace, or 0 */
	__u16 flags;
	__u16 error; /* of FAILED */
};

/* Memory that both sides see. */
struct shared_state {
	__u64 cgroup;        /* the id of the watched one, or 0 for all */
	__u64 pid_namespace; /* the inode of the sensor's */
	__u64 lost;          /* records */
};

#endif
