/*
 * A session with Redis, with pipelining. It finds the master through Sentinel, and follows a
 * Cluster's redirects, on a connection to each node. hiredis formats commands and parses replies.
 *
 * Failures are of two kinds. -EAGAIN may pass by itself: the network, or a server that is
 * loading, full or a replica. -EPERM needs a person: a wrong password, a key of another type, a
 * server that is no Redis. After either, close the client, unless redis_refused_with() knows it.
 */
#ifndef STRAYFLOW_REDIS_CLIENT_H
#define STRAYFLOW_REDIS_CLIENT_H

#include "base/transport.h"
#include "redis/url.h"

struct redis_client;

/* A reply, or a part of one. */
struct redis_value {
	bool nil;
	int64_t number;
	struct bytes text;
	const struct redis_value *items;
	size_t count;
};

/* Connects, logs in and selects the database. The URL must outlive the client, and all clients of
 * one URL belong to one thread. */
int redis_connect(struct redis_client **out, const struct redis_url *url,
                  struct transport_limits limits, struct error *error);
void redis_close(struct redis_client *c); /* accepts NULL */

/* Adds a command to the pipeline. A failure is reported by the next redis_reply(). */
void redis_command(struct redis_client *c, const struct bytes *words, size_t count);
/* Sends the pipeline, and reads one reply. `number` gets an integer reply's value, or 0. */
int redis_reply(struct redis_client *c, int64_t *number, struct error *error);
/* As redis_reply(), for a reply of any type. It holds until the next is read. */
int redis_reply_value(struct redis_client *c, struct redis_value *out, struct error *error);
/* Whether the last reply was an error that starts so, such as "BUSYGROUP". The client is sound. */
bool redis_refused_with(const struct redis_client *c, const char *code);
/*
 * With no reply due: waits until all commands so far have reached this many replicas. After -ETIME
 * the client is sound. The timeout is at least a millisecond, and shorter than the limits'.
 */
int redis_wait(struct redis_client *c, uint32_t replicas, int64_t timeout, struct error *error);
/*
 * With no reply due: true if the client should be closed, since a server has hung up, as it does
 * on an idle client, or Sentinel has named another master.
 */
bool redis_hung_up(struct redis_client *c);

#endif
