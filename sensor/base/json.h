/*
 * Parses one JSON value into a flat array of nodes, in the order of the text. A string with no
 * escape is not copied. Bytes that are not UTF-8 pass through; a lone surrogate becomes U+FFFD.
 * What json_string() wrote for a byte that is not UTF-8 becomes that byte again.
 * Python writes NaN, Infinity and -Infinity, which JSON lacks: the first is null, the others text.
 */
#ifndef STRAYFLOW_BASE_JSON_H
#define STRAYFLOW_BASE_JSON_H

#include "base/arena.h"
#include "base/buffer.h"

#define JSON_MAX_DEPTH 64

enum json_kind {
	JSON_NULL,
	JSON_BOOL,
	JSON_NUMBER,
	JSON_STRING,
	JSON_ARRAY,
	JSON_OBJECT
};

struct json_node {
	struct bytes key;  /* in an object */
	struct bytes text; /* a string's content; any other scalar as it is spelt */
	enum json_kind type;
	uint32_t size; /* this node and all below it, which follow it */
};

/* Start with all zeroes. It keeps its memory from one value to the next. */
struct json_parser {
	struct buffer nodes;
	struct arena strings;
	size_t length;       /* of the text that was read; after a failure, up to the fault */
	size_t newlines;     /* in that text */
	const char *problem; /* after a failure */
};

/*
 * Reads the value at the start of the text, and ignores what follows it. The nodes are borrowed
 * from the parser and the text. -ENODATA if the text ends first, or -EBADMSG, or -ENOMEM.
 */
int json_parse(struct json_parser *p, struct bytes text, const struct json_node **root);
void json_parser_free(struct json_parser *p);

/* Accepts NULL, and a scalar, which has no children. */
#define JSON_EACH(child, parent)                                                                   \
	for (const struct json_node *(child) = (parent) ? (parent) + 1 : NULL;                     \
	     (child) && (child) < (parent) + (parent)->size; (child) += (child)->size)

/* An object's first member of this name, or NULL. Accepts NULL. */
const struct json_node *json_member(const struct json_node *object, struct bytes key);

#endif
