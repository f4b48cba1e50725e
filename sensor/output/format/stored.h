/*
 * A document that was stored, in a feed or a file, as a record again: any encoder then writes it
 * as it would have at first, with the same id. Nothing is redacted anew. The text is untrusted.
 */
#ifndef STRAYFLOW_OUTPUT_FORMAT_STORED_H
#define STRAYFLOW_OUTPUT_FORMAT_STORED_H

#include "base/json.h"
#include "output/format/encoder.h"

/* Start with all zeroes. All of it borrows the text, and holds until the next stored_read(). */
struct stored {
	struct bytes text;
	const struct json_node *root; /* NULL unless the text is one JSON object */
	struct output_record record;  /* after stored_unpack() */

	struct json_parser parser;
	struct event event, evidence[ALERT_MAX_EVIDENCE];
	struct alert alert;
	struct alert_rule rule;
	struct alert_correlation correlation;
	bool failed; /* memory ran out */
};

void stored_read(struct stored *s, struct bytes text);
void stored_free(struct stored *s);

/* Fills `record`. False unless it is an ECS document of Strayflow's. */
bool stored_unpack(struct stored *s);

/* By a dotted path, or NULL. Accepts NULL. */
const struct json_node *stored_node(const struct json_node *object, struct bytes path);
/* A scalar's text, with a NULL `p` if there is none. */
struct bytes stored_text(const struct json_node *object, const char *path);
/* These three know ECS and OCSF. Each is empty or 0 if the document does not say. */
struct bytes stored_id(const struct stored *s);
struct bytes stored_host(const struct stored *s);
int64_t stored_time(const struct stored *s);

/* Adds the text as one line: unchanged, unless it holds control characters or is no UTF-8. */
void stored_add_line(const struct stored *s, struct buffer *out);

#endif
