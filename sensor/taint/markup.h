/* Follows the make-up of an answer byte by byte: which bytes are only markup, and which a link. */
#ifndef STRAYFLOW_TAINT_MARKUP_H
#define STRAYFLOW_TAINT_MARKUP_H

#include "taint/ngram.h"

/* Start with all zeroes. */
struct markup {
	bool started, is_markup;
	enum {
		OUTSIDE_TAG,
		IN_TAG_NAME,
		IN_PLAIN_TAG,
		IN_TELLING_TAG
	} tag;
	uint32_t content;   /* a bit for each of the last bytes that says something of its own */
	size_t link_length; /* of the http:// or https:// URL so far */
};

/* `g` already holds the byte. */
void markup_take(struct markup *o, const struct ngram *g);

/* Whether the last NGRAM_BYTES are more than the frame that all pages have. */
static inline bool markup_has_content(const struct markup *o)
{
	return !o->is_markup || __builtin_popcount(o->content & ((1u << NGRAM_BYTES) - 1)) >= 8;
}

#endif
