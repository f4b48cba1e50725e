/* As much of an HTTP server as a scrape needs. It never blocks, and no client can make it grow. */
#ifndef STRAYFLOW_DAEMON_METRICS_SERVER_H
#define STRAYFLOW_DAEMON_METRICS_SERVER_H

#include "base/buffer.h"
#include "base/error.h"

#define METRICS_MAX_CLIENTS 16

struct metrics_server;

/* `address` is PORT, :PORT (both on 127.0.0.1), IPV4:PORT or [IPV6]:PORT; else -EINVAL. */
int metrics_server_open(struct metrics_server **out, const char *address, struct error *error);
void metrics_server_close(struct metrics_server *s); /* accepts NULL */

typedef void metrics_page_fn(void *context, struct buffer *out);

/*
 * Does a bounded amount of work, with at most one call of `page`. `now` is monotonic. Returns the
 * number of clients that it cut off, for their slowness or to make room.
 */
size_t metrics_server_turn(struct metrics_server *s, int64_t now, metrics_page_fn *page,
                           void *context);

#endif
