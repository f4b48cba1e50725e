/* Finds runs of hex, base32 or base64 in a stream, and decodes them at every alignment. */
#ifndef STRAYFLOW_TAINT_SYMBOLS_H
#define STRAYFLOW_TAINT_SYMBOLS_H

#include "enrich/alphabet.h"

/* Base32 is sought in one case at a time, or most of every base64 text would be base32 too. */
enum symbol_set {
	SYMBOLS_HEX,
	SYMBOLS_BASE32_UPPER,
	SYMBOLS_BASE32_LOWER,
	SYMBOLS_BASE64,
	SYMBOL_SETS
};

#define SYMBOLS_MAX_WAITING 24 /* a window in hex */

/* The value of each byte in each set, or SYMBOL_FOREIGN or SYMBOL_SPACER. */
struct symbol_tables {
	int8_t values[SYMBOL_SETS][256];
	/* A bit for each two bytes that begin a compressed stream, in either order. */
	uint8_t header_pairs[256 * 256 / 8];
};

/* Start with all zeroes. */
struct symbol_run {
	uint64_t count;   /* of its symbols so far */
	uint64_t starts;  /* a bit for each early symbol that follows a slash or a dot */
	uint32_t repeats; /* of `last`, in whole pieces */
	uint8_t last;
	uint8_t waiting[SYMBOLS_MAX_WAITING]; /* until the run is long enough to hold a window */
};

/* One way to read a run: from one of its first symbols on, as written or as reversed text. */
struct symbol_lane {
	uint32_t held;
	uint8_t bits, skip;
	bool reversed; /* so the bytes come out in reverse, too */
};

void symbol_tables_fill(struct symbol_tables *t);
const char *symbols_name(enum symbol_set set);
size_t symbols_lane_count(enum symbol_set set);
struct symbol_lane symbols_lane(enum symbol_set set, size_t number);

/*
 * Takes text off *text, up to the end of the next run that is long enough, and returns that run's
 * values, which it writes to `out`: at most SYMBOLS_MAX_WAITING more than the text has bytes.
 * r->count includes them. If *ended, the caller zeroes the run before it goes on.
 */
struct bytes symbols_next(struct symbol_run *r, const struct symbol_tables *t, enum symbol_set set,
                          struct bytes *text, uint8_t *out, bool *ended);
struct bytes symbols_decode(struct symbol_lane *lane, enum symbol_set set, struct bytes values,
                            uint8_t *out);
/* A run's `starts` as offsets into what the lane of that number decodes. */
uint64_t symbols_starts_in_lane(uint64_t starts, enum symbol_set set, size_t number);

#endif
