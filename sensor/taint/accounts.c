#include "taint/accounts.h"

#include <errno.h>

#include "base/oom.h"

#define MAX_EXTENTS 32768
#define EARLY_WINDOWS 32768
#define CLOSED_MARKS ((size_t)1 << 18)
#define LOW_WATER (ACCOUNTS_MAX_BYTES / 8 * 7)
#define CLOSING_CANDIDATES 64

enum {
	FORGOTTEN,
	THINNED,
	BYTES_HELD
};

static const struct counter_def counter_defs[] = {
	[FORGOTTEN] = { "leak_fingerprints_evicted", COUNTER_LOSS,
	                "fingerprints of secrets and unexpected answers forgotten at a memory "
	                "cap" },
	[THINNED] = { "leak_fingerprints_thinned", COUNTER_TOTAL,
	              "fingerprints of expected services' answers forgotten at a memory cap" },
	[BYTES_HELD] = { "leak_fingerprint_bytes", COUNTER_GAUGE, "bytes of fingerprints held" },
};

/* In the order in which windows are given up. Within a rank, the oldest go first. */
enum rank {
	RANK_PUBLIC,
	RANK_EXPECTED_FILLER,
	RANK_UNEXPECTED_FILLER,
	RANK_EXPECTED_ANCHOR,
	RANK_UNEXPECTED_ANCHOR,
	RANK_EXPECTED_KEY,
	RANK_UNEXPECTED_KEY,
	RANK_EARLY_EXPECTED,
	RANK_SECRET,
	RANK_CREDENTIAL,
	RANK_EARLY_SECRET,
	RANK_EARLY_CREDENTIAL,
	RANK_COUNT
};

int accounts_init(struct accounts *all, struct counters *counters)
{
	all->counters = counters_register(counters, counter_defs, COUNT_OF(counter_defs));
	all->closed = calloc(CLOSED_MARKS, sizeof(*all->closed));
	return all->counters && all->closed ? table_init(&all->table, ACCOUNTS_MAX) : -ENOMEM;
}

static void release_extent(struct extent *x)
{
	origin_release(x->origin);
	origin_release(x->via);
}

static void release(struct table_node *node)
{
	struct account *a = CONTAINER_OF(node, struct account, node);

	for (size_t i = 0; i < a->extent_count; i++)
		release_extent(&a->extents[i]);
	origin_release(a->exposure);
	prints_clear(&a->prints);
	free(a->extents);
	free(a);
}

void accounts_free(struct accounts *all)
{
	table_free(&all->table, release);
	free(all->closed);
}

struct account *accounts_find(struct accounts *all, struct bytes agent)
{
	if (!all->table.count)
		return NULL;
	uint64_t hash = table_hash(&all->table, agent);
	for (struct table_node *n = table_find(&all->table, hash); n; n = table_find_next(n)) {
		struct account *a = CONTAINER_OF(n, struct account, node);

		if (bytes_equal(bytes_make(a->agent, a->agent_len), agent)) {
			table_touch(&all->table, n);
			return a;
		}
	}
	return NULL;
}

static uint32_t mark_of(uint64_t hash)
{
	return (uint32_t)(hash >> 32) | 1;
}

bool accounts_was_closed(const struct accounts *all, struct bytes agent)
{
	if (!all->table.count)
		return false;
	uint64_t hash = table_hash(&all->table, agent);
	return all->closed[hash % CLOSED_MARKS] == mark_of(hash);
}

static void close_account(struct accounts *all, struct account *a)
{
	bool secrets = a->held >= DATA_UNEXPECTED || a->lost_secrets;

	if (secrets)
		all->closed[a->node.hash % CLOSED_MARKS] = mark_of(a->node.hash);
	counter_add(&all->counters[secrets ? FORGOTTEN : THINNED], a->prints.count);
	all->bytes -= a->bytes;
	table_remove(&all->table, &a->node);
	release(&a->node);
}

/* Of the agents that have been quiet longest, the one with the least to lose. */
static void close_one(struct accounts *all)
{
	struct table_node *n = all->table.oldest;
	struct account *least = CONTAINER_OF(n, struct account, node);

	for (size_t i = 0; n && i < CLOSING_CANDIDATES; i++, n = n->newer) {
		struct account *a = CONTAINER_OF(n, struct account, node);

		least = a->held < least->held ? a : least;
	}
	close_account(all, least);
}

static void recount(struct accounts *all, struct account *a)
{
	all->bytes -= a->bytes;
	a->bytes = sizeof(*a) + a->agent_len + prints_bytes(&a->prints) + a->origin_bytes +
	           a->extent_room * sizeof(*a->extents);
	all->bytes += a->bytes;
	a->version = ++all->serials;
}

struct account *accounts_open(struct accounts *all, struct bytes agent)
{
	struct account *a = accounts_find(all, agent);

	if (a || !(a = oom_check(calloc(1, sizeof(*a) + agent.len))))
		return a;
	if (accounts_was_closed(all, agent))
		account_note_loss(a, DATA_CREDENTIAL, TEXTURE_SECRET);
	if (table_full(&all->table))
		close_one(all);
	a->agent_len = agent.len;
	if (agent.len)
		memcpy(a->agent, agent.p, agent.len);
	table_insert(&all->table, &a->node, table_hash(&all->table, agent));
	recount(all, a);
	return a;
}

static size_t size_of_origins(const struct extent *x)
{
	return x->origin->size + (x->via ? x->via->size : 0);
}

bool account_add_extent(struct accounts *all, struct account *a, struct taint_origin *origin,
                        struct taint_origin *via)
{
	if (a->extent_count > UINT16_MAX)
		return false;
	if (a->extent_count == a->extent_room) {
		size_t room = a->extent_room * 2 + 2;
		struct extent *more = oom_check(reallocarray(a->extents, room, sizeof(*more)));

		if (!more)
			return false;
		a->extents = more;
		a->extent_room = room;
	}
	struct extent *x = &a->extents[a->extent_count++];
	*x = (struct extent){ origin_hold(origin), origin_hold(via), .serial = ++all->serials };
	a->origin_bytes += size_of_origins(x);
	return true;
}

unsigned account_seniority(struct account *a, enum sensitivity sensitivity, enum texture texture)
{
	uint32_t *count =
		&a->early[sensitivity][(texture > TEXTURE_PROSE) + (texture > TEXTURE_KEY)];

	if (*count == EARLY_WINDOWS)
		return 0;
	++*count;
	return SLOT_EARLY;
}

static bool is_secret(enum sensitivity sensitivity, enum texture texture)
{
	return sensitivity >= DATA_UNEXPECTED || (sensitivity && texture > TEXTURE_KEY);
}

void account_note_loss(struct account *a, enum sensitivity sensitivity, enum texture texture)
{
	a->lost = sensitivity > a->lost ? sensitivity : a->lost;
	a->lost_secrets |= is_secret(sensitivity, texture);
}

static enum rank rank_of(const struct account *a, const struct print_slot *slot)
{
	enum sensitivity sensitivity = origin_sensitivity(a->extents[slot->extent].origin);
	enum texture texture = slot->word & SLOT_TEXTURE;
	bool early = slot->word & SLOT_EARLY, unexpected = sensitivity == DATA_UNEXPECTED;

	if (sensitivity == DATA_PUBLIC)
		return RANK_PUBLIC;
	if (sensitivity == DATA_CREDENTIAL)
		return early ? RANK_EARLY_CREDENTIAL : RANK_CREDENTIAL;
	if (texture > TEXTURE_KEY)
		return early ? RANK_EARLY_SECRET : RANK_SECRET;
	if (early)
		return unexpected ? RANK_EARLY_SECRET : RANK_EARLY_EXPECTED;
	if (texture == TEXTURE_KEY || (texture == TEXTURE_ID && unexpected))
		return unexpected ? RANK_UNEXPECTED_KEY : RANK_EXPECTED_KEY;
	if (slot->offset % ANCHOR_STEP == 0)
		return unexpected ? RANK_UNEXPECTED_ANCHOR : RANK_EXPECTED_ANCHOR;
	return unexpected ? RANK_UNEXPECTED_FILLER : RANK_EXPECTED_FILLER;
}

#define EACH_SLOT(slot, a)                                                                         \
	for (struct print_slot * (slot) = (a)->prints.slots;                                       \
	     (slot) && (slot) < (a)->prints.slots + (a)->prints.size; (slot)++)                    \
		if ((slot)->word)

/* All lower ranks go, and of this rank the windows of the extents before `extent`. */
struct cut {
	enum rank rank;
	size_t extent;
};

/* `counts` has a zero for each extent. */
static struct cut choose_cut(const struct account *a, size_t excess, enum rank highest,
                             uint32_t *counts)
{
	size_t of_rank[RANK_COUNT] = { 0 };
	struct cut cut = { 0 };

	EACH_SLOT(slot, a)
	of_rank[rank_of(a, slot)]++;
	for (; cut.rank < highest && of_rank[cut.rank] < excess; cut.rank++)
		excess -= of_rank[cut.rank];
	EACH_SLOT(slot, a)
	counts[slot->extent] += rank_of(a, slot) == cut.rank;
	for (size_t gone = 0; cut.extent < a->extent_count && gone < excess;)
		gone += counts[cut.extent++];
	return cut;
}

/* `counts` has the number of windows of each extent, and gets its new index. */
static void drop_empty_extents(struct account *a, uint32_t *counts)
{
	size_t kept = 0;

	for (size_t i = 0; i < a->extent_count; i++) {
		if (counts[i]) {
			counts[i] = (uint32_t)kept;
			a->extents[kept++] = a->extents[i];
		} else {
			a->origin_bytes -= size_of_origins(&a->extents[i]);
			release_extent(&a->extents[i]);
		}
	}
	a->extent_count = kept;
	struct extent *fewer = reallocarray(a->extents, kept + 1, sizeof(*fewer));
	if (fewer) {
		a->extents = fewer;
		a->extent_room = kept + 1;
	}
	EACH_SLOT(slot, a)
	slot->extent = (uint16_t)counts[slot->extent];
}

/* Gives up about half of the windows, but none above the `highest` rank. False if none went. */
static bool thin(struct accounts *all, struct account *a, enum rank highest)
{
	const size_t before = a->prints.count;
	uint32_t *counts = before ? oom_check(calloc(a->extent_count, sizeof(*counts))) : NULL;
	size_t secrets = 0;

	if (!counts)
		return false;
	struct cut cut = choose_cut(a, (before + 1) / 2, highest, counts);
	memset(counts, 0, a->extent_count * sizeof(*counts));
	EACH_SLOT(slot, a)
	{
		enum sensitivity sensitivity = origin_sensitivity(a->extents[slot->extent].origin);
		enum rank rank = rank_of(a, slot);

		if (rank > cut.rank || (rank == cut.rank && slot->extent >= cut.extent)) {
			counts[slot->extent]++;
			continue;
		}
		account_note_loss(a, sensitivity, slot->word & SLOT_TEXTURE);
		secrets += is_secret(sensitivity, slot->word & SLOT_TEXTURE);
		slot->word = 0;
		a->prints.count--;
	}
	size_t gone = before - a->prints.count;
	if (gone)
		drop_empty_extents(a, counts);
	free(counts);
	if (gone && !prints_repack(&a->prints)) {
		account_note_loss(a, a->held, TEXTURE_SECRET);
		prints_clear(&a->prints);
	}
	counter_add(&all->counters[FORGOTTEN], secrets);
	counter_add(&all->counters[THINNED], gone - secrets);
	recount(all, a);
	return gone;
}

/* Agents that hold more than an equal share pay first, and bulk goes before anyone's secrets. */
static void make_room(struct accounts *all)
{
	static const struct {
		enum rank highest;
		bool spares_the_modest;
	} rounds[] = {
		{ RANK_EARLY_EXPECTED, true },   { RANK_EXPECTED_ANCHOR, false },
		{ RANK_EARLY_SECRET, true },     { RANK_EARLY_EXPECTED, false },
		{ RANK_EARLY_CREDENTIAL, true },
	};

	for (size_t i = 0; i < COUNT_OF(rounds); i++) {
		size_t share = rounds[i].spares_the_modest ? LOW_WATER / all->table.count : 0;

		for (struct table_node *n = all->table.oldest; n; n = n->newer) {
			struct account *a = CONTAINER_OF(n, struct account, node);

			while (all->bytes > LOW_WATER && a->bytes > share &&
			       thin(all, a, rounds[i].highest))
				;
		}
	}
	while (all->bytes > LOW_WATER)
		close_one(all);
}

void accounts_settle(struct accounts *all, struct account *a)
{
	recount(all, a);
	if (a->prints.count > ACCOUNT_MAX_WINDOWS)
		thin(all, a, RANK_EARLY_CREDENTIAL);
	if (a->extent_count > MAX_EXTENTS)
		while (a->extent_count > MAX_EXTENTS / 2 && thin(all, a, RANK_EARLY_CREDENTIAL))
			;
	if (all->bytes > ACCOUNTS_MAX_BYTES)
		make_room(all);
	counter_set(&all->counters[BYTES_HELD], all->bytes);
}
