/* What each agent has received from sources that it should not have asked, as fingerprints. */
#ifndef STRAYFLOW_TAINT_FINGERPRINT_STORE_H
#define STRAYFLOW_TAINT_FINGERPRINT_STORE_H

#include "base/counters.h"
#include "enrich/knowledge.h"
#include "taint/fingerprint.h"
#include "taint/leak_scan.h"
#include "taint/markup.h"

/* At either cap, the agent that was active longest ago is forgotten. */
#define FINGERPRINT_STORE_MAX_AGENTS 1024
#define FINGERPRINT_STORE_MAX_BYTES ((size_t)64 << 20)

struct fingerprint_store;

/* One answer on its way in. Set `source`, and leave the rest zero. */
struct deposit {
	struct print_source source;
	struct ngram gram;
	struct markup outline;
	uint64_t generation; /* in which `number` names the source */
	unsigned number;
};

/* One stream on its way out. Set the first two, and leave the rest zero. */
struct search {
	struct place to;  /* what goes back to its own source has not left */
	bool may_be_link; /* following a link sends it, and that is no leak */
	struct leak_scan scan;
	uint8_t source[FINGERPRINT_MAX_URL]; /* of the first match */
	size_t source_len;
	bool seen; /* something matched, if only on its way back to its source */
};

int fingerprint_store_open(struct fingerprint_store **out, struct counters *counters);
void fingerprint_store_close(struct fingerprint_store *v);
/* Takes the boilerplate of these tables, in place of the last. */
void fingerprint_store_set_knowledge(struct fingerprint_store *v, const struct knowledge *k);

/* Whether anything is kept for the agent, so that a search is worth its time. */
bool fingerprint_store_holds(struct fingerprint_store *v, struct bytes agent);
void fingerprint_store_deposit(struct fingerprint_store *v, struct bytes agent, struct deposit *d,
                               struct bytes data);
/* The answer has ended. */
void fingerprint_store_end_deposit(struct fingerprint_store *v, struct bytes agent,
                                   struct deposit *d);
/* Notes text that is no secret, since it came from outside or the agent wrote it itself. */
void fingerprint_store_note_common(struct fingerprint_store *v, struct ngram *gram,
                                   struct bytes data);
void fingerprint_store_search(struct fingerprint_store *v, struct bytes agent, struct search *s,
                              struct bytes data);

#endif
/* Searches a whole text of a request to `to` (or NULL). Only if it returns true is *s set. */
bool fingerprint_store_search_text(struct fingerprint_store *v, struct bytes agent,
                                   const struct place *to, struct bytes text, struct search *s);
