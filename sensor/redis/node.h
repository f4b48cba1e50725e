/*
 * One connection to one Redis server. A failure is -EAGAIN if it may pass by itself, and -EPERM if
 * a person must mend it.
 */
#ifndef STRAYFLOW_REDIS_NODE_H
#define STRAYFLOW_REDIS_NODE_H

#include <hiredis/hiredis.h>

#include "base/buffer.h"
#include "redis/url.h"

#define REDIS_HOST_SIZE 256
#define REDIS_MAX_REPLY ((size_t)32 << 20)

/* Where a Sentinel or a redirect says that a server is. */
struct redis_address {
	char host[REDIS_HOST_SIZE];
	uint16_t port;
};

struct redis_node {
	struct transport_link *link;
	redisReader *reader;
	struct redis_address address; /* with an empty host for a Unix socket */
	struct buffer unsent;
	bool unconfirmed; /* it took a command since the last WAIT */
};

bool redis_address_set(struct redis_address *out, struct bytes host, struct bytes port);

/* Connects, and logs in if there is a user or a password. */
int redis_node_open(struct redis_node **out, const struct transport_peer *peer, struct bytes user,
                    struct bytes password, struct transport_limits limits, struct error *error);
void redis_node_close(struct redis_node *n); /* accepts NULL */

void redis_format(struct buffer *out, const struct bytes *words, size_t count);
/* Sends `unsent`, and empties it. */
int redis_node_flush(struct redis_node *n, struct error *error);
/* The caller frees the reply, which may be an error. */
int redis_node_read(struct redis_node *n, redisReply **out, struct error *error);
/* One command and its reply. An error reply is a failure. `out` may be NULL. */
int redis_node_call(struct redis_node *n, const struct bytes *words, size_t count, redisReply **out,
                    struct error *error);

/* Empty unless the reply is text of some kind. */
struct bytes redis_text_of(const redisReply *reply);
/* The same, of an array's item. */
struct bytes redis_item_of(const redisReply *reply, size_t at);
/* Turns an error reply into a message, and returns -EAGAIN or -EPERM. */
int redis_refusal(const redisReply *reply, struct error *error);
/* Puts a server's address before the text of a failure. */
void redis_blame(struct error *error, const char *role, const struct transport_peer *peer);

#endif
