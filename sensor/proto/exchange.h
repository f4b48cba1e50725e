/* One request and its response, in any version of HTTP: from their parts to events. */
#ifndef STRAYFLOW_PROTO_EXCHANGE_H
#define STRAYFLOW_PROTO_EXCHANGE_H

#include "proto/http_head.h"

/* Start with all zeroes. Everything is borrowed. */
struct request {
	struct http_request_line line;
	struct http_framing framing;
	struct bytes host, user_agent, referrer, cookie;
	struct bytes *headers; /* "Name: value" */
	size_t header_count;
};

/* A request that waits for its response. */
struct exchange {
	struct buffer event;          /* packed; empty if no rule wants the response */
	struct body_watcher *watcher; /* of the response */
};

/* Notes a header that has a field of its own, or frames the body. */
void request_note_header(struct request *r, const struct http_header *header);
/* Notes a header that a body's watcher needs. The connection's watcher gets a value that is data.
 */
void response_note_header(struct conversation *c, struct response_head *head,
                          const struct http_header *header);

/* Reports the request. Returns what is to inspect its body, or NULL. `x` may be NULL. */
struct body_watcher *exchange_start(struct exchange *x, struct conversation *c,
                                    const struct request *r);
/* Emits the request again with its response, and releases it. A status of 0 is no response. */
void exchange_finish(struct exchange *x, struct conversation *c, unsigned status,
                     uint64_t body_bytes);
void exchange_release(struct exchange *x);

#endif
