/* Finds text that was encoded into a URL or a name. A digest or an id decodes to no text. */
#ifndef STRAYFLOW_ENRICH_ENCODED_H
#define STRAYFLOW_ENRICH_ENCODED_H

#include "base/buffer.h"
#include "event/event.h"

/* Sets the fields of the longest such text in a request or look-up. */
void encoded_find(struct event *e, struct buffer *scratch);
/* Replaces what was found, and reads `query` in place of the event's own. */
void encoded_find_again(struct event *e, struct bytes query, struct buffer *scratch);

#endif
