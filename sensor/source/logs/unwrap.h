/* Reads the messages inside a log's envelopes, each in its own format. */
#ifndef STRAYFLOW_SOURCE_LOGS_UNWRAP_H
#define STRAYFLOW_SOURCE_LOGS_UNWRAP_H

#include "source/logs/envelope.h"

#define UNWRAP_MAX_DEPTH 3   /* envelopes within envelopes; what lies deeper is a plain message */
#define UNWRAP_MAX_FORMATS 8 /* that keep state, in one file; further ones are plain messages */

/* The parts of a line that a container runtime has split. */
struct split_line {
	struct buffer text; /* it starts with the first part's time */
	size_t time_len;
	const struct log_format *kind; /* NULL while no line is open */
	uint64_t first_line;
	bool overlong;
};

struct inner_format {
	const struct log_format *format;
	void *state;
	struct buffer writer; /* who wrote its last header, and so writes the rows under it */
};

/* Set `forced`, and leave the rest zero. */
struct unwrapper {
	const struct log_format *forced; /* the messages' format, if the user named one */
	struct split_line splits[2];     /* of stdout and stderr */
	struct inner_format inner[UNWRAP_MAX_FORMATS];
	size_t inner_count;
	const struct json_node *batch, *member, *batch_end; /* the events that are still to come */
	uint64_t batch_line;
	struct json_parser json[UNWRAP_MAX_DEPTH];
	struct buffer audit_line, decoded[UNWRAP_MAX_DEPTH];
};

/*
 * Each fills a record that has been begun, and is false if there is no envelope. The record may be
 * one to skip. It borrows from the unwrapper until the next call.
 */
bool unwrap_line(struct unwrapper *u, struct record *r, const struct log_format *kind,
                 struct bytes line);
/* The object must last until unwrap_take() is false. */
bool unwrap_object(struct unwrapper *u, struct record *r, const struct json_node *object);
/*
 * Fills the record with one that earlier lines have left, or with `ending` any that is unfinished.
 * Call it until it is false, before each of the two above.
 */
bool unwrap_take(struct unwrapper *u, struct record *r, const char *path, bool ending);

/* Whether it holds nothing that a later line's reading depends on. */
static inline bool unwrap_is_idle(const struct unwrapper *u)
{
	return !u->inner_count && !u->member && !u->splits[0].kind && !u->splits[1].kind;
}

void unwrap_free(struct unwrapper *u);

#endif
