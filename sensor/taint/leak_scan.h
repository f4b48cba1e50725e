/* Looks for fingerprints in a stream, in every encoding and at every offset at once. */
#ifndef STRAYFLOW_TAINT_LEAK_SCAN_H
#define STRAYFLOW_TAINT_LEAK_SCAN_H

#include "enrich/alphabet.h"
#include "taint/fingerprint.h"
#include "taint/ngram.h"

enum {
	LANE_PLAIN = ALPHABET_COUNT,
	LANE_QUOTED,  /* with backslash escapes undone, as in JSON or source text */
	LANE_ESCAPED, /* with those, %XX and a form's plus undone: what the alphabets read too */
	LANE_COUNT
};

/* What is looked for. */
struct leak_query {
	const struct ngram_key *key;
	uint32_t short_lengths; /* a bit for each length below NGRAM_BYTES that has fingerprints */
	/* Whether the fingerprint counts. It is `readable` if it was in no alphabet. */
	bool (*known)(void *context, uint64_t print, bool readable);
	void *context;
	const struct fingerprints
		*sets[2]; /* `known` is asked only about what one of these may hold */
};

/* One way of reading the stream. */
struct lane {
	struct ngram gram;
	uint64_t matched_at; /* gram.bits at the end of the last match, or 0 */
	uint64_t matched;    /* bytes */
};

struct unescaper {
	uint8_t escape[6]; /* one that has begun */
	uint8_t len;
	uint8_t since; /* counts down: so long, its lane differs from the plain one */
};

/* Start with all zeroes. */
struct leak_scan {
	struct lane lanes[LANE_COUNT];
	struct unescaper quoted, escaped;
};

void leak_scan_feed(struct leak_scan *s, const struct leak_query *q, struct bytes data);
/* The bytes that matched in the best lane, and that lane's encoding. */
uint64_t leak_scan_result(const struct leak_scan *s, const char **encoding);

#endif
