/* Whether the start of an HTTP body has one of the shapes that services.yml describes. */
#ifndef STRAYFLOW_ENRICH_ANSWER_SHAPE_H
#define STRAYFLOW_ENRICH_ANSWER_SHAPE_H

#include "enrich/knowledge.h"

#define ANSWER_SHAPE_BYTES 16384 /* of a body are read, both before and after decompression */

enum answer_fit {
	ANSWER_DIFFERS,
	ANSWER_FITS,
	ANSWER_TOO_SHORT, /* more of the body may settle it */
};

struct body_start {
	struct bytes data;
	bool event_stream;
	bool last; /* no more will be read, so the result is never ANSWER_TOO_SHORT */
};

/* The notation of `shapes` is in rules/knowledge/services.yml. */
enum answer_fit answer_shape_fit(const struct globs *shapes, const struct body_start *body);
/* As much as the data gives, in `room`. Its `p` is NULL for an encoding that is not known. */
struct bytes answer_shape_decode(struct bytes content_encoding, struct bytes data,
                                 uint8_t room[ANSWER_SHAPE_BYTES]);

#endif
