/*
 * One shard that a worker holds, with correlations and a clock of its own. A new owner rebuilds the
 * correlations' state by reading the entries before the checkpoint again, without alerting; this is
 * called recalling. A correlation that fires empties its group, so each firing is stored in Redis
 * as a note, along with the acknowledgement, and recalling skips the entries that a firing has used
 * up.
 */
#ifndef STRAYFLOW_FLEET_FLEET_SHARD_H
#define STRAYFLOW_FLEET_FLEET_SHARD_H

#include "base/counters.h"
#include "detect/rulebase.h"
#include "fleet/fleet_entry.h"
#include "fleet/leases.h"

/* An event counts as at most this much older than its entry, and never as newer. */
#define FLEET_MAX_DELAY (60 * SECOND)

enum fleet_counter {
	FLEET_ENTRIES,
	FLEET_RECALLED,
	FLEET_DUPLICATES,
	FLEET_RETIMED,
	FLEET_UNREADABLE,
	FLEET_GAPS,
	FLEET_MATCHING_LOSSES,
	FLEET_LEASES_LOST,
	FLEET_CONNECTED,
	FLEET_WORKERS,
	FLEET_SHARDS,
	FLEET_LAG,
	FLEET_STATE_BYTES,
	FLEET_COUNTER_COUNT
};

/* What a worker's shards share. */
struct fleet_shared {
	const struct redis_url *url;
	const struct rulebase *rules;
	int64_t window;
	struct alert_sink alerts;
	struct counter *counters;
	struct fleet_entry entry;
	bool unreadable_reported;
};

struct fleet_shard;

/* After a LEASE_TAKE that succeeded. */
int fleet_shard_open(struct fleet_shard **out, struct fleet_shared *shared, struct bytes stream,
                     const struct lease_step *taken);
/* Open windows are not judged: they are the next owner's. Accepts NULL. */
void fleet_shard_close(struct fleet_shard *s);

/*
 * Remembers how far the shard has read. Call fleet_shard_mark_safe() once the alerts up to there
 * are delivered or spooled; only then are the entries acknowledged.
 */
void fleet_shard_mark(struct fleet_shard *s);
void fleet_shard_mark_safe(struct fleet_shard *s);
/* Whether the alerts of all entries that it has read are safe. */
bool fleet_shard_is_safe(const struct fleet_shard *s);

/* The step commits what is safe, and borrows its notes from the shard. */
void fleet_shard_plan(const struct fleet_shard *s, struct lease_step *step);
/* Takes in a step that is done. True if more entries may be waiting. */
bool fleet_shard_take(struct fleet_shard *s, const struct lease_step *step);

int64_t fleet_shard_lag(const struct fleet_shard *s);
uint64_t fleet_shard_bytes(const struct fleet_shard *s);

#endif
