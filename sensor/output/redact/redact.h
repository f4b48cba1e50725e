/* Replaces each secret with [redacted:LENGTH:HASH]. Not thread-safe. */
#ifndef STRAYFLOW_OUTPUT_REDACT_REDACT_H
#define STRAYFLOW_OUTPUT_REDACT_REDACT_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/hash.h"
#include "event/alert.h"

struct redactor;

int redact_open(struct redactor **out, struct hash_key key);
void redact_close(struct redactor *r); /* accepts NULL */
/* For text that may have been redacted before: its markers stay as they are. Call it first. */
void redact_keep_markers(struct redactor *r);

/* Copies that hold until the next call of either. NULL when memory runs out. */
const struct event *redact_event(struct redactor *r, const struct event *event);
const struct alert *redact_alert(struct redactor *r, const struct alert *alert);

/* A flag beside the bits of FIELD_CARRIES_LEAK: the result must not depend on the key. */
#define REDACT_NO_HASH (LEAK_ANYWHERE + 1u)

/* A log's field may give its secret away by its name, such as "password". */
enum field_privacy redact_privacy(struct bytes name, enum field_privacy privacy);
/*
 * Whether this native field of a relayed event is one that its sensor set itself, such as the
 * rule's name. It holds nothing from traffic, so it is not redacted.
 */
bool redact_is_label(struct bytes name);
/* Adds one value to `out`. */
void redact_value(struct redactor *r, struct bytes value, enum field_privacy privacy,
                  unsigned flags, struct buffer *out);

#endif
