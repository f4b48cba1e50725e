/*
 * Reads a feed: the list, stream or channel that a URL names. Not thread-safe.
 *
 * It connects when it must, so after a failure just call again: it goes on where it was. Failures
 * are the client's: -EAGAIN may pass by itself, and -EPERM needs a person.
 *
 * Peeking changes nothing in Redis. Consuming is at least once, and Redis keeps each entry until
 * it is acknowledged:
 * - A list's entries move to a processing list of this consumer's name. Each read gives what is
 *   there again, so acknowledge a batch before reading the next.
 * - A stream is read through a consumer group, which is made if absent and starts at the oldest
 *   entry. One may read ahead. What is pending for this name comes again after each connect.
 */
#ifndef STRAYFLOW_REDIS_CONSUMER_H
#define STRAYFLOW_REDIS_CONSUMER_H

#include "redis/client.h"
#include "redis/consumer_options.h"

/* Borrowed until the next read. */
struct redis_batch {
	const struct bytes *documents;
	const struct bytes *ids; /* what acknowledges each: a stream's id, a list's whole entry */
	size_t count;
	bool at_end; /* nothing more was there */
};

struct redis_consumer;

/* Does not touch the network. -EINVAL for a channel with a group. */
int redis_consumer_open(struct redis_consumer **out, const struct redis_consumer_options *options,
                        struct error *error);
void redis_consumer_close(struct redis_consumer *c); /* accepts NULL */

/*
 * The next entries, oldest first; perhaps none. At the end it waits for more, at most for `wait`,
 * which is shorter than the limits' timeout and may be 0.
 */
int redis_consumer_read(struct redis_consumer *c, int64_t wait, struct redis_batch *out,
                        struct error *error);
/* Any number of ids, also copies from earlier reads. After a failure it may be repeated. */
int redis_consumer_acknowledge(struct redis_consumer *c, const struct bytes *ids, size_t count,
                               struct error *error);
/*
 * Acknowledges an entry and puts its document on the dead-letter list, both or neither. -ENOSPC
 * while that list has REDIS_CONSUMER_MAX_DEAD entries.
 */
int redis_consumer_set_aside(struct redis_consumer *c, struct bytes id, struct bytes document,
                             struct error *error);
/* {KEY}:dead, which is in the key's own slot of a cluster. */
struct bytes redis_consumer_dead_key(const struct redis_consumer *c);

#endif
