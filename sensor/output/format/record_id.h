/*
 * event.id: the same for a record in every run, and different for different records. No secret
 * goes into it, so it cannot confirm a guess.
 */
#ifndef STRAYFLOW_OUTPUT_FORMAT_RECORD_ID_H
#define STRAYFLOW_OUTPUT_FORMAT_RECORD_ID_H

#include "output/format/encoder.h"
#include "output/redact/redact.h"

/* Records that differ only in secrets are numbered, as long as they are this close together. */
#define RECORD_ID_MEMORY 8192

struct record_ids;

/* Borrows the redactor. */
int record_ids_open(struct record_ids **out, struct redactor *redactor);
void record_ids_close(struct record_ids *ids); /* accepts NULL */
/* From a record before redaction. Borrowed until the next call; empty on failure. */
struct bytes record_id(struct record_ids *ids, const struct output_record *record);

#endif
