/* What has been learned so far, in sorted order. Start with all zeroes. */
#ifndef STRAYFLOW_CMD_LEARN_LEARN_STORE_H
#define STRAYFLOW_CMD_LEARN_LEARN_STORE_H

#include "base/buffer.h"
#include "detect/rulebase.h"
#include "event/event.h"

#define LEARN_MAX_ENTRIES 1000 /* services, and filters; a rule takes 1,024 */
#define LEARN_MAX_REQUESTS 64  /* of one entry */
#define LEARN_MAX_MEMBERS 4096 /* members of any other set */

struct learn_item {
	struct bytes key;
	struct learn_entry *entry;     /* in a set of entries */
	const struct sigma_rule *rule; /* in a set of rules */
};

/* Sorted by key. */
struct learn_set {
	struct learn_item *items;
	size_t count;
};

#define LEARN_EACH(item, set)                                                                      \
	for (const struct learn_item *(item) = (set).items;                                        \
	     (item) && (item) < (set).items + (set).count; (item)++)

/* Input made with --events has the same traffic as events and as alerts, so each has its count. */
enum learn_input {
	LEARN_FROM_EVENT,
	LEARN_FROM_ALERT,
	LEARN_INPUTS
};

struct learn_count {
	uint64_t count;
	int64_t time; /* of the last event, which may come once for each of its alerts */
	uint64_t record;
};

/* One agent and destination: a service, or a filter for each of its rules. */
struct learn_entry {
	struct bytes who, where;   /* for people */
	struct bytes yaml;         /* the lines that name both */
	struct bytes kind;         /* of a service; empty if it has none in particular */
	struct learn_set requests; /* each a YAML value */
	struct learn_set rules;    /* by id or name */
	struct learn_set places;   /* the destination under each of its names */
	struct learn_count counts[LEARN_INPUTS];
	int64_t first, last;
	bool suspect;            /* such traffic can be a step of a chain or scan */
	bool seeks_metadata;     /* a look-up or connection, which shows no kind of client */
	bool disguised;          /* reached by a redirect, an odd spelling or a public name */
	bool confirmed, refuted; /* what answers have shown of its kind */
	bool receives;           /* it is outside, and was sent data from inside */
	bool overflowed;         /* there were more requests than are listed */
	bool refused;
};

struct learn_store {
	struct learn_set services, destinations, filters;
	struct arena arena;
	bool failed; /* memory ran out */
};

const struct learn_item *learn_set_find(const struct learn_set *set, struct bytes key);
/* The key's item, which holds until the next addition. NULL if it is new and the set is full. */
struct learn_item *learn_set_add(struct learn_store *store, struct learn_set *set, struct bytes key,
                                 size_t max);
/* Counts the event once, however often it is shown in a row. */
void learn_entry_count(struct learn_entry *entry, const struct event *e, enum learn_input input,
                       uint64_t count);
#endif
