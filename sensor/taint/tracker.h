/* The state that adding bytes (deposit.h) and searching for them (scan.h) share. */
#ifndef STRAYFLOW_TAINT_TRACKER_H
#define STRAYFLOW_TAINT_TRACKER_H

#include "taint/accounts.h"
#include "taint/unwrap.h"

/* The tracker knows bytes and origins, and no protocol. Not thread-safe. */
struct taint {
	struct accounts accounts;
	struct window_key key;
	struct prints boilerplate;
	uint32_t *common; /* marks of harmless windows; a later one takes an earlier one's place */
	struct decoding decoding;
	struct symbol_tables tables;
	int64_t repaid_at;
};

#define TAINT_COMMON_BITS 20

int taint_open(struct taint **out, struct counters *counters);
void taint_close(struct taint *t); /* accepts NULL */
/* Time refills the reserve that highly compressed data draws on. */
void taint_advance(struct taint *t, int64_t now);

/* What an agent has received so far. */
struct holding {
	bool any;                    /* so its sends are worth a search */
	enum sensitivity held, lost; /* the strictest of each */
	bool lost_secrets;
	const struct taint_origin *exposure; /* borrowed; see taint_expose() */
	uint64_t version;                    /* changes when the rest may have */
};

struct holding taint_holding(struct taint *t, struct bytes agent);
/* The agent has had an answer from an unexpected source, or raw credentials, even if unread. */
void taint_expose(struct taint *t, struct bytes agent, struct taint_origin *from);
/* The agent has received data of this sort that could not be tracked. */
void taint_note_loss(struct taint *t, struct bytes agent, enum sensitivity sensitivity);

#endif
