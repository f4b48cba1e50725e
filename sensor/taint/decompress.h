/* Undoes an HTTP body's Content-Encoding, piece by piece. */
#ifndef STRAYFLOW_TAINT_DECOMPRESS_H
#define STRAYFLOW_TAINT_DECOMPRESS_H

#include "base/bytes.h"

struct decompress;

/* Return false to stop. */
typedef bool decompress_take_fn(void *context, struct bytes plain);

/* *out is NULL for a body that is not compressed. -ENOTSUP unless it is gzip, deflate or zstd. */
int decompress_open(struct decompress **out, struct bytes content_encoding);
/* Accepts NULL, which passes the data on. False if the data is corrupt, or `take` has stopped. */
bool decompress_feed(struct decompress *u, struct bytes data, decompress_take_fn *take,
                     void *context);
void decompress_close(struct decompress *u);

#endif
