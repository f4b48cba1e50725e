/*
 * Privilege separation: the daemon drops root, and sends what still needs privileges as a request
 * to a small privileged process. This is the channel between the two. There is one for the whole
 * process, and any thread may use it. docs/operate/security.md lists the requests.
 */
#ifndef STRAYFLOW_PRIVSEP_PRIVSEP_H
#define STRAYFLOW_PRIVSEP_PRIVSEP_H

#include <sys/types.h>

#include "base/buffer.h"
#include "privsep/grants.h"

#define PRIVSEP_MAX_DATA 65536 /* of a request, and of a reply */
#define PRIVSEP_MAX_FDS 32
#define PRIVSEP_NAME_SIZE 24

/* The handler says what the numbers and the two byte strings mean. */
struct privsep_request {
	uint32_t serial; /* set by privsep_ask() */
	const struct privsep_handler *handler;
	uint64_t numbers[3];
	struct bytes text, more;
};

/* Start with all zeroes. It owns its descriptors. */
struct privsep_reply {
	struct buffer data;
	int fds[PRIVSEP_MAX_FDS];
	size_t fd_count;
};

/*
 * One kind of request. The module that needs the privilege defines it, and the daemon lists it in
 * the table of the privileged process. Its functions run there, so they must trust no argument.
 */
struct privsep_handler {
	char name[PRIVSEP_NAME_SIZE]; /* identifies it in a message; unique */
	/* Optional. Refuses, with a negative errno, what is not granted. It touches no file. */
	int (*admit)(const struct grants *grants, const struct privsep_request *request);
	int (*serve)(const struct privsep_request *request, struct privsep_reply *reply);
	uint64_t capabilities; /* that serve() needs: bit N is capability N */
	const char *syscalls;  /* that it needs beyond syscall_filter.c's, with spaces between */
	bool may_hang;         /* it is served by a child process, which is killed after 2 s */
};

/* Call it before any thread starts. `socket` leads to the privileged process, or is -1. */
void privsep_connect(int socket, uid_t starter);
/* After all threads have ended. The privileged process ends too. */
void privsep_disconnect(void);
bool privsep_connected(void);
/* Whether the privileged process has ended by itself. */
bool privsep_lost(void);
/* The user who started the program. */
uid_t privsep_starter(void);

/*
 * Waits for the reply, and gives -ETIMEDOUT after 10 s. If there is no privileged process, the
 * handler runs in the caller.
 */
int privsep_ask(struct privsep_request request, struct privsep_reply *reply);
void privsep_reply_free(struct privsep_reply *reply);

/* The format of messages. A parsed request borrows from its message. */
void privsep_encode(const struct privsep_request *request, struct buffer *message);
/* Gives the handler's name, and leaves out->handler NULL. Sets out->serial even on failure. */
bool privsep_parse(struct bytes message, struct privsep_request *out, struct bytes *name);
int privsep_send_reply(int socket, uint32_t serial, int status, const struct privsep_reply *reply);

#endif
