/* What frames.bpf.c tells of an agent's Python frames. Both sides compile it. */
#ifndef STRAYFLOW_KERNEL_BPF_FRAMES_RECORDS_H
#define STRAYFLOW_KERNEL_BPF_FRAMES_RECORDS_H

#include "kernel/bpf/records.h"

#define FRAMES_MAX 64
#define FRAME_FILE_MAX 128
#define FRAME_NAME_MAX 48
#define FRAMES_SYSTEM_CALLS 512

/* The system calls that are followed, by where they name a destination. */
enum frames_call {
	FRAMES_CALL_IGNORED,
	FRAMES_CALL_CONNECT,
	FRAMES_CALL_WRITE,
	FRAMES_CALL_SEND_TO,
	FRAMES_CALL_SEND_MESSAGE,
};

/* Of a Python string. All of it is the process's word. */
struct frame_text {
	__u8 size;  /* in bytes */
	__u8 width; /* of a character: 1, 2 or 4 bytes */
};

struct frame_record {
	__u32 line; /* or 0 */
	struct frame_text file_text, function_text, class_text;
	__u16 unused;
	__u8 file[FRAME_FILE_MAX];     /* its end, if it is longer */
	__u8 function[FRAME_NAME_MAX]; /* likewise; from Python 3.11 on, with its class */
	__u8 class[FRAME_NAME_MAX];    /* before 3.11: that of `self` */
};

/* It ends after its last frame, and has none if the thread runs no Python of a known build. */
struct stack_record {
	struct record_head head;
	__u32 pid; /* in the sensor's pid namespace */
	__u32 thread;
	/* A send on a connection has the client's port. Any other call has the server's end. */
	__u32 server[4];
	__u16 client_port, server_port;
	__u8 protocol;
	__u8 is_cut; /* there are more frames, or one could not be read */
	__u16 unused;
	struct frame_record frames[FRAMES_MAX]; /* the innermost first */
};

#endif
