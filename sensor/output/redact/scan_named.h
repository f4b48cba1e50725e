/* Secrets that their name, their option or their prefix gives away, however plain they look. */
#ifndef STRAYFLOW_OUTPUT_REDACT_SCAN_NAMED_H
#define STRAYFLOW_OUTPUT_REDACT_SCAN_NAMED_H

#include "output/redact/scan.h"

/* Values that a name gives away (token=X, --password X, Bearer X), and well-known key shapes. */
void scan_named(struct scan s, bool in_query);
/* What only a program's options give away: -u USER:PASSWORD, mysql -pPASSWORD. */
void scan_options(struct scan s, bool leak);
bool scan_is_secret_name(struct bytes name);

#endif
