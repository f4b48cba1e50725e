/* Ids that look like encoded data, but are no secrets, and lead a responder to the next record. */
#ifndef STRAYFLOW_OUTPUT_REDACT_REDACT_IDS_H
#define STRAYFLOW_OUTPUT_REDACT_REDACT_IDS_H

#include "event/event.h"

/* Whether a field of this event, which is not redacted, is wholly an id that its log assigned. */
bool redact_ids_keep(const struct event *e, struct bytes name, struct bytes value);

#endif
