/*
 * The loop of the privileged process, called the monitor as in OpenSSH. It assumes that the
 * unprivileged process, which sends the requests, has been taken over.
 */
#ifndef STRAYFLOW_PRIVSEP_MONITOR_H
#define STRAYFLOW_PRIVSEP_MONITOR_H

#include "privsep/grants.h"
#include "privsep/privsep.h"

struct monitor_row {
	const struct privsep_handler *handler; /* NULL ends the table */
	unsigned features; /* bits of the caller's choosing, all of which must be on to serve it */
};

/* All that the privileged process will do. It is settled before that process starts. */
struct monitor {
	const struct monitor_row *rows;
	unsigned features; /* those that are on */
	struct grants grants;
};

/* Gives up, for good, the capabilities and system calls that no enabled handler needs. */
int monitor_confine(const struct monitor *m);

/*
 * Parses a message, and decides whether to serve it. It touches no file. -EBADMSG if it is
 * malformed or names no handler, -EPERM if the handler is off, or what its admit() gives.
 */
int monitor_admit(const struct monitor *m, struct bytes message, struct privsep_request *out);

/* Answers requests until the other end of the socket is closed. It forks, so have no threads. */
void monitor_serve(const struct monitor *m, int socket);

#endif
