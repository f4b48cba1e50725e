/*
 * Takes a value apart into host, path, query and other text. Each is scanned alone, so a secret
 * gets the same hash in every field that holds it.
 */
#ifndef STRAYFLOW_OUTPUT_REDACT_SCAN_VALUE_H
#define STRAYFLOW_OUTPUT_REDACT_SCAN_VALUE_H

#include "output/redact/scan.h"

/* Marks the secrets in a value of this privacy class. `leak` has the bits of FIELD_CARRIES_LEAK. */
void scan_value(struct scan s, enum field_privacy privacy, unsigned leak);

#endif
