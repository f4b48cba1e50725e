/*
 * Data that is encoded first and then cut up shows in no single request. So the values that
 * successive requests put in one slot, such as a parameter, are also searched as one stream.
 */
#ifndef STRAYFLOW_TAINT_PIECES_H
#define STRAYFLOW_TAINT_PIECES_H

#include "taint/send.h"

#define PIECES_MAX_TEXT 1024

int pieces_init(struct table *slots);
void pieces_free(struct table *slots);

/* `text` is the part of the send that s->at names: a name, a URL, a header, or a short body. */
void pieces_search(struct table *slots, struct send *s, struct bytes agent, struct bytes text);

#endif
