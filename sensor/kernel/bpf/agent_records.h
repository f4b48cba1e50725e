/* What is kept and told about agents. Both sides compile it. Times are CLOCK_BOOTTIME. */
#ifndef STRAYFLOW_KERNEL_BPF_AGENT_RECORDS_H
#define STRAYFLOW_KERNEL_BPF_AGENT_RECORDS_H

#include "kernel/bpf/records.h"

#define AGENT_MARKS_MAX 32768
#define AGENT_OPENS_MAX 32768
#define AGENT_PIECE_MAX 16384
#define AGENT_CALL_MAX (2 << 20) /* bytes copied of one call, or of one environment */
#define SECRET_FILE_MAX (256 << 10)
#define NAME_HINTS_MAX 1024
#define SOCKET_NAME_MAX 108
#define SYSTEM_CALLS 512

/* A process that belongs to an agent has one, under its struct process_key. */
struct agent_mark {
	struct process_key agent; /* the first process of the agent that was marked */
	__u64 environment_told;   /* 1 + its count of execs when its environment was sent, or 0 */
	__u64 loss_untold;        /* a record of a file or an environment was lost */
};

/* That a process has opened a file. With no inode: that the process belongs or belonged to an
 * agent. */
struct open_key {
	struct process_key opener;
	__u64 device, inode;
};

struct open_facts {
	__u64 changed; /* the inode's ctime, in nanoseconds */
	__u64 mount;   /* its id */
	__u64 names;   /* tells one way to the file from another */
};

/* The system calls that are followed, by the shape of their arguments. */
enum call_kind {
	CALL_IGNORED,
	CALL_EXEC,
	CALL_OPEN,
	CALL_OPEN_AT,
	CALL_RENAME, /* or link */
	CALL_RENAME_AT,
	CALL_CONNECT,
	CALL_CLOSE,
	CALL_READ,
	CALL_READ_VECTOR,
	CALL_RECEIVE,
	CALL_RECEIVE_MESSAGE,
	CALL_RECEIVE_MESSAGES,
	CALL_WRITE,
	CALL_WRITE_VECTOR,
	CALL_SEND_MESSAGE,
	CALL_SEND_MESSAGES,
	CALL_SEND_FILE,
	CALL_SPLICE,
};

enum agent_record_kind {
	/* Followed by two paths, as in struct process_record, and two names that end with a NUL. */
	AGENT_OPENED,    /* the file and a folder; the name asked for, relative to that folder */
	AGENT_RENAMED,   /* or linked: two folders; the old and the new name, relative to them */
	AGENT_CONNECTED, /* the server's socket file, if it has one */
	AGENT_LOST,      /* an earlier record of a file or an environment; followed by nothing */
	/* Followed by data. */
	AGENT_ENVIRONMENT,
	AGENT_FILE_DATA,
	AGENT_SENT,
	AGENT_RECEIVED,
	/* Followed by nothing. */
	AGENT_CLOSED,
};

struct agent_record {
	struct record_head head;
	struct process_key process;
	struct process_key agent; /* all zeroes if the process is no agent yet */
	__u64 device, inode;      /* of the file or socket */
	__u64 changed;            /* the file's ctime */
	/* Of the data, in its stream. A socket's record without data tells how far the stream got.
	 */
	__u64 offset;
	__u64 total; /* the size of the file or environment */
	__u32 fd;
	__u32 error; /* of a connect */
	__u16 path_size[2];
	__u8 path_state[2];
	__u8 is_synthetic; /* a process or the kernel makes up the file's content at each read */
	__u8 socket_name_size;
	char socket_name[SOCKET_NAME_MAX + 4]; /* as the server bound it */
};

#endif
