/*
 * The daemon's control socket, which is `control` in the state folder. A client sends one line:
 * the protocol's version, a request's name, and its argument. The daemon answers with the line
 * "ok" or "error", then text for a person, and closes. Only root is served. The server never waits.
 */
#ifndef STRAYFLOW_DAEMON_CONTROL_H
#define STRAYFLOW_DAEMON_CONTROL_H

#include "base/buffer.h"
#include "base/error.h"

struct control;

struct control_request {
	const char *name; /* NULL ends a table */
	/* Writes the answer, or why it fails, and returns whether it succeeded. */
	bool (*serve)(void *context, struct bytes argument, struct buffer *answer);
};

struct control_service {
	const struct control_request *requests;
	/* Why the process may ask nothing, or NULL. */
	const char *(*objection)(void *context, uint32_t pid);
	void *context;
};

/* Needs listen(), so it comes before the seccomp filter. -EBUSY if another daemon answers there. */
int control_open(struct control **out, int folder, struct control_service service);
void control_close(struct control *c); /* accepts NULL */

int control_fd(const struct control *c);
/* Takes new clients, reads and answers those that are admitted, and drops the slow ones. */
void control_turn(struct control *c, int64_t now);
/*
 * When the earliest client came that is not admitted yet, or INT64_MAX. Call control_admit() once
 * all that happened before then is known, so that the objection sees the client's process.
 */
int64_t control_next_arrival(const struct control *c);
void control_admit(struct control *c);

/* The client. On success, `answer` has the daemon's text. */
int control_ask(const char *state_dir, const char *request, const char *argument,
                struct buffer *answer, struct error *error);

#endif
