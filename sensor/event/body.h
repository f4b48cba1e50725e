/* How a later stage reads the body of an HTTP message as it passes, without chunk framing. */
#ifndef STRAYFLOW_EVENT_BODY_H
#define STRAYFLOW_EVENT_BODY_H

#include "base/bytes.h"

/* What a watcher needs of a response's head. Borrowed. */
struct response_head {
	unsigned status;
	struct bytes content_encoding;
	struct bytes location;
	struct bytes content_type;
	bool via;            /* a proxy has named itself */
	bool states_content; /* it is chunked, or has a length above zero */
};

struct event;

struct body_watcher {
	/* For a response: its request, with the fields that all stages gave it. May be NULL. */
	void (*request)(struct body_watcher *w, const struct event *request);
	/* For a response, before its data. */
	void (*head)(struct body_watcher *w, const struct response_head *head);
	void (*data)(struct body_watcher *w, struct bytes piece);
	/* The body has ended, or will not be seen. Frees the watcher. */
	void (*close)(struct body_watcher *w);
	/* Some bytes were sent here that the source cannot give, for this reason. May be NULL. */
	void (*gap)(struct body_watcher *w, const char *cause);
};

/* Has `w` read the body too, after the watcher that is in *slot already, if any. It takes `w`. */
void body_watcher_add(struct body_watcher **slot, struct body_watcher *w);

/* Accepts a NULL *w, and leaves one. */
static inline void body_watcher_close(struct body_watcher **w)
{
	if (*w)
		(*w)->close(*w);
	*w = NULL;
}

#endif
