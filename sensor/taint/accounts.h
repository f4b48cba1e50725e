/* What each agent holds, as prints with their origins, and what goes first when memory is short. */
#ifndef STRAYFLOW_TAINT_ACCOUNTS_H
#define STRAYFLOW_TAINT_ACCOUNTS_H

#include "base/counters.h"
#include "base/table.h"
#include "taint/origin.h"
#include "taint/prints.h"
#include "taint/spans.h"

#define ACCOUNTS_MAX 16384
#define ACCOUNTS_MAX_BYTES ((size_t)64 << 20)
#define ACCOUNT_MAX_WINDOWS ((size_t)640 << 10)
#define ANCHOR_STEP 8 /* thinned text keeps the windows at multiples of this offset */
#define TRAILS 4

/* The flags of a slot. */
enum {
	SLOT_TEXTURE = 7,
	SLOT_IN_LINK = 8,
	SLOT_DESCENDS = 16,
	SLOT_EARLY = 32, /* among the agent's first of its sort, which no later flood displaces */
};

/* Windows that were sent, and that lie next to one another in their source. */
struct trail {
	uint32_t bytes : 31, reversed : 1;
	uint16_t extent, offset; /* of the latest */
};

/* Up to 64 KiB of one answer, which slots refer to by its index. */
struct extent {
	struct taint_origin *origin;
	struct taint_origin *via;    /* the local server that passed it on, or NULL */
	uint64_t serial;             /* tells a deposit whether an index is still its own */
	struct trail trails[TRAILS]; /* of what went where it may not, the latest first */
};

struct account {
	struct table_node node;
	struct prints prints;
	struct extent *extents; /* the oldest first */
	size_t extent_count, extent_room, origin_bytes, bytes;
	uint64_t version; /* unique among accounts, and new with each change */
	uint64_t sources; /* answers and secrets, without those known to be a model's own */
	uint32_t early[DATA_CREDENTIAL + 1][3]; /* counts of SLOT_EARLY, for prose, keys, secrets */
	enum sensitivity held, lost;            /* the strictest of each */
	bool lost_secrets;             /* more was lost than the bulk of expected services */
	struct taint_origin *exposure; /* the first unexpected answer or raw credential, or NULL */
	size_t agent_len;
	uint8_t agent[];
};

struct accounts {
	struct table table;
	struct counter *counters;
	size_t bytes;
	uint64_t serials;
	uint32_t *closed; /* marks of agents whose accounts went whole, with secrets in them */
};

int accounts_init(struct accounts *all, struct counters *counters);
void accounts_free(struct accounts *all);

/* NULL if the agent has none. It holds until the next accounts_open() or accounts_settle(). */
struct account *accounts_find(struct accounts *all, struct bytes agent);
/* NULL when memory runs out. */
struct account *accounts_open(struct accounts *all, struct bytes agent);
/* Whether an account with secrets was closed at a cap, and the agent has none now. */
bool accounts_was_closed(const struct accounts *all, struct bytes agent);
/* After a few thousand windows were added to `a`: keeps it, and all together, inside their caps. */
void accounts_settle(struct accounts *all, struct account *a);

/* It is the last of a->extents. False when memory runs out. */
bool account_add_extent(struct accounts *all, struct account *a, struct taint_origin *origin,
                        struct taint_origin *via);
/* SLOT_EARLY while the agent has few windows of this sort, otherwise 0. */
unsigned account_seniority(struct account *a, enum sensitivity sensitivity, enum texture texture);
void account_note_loss(struct account *a, enum sensitivity sensitivity, enum texture texture);

#endif
