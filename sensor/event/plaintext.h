/* Streams that no packet shows: the inside of TLS sessions, and Unix sockets. */
#ifndef STRAYFLOW_EVENT_PLAINTEXT_H
#define STRAYFLOW_EVENT_PLAINTEXT_H

#include "event/event.h"

enum plaintext_kind {
	PLAINTEXT_WRITTEN, /* by the process */
	PLAINTEXT_READ,
	PLAINTEXT_CONNECT, /* to a Unix socket */
	PLAINTEXT_END,     /* of the session */
	PLAINTEXT_EXIT,    /* of the process, and so of all its sessions */
};

/* Borrowed for the length of a call. */
struct plaintext_piece {
	int64_t time;
	enum plaintext_kind kind;
	struct process *process; /* NULL only at PLAINTEXT_END */
	uint64_t session;        /* never used again */
	uint64_t offset;         /* of the data, in its direction */
	struct bytes data;
	bool midway; /* the session may have carried data before offset 0 */
	bool tied;   /* the two ends are known */
	struct endpoint local, remote;
	uint64_t netns;           /* the cookie of their network namespace */
	struct bytes socket_path; /* of a Unix socket's server */
	int error;                /* of PLAINTEXT_CONNECT: an errno, or 0 */
};

#endif
