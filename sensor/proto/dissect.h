/*
 * Feeds a conversation's bytes to the right parser. It finds the protocol by what is said, on any
 * port, and looks again where one protocol gives way to another.
 */
#ifndef STRAYFLOW_PROTO_DISSECT_H
#define STRAYFLOW_PROTO_DISSECT_H

#include "proto/conversation.h"

/* One datagram, or the next bytes of a stream. */
void dissect_data(struct conversation *c, unsigned end, struct bytes data, const struct mark *mark);
/* The stream's next bytes were not seen. A length of 0 is unknown: it was joined midway. */
void dissect_gap(struct conversation *c, unsigned end, size_t length);
/* An end has `ended`, or is silent for long: reports what it has said so far. */
void dissect_flush(struct conversation *c, unsigned end, bool ended);
/* The memory that unfinished messages take. */
size_t dissect_held(const struct conversation *c);
/* Releases that memory, and reports nothing. Data may follow, so the watchers stay. */
void dissect_release(struct conversation *c);

#endif
