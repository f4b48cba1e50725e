/*
 * Whether one HTTP exchange has the shape of a known kind of service, such as a model server. The
 * agent writes the request, so only the answer settles it. A later stage may keep a reference.
 */
#ifndef STRAYFLOW_EVENT_SERVICE_SHAPE_H
#define STRAYFLOW_EVENT_SERVICE_SHAPE_H

#include <stdbool.h>
#include <stdlib.h>

struct service_shape {
	unsigned references;
	bool declared; /* the user has declared the server; otherwise it is only inferred */
	bool prompt;   /* the request asks a model for a completion or an embedding */
	bool failed;   /* confirmed by an earlier exchange only: this answer is no model's own */
	/* It is settled before a later stage's watcher of the answer is closed. */
	enum {
		SHAPE_PENDING,
		SHAPE_CONFIRMED, /* so for a prompt, the answer is a model's own */
		SHAPE_REFUTED,   /* so unless it is declared, the server is unexpected */
	} state;
};

/* Both accept NULL. */
static inline struct service_shape *service_shape_hold(struct service_shape *s)
{
	if (s)
		s->references++;
	return s;
}

static inline void service_shape_release(struct service_shape *s)
{
	if (s && !--s->references)
		free(s);
}

#endif
