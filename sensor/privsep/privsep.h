/*
 * The way to the daemon's privileged process, for all that the sensor may no longer do itself.
 * Credentials belong to the whole process, and so does this. Any thread may call it.
 * docs/operate/security.md lists the requests, and privsep/monitor.c answers them.
 */
#ifndef STRAYFLOW_PRIVSEP_PRIVSEP_H
#define STRAYFLOW_PRIVSEP_PRIVSEP_H

#include <sys/types.h>

#include "base/buffer.h"

#define PRIVSEP_MAX_DATA 65536 /* of a request, and of a reply */
#define PRIVSEP_MAX_FDS 12

enum privsep_kind {
	PRIVSEP_OPEN,   /* path; flags */
	PRIVSEP_STAT,   /* path; whether a last link is followed. Gives a struct stat */
	PRIVSEP_LIST,   /* path. Gives a file of names, each ended by a NUL */
	PRIVSEP_RENAME, /* path, new path */
	PRIVSEP_UNLINK, /* path */
	/* The first number of these is a pid. */
	PRIVSEP_PROCESS_LINK,
	PRIVSEP_PROCESS_SOCKETS,
	PRIVSEP_PROCESS_MARKERS,
	PRIVSEP_PROCESS_FACTS,
	PRIVSEP_PROCESS_LIST,
	PRIVSEP_LIBRARY_LIST,
	PRIVSEP_LIBRARY_COPY,
	PRIVSEP_LIBRARY_PROBE,
	PRIVSEP_KIND_COUNT
};

struct privsep_request {
	uint32_t serial; /* set by privsep_ask() */
	enum privsep_kind kind;
	uint64_t numbers[3];
	struct bytes text, more;
};

/* Start with all zeroes. It owns its descriptors. */
struct privsep_reply {
	struct buffer data;
	int fds[PRIVSEP_MAX_FDS];
	size_t fd_count;
};

typedef int privsep_serve_fn(const struct privsep_request *request, struct privsep_reply *reply);

/* Before any thread starts. `socket` is -1 if there is no such process. */
void privsep_connect(int socket, uid_t starter);
/* After all threads have ended. The privileged process ends too. */
void privsep_disconnect(void);
bool privsep_connected(void);
/* Whether the privileged process has ended by itself. */
bool privsep_lost(void);
/* The user who started the program. */
uid_t privsep_starter(void);

/*
 * Waits for the reply, and gives -ETIMEDOUT after a few seconds. With no privileged process,
 * `here` does the work with the caller's own rights; if it is NULL, the result is -EACCES.
 */
int privsep_ask(struct privsep_request request, privsep_serve_fn *here,
                struct privsep_reply *reply);
void privsep_reply_free(struct privsep_reply *reply);

/* The wire. A parsed request borrows from the message. */
void privsep_encode(const struct privsep_request *request, struct buffer *message);
bool privsep_parse(struct bytes message, struct privsep_request *out);
int privsep_send_reply(int socket, uint32_t serial, int status, const struct privsep_reply *reply);

#endif
