/*
 * The Redis side of workers that share sharded streams. A shard is read through a consumer group,
 * by the one worker that holds its lease. Each step is one script that first checks the lease, so a
 * worker that was paused can neither take entries from its successor nor acknowledge them.
 *
 * Beside the stream KEY:{N} there are KEY:{N}:lease:GROUP, which holds the worker's name, and
 * KEY:{N}:journal:1:GROUP, a sorted set of notes that the next owner gets. 1 is their version.
 */
#ifndef STRAYFLOW_FLEET_LEASES_H
#define STRAYFLOW_FLEET_LEASES_H

#include "base/buffer.h"
#include "redis/client.h"

struct stream_id {
	uint64_t ms, sequence;
};

static inline bool stream_id_before(struct stream_id a, struct stream_id b)
{
	return a.ms != b.ms ? a.ms < b.ms : a.sequence < b.sequence;
}

struct lease_entry {
	struct stream_id id;
	struct bytes document; /* empty if it was trimmed, is too large, or has no such field */
};

struct lease_note {
	uint64_t subject;
	struct stream_id at;
};

enum lease_action {
	LEASE_SKIP,
	LEASE_TAKE,    /* if it is free; gives `checkpoint` and `notes` */
	LEASE_RECALL,  /* acknowledged entries after `cursor`, up to `checkpoint` */
	LEASE_READ,    /* the entries after `cursor` */
	LEASE_HOLD,    /* only renews the lease, as the two before it do too */
	LEASE_RELEASE, /* frees it */
};

struct lease_step {
	enum lease_action action;
	struct stream_id cursor;
	struct stream_id checkpoint; /* all up to here is acknowledged, or is to be */
	/* Acknowledges all up to `checkpoint` and stores `notes`, both or neither. */
	bool commit;
	const struct lease_note *notes;
	size_t note_count;

	bool done; /* Redis answered; a step that is not done may be repeated */
	bool held;
	bool gap;    /* the stream was trimmed past `cursor` */
	int64_t now; /* by Redis's clock */
	const struct lease_entry *entries;
	size_t entry_count;
};

/* One exchange with Redis. What comes back lives in the arena, until the next. */
struct lease_round {
	const struct redis_url *url;
	const char *worker;
	int64_t lease;
	int64_t window;           /* how long before the checkpoint notes are kept */
	size_t batch;             /* the most entries of a step */
	struct lease_step *steps; /* one a shard */
	size_t step_count;

	enum {
		HEARTBEAT_SKIP,
		HEARTBEAT_SEND, /* says that this worker lives, and learns of the others */
		HEARTBEAT_LEAVE
	} heartbeat;
	size_t workers, rank; /* 0 workers: not learned. Each has a rank of its own, from 0 */
	bool more_shards;     /* sensors write to a shard beyond ours */

	struct arena arena;
};

/* Fails as the client does. Steps before the failure are done. */
int leases_exchange(struct redis_client *client, struct lease_round *round, struct error *error);

#endif
