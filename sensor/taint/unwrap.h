/*
 * Reads a stream in every way that it may be wrapped: escapes, hex, base32, base64 and compression,
 * inside one another, starting at any offset. All that a piece reveals is shown before
 * unwrap_feed() returns.
 */
#ifndef STRAYFLOW_TAINT_UNWRAP_H
#define STRAYFLOW_TAINT_UNWRAP_H

#include "taint/decompress.h"
#include "taint/symbols.h"

/* One layer that was taken off. */
struct wrapping {
	const char *name;             /* NULL for the stream itself */
	const struct wrapping *outer; /* the layer that it was found in */
	bool hides;                   /* it, or an outer one, is no part of the protocol */
};

/* Some of one reading of the stream. It overlaps the last by one byte less than a window. */
struct reading {
	struct bytes text; /* with its spaces levelled: see window.h */
	const struct wrapping *wrapping;
	bool escaped;
};

typedef void unwrap_show_fn(void *context, const struct reading *reading);

struct unwrapper;

/* `codings` is the stream's Content-Encoding, if it has one. NULL if there is no room. */
struct unwrapper *unwrap_open(struct decoding *all, const struct symbol_tables *tables,
                              struct bytes codings);
/* Returns why some of the stream so far could not be read, or NULL. `last` ends the stream. */
const char *unwrap_feed(struct unwrapper *u, struct bytes data, bool last, unwrap_show_fn *show,
                        void *context);
void unwrap_close(struct unwrapper *u); /* accepts NULL */

#endif
