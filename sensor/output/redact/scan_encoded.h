/*
 * Text is cut into pieces of letters and digits. Pieces with only punctuation between them form a
 * chain, so that a value cut over DNS labels or path segments is judged as a whole.
 */
#ifndef STRAYFLOW_OUTPUT_REDACT_SCAN_ENCODED_H
#define STRAYFLOW_OUTPUT_REDACT_SCAN_ENCODED_H

#include "output/redact/scan.h"

/* Hex, base64 and base32, whole or in pieces, and needless %XX escapes. */
void scan_encoded(struct scan s);
/* Letters and digits, too few for any pass to withhold: a status, a size, a user. */
bool scan_is_short_word(struct bytes text);
/* Whether letters and digits read less like words than like an encoding. */
bool scan_looks_encoded(struct bytes piece);

#endif
