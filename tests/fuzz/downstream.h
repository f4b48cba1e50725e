/*
 * What follows a parser in the product: enrichment, the shipped rules, redaction and every
 * encoder. It checks that what comes out is well-formed. The rules are read from ./rules.
 */
#ifndef STRAYFLOW_TESTS_FUZZ_DOWNSTREAM_H
#define STRAYFLOW_TESTS_FUZZ_DOWNSTREAM_H

#include "base/counters.h"
#include "fuzz.h"
#include "output/format/encoder.h"

/* Both hold for the life of the process. */
struct counters *downstream_counters(void);
struct event_sink downstream_sink(void);

/* Events count if their network.protocol is this one. With NULL, all count. */
void downstream_begin(const char *protocol);
/* Close the source first. Returns the number of events that count. */
size_t downstream_end(void);

/* Only the last stage, at any time. */
void downstream_encode(const struct output_record *record);

#endif
