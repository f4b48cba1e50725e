/*
 * Text from traffic as a pattern, in Sigma's notation. It holds no secret, and no wildcard that
 * the text itself chose. Each result lives in the arena, and has a NULL `p` if there is none.
 */
#ifndef STRAYFLOW_CMD_LEARN_LEARN_PATTERN_H
#define STRAYFLOW_CMD_LEARN_LEARN_PATTERN_H

#include "output/redact/redact.h"

#define LEARN_MAX_TEXT 4096

struct learn_patterns {
	struct redactor *redactor;
	struct arena arena;
	bool unredacted; /* not redacted yet, so a redaction marker in it is forged */
	unsigned flags;  /* for the redactor */
};

/* What is withheld becomes a wildcard. None for text that is too long, or would fit too much. */
struct bytes learn_pattern(struct learn_patterns *p, struct bytes text, enum field_privacy privacy);
/* The same for a URL's path, whose ids become wildcards too. */
struct bytes learn_pattern_of_path(struct learn_patterns *p, struct bytes path);
/* In the notation of knowledge tables, which has neither `?` nor a literal `*`. */
struct bytes learn_pattern_as_glob(struct learn_patterns *p, struct bytes pattern);
/* Adds a double-quoted YAML scalar that is all printable ASCII. */
void learn_add_quoted(struct buffer *out, struct bytes text);

#endif
