/*
 * Names as people write them: "Source IP", source_ip and SourceIp are spellings of one name. Only
 * letters and digits count, and ASCII letters in either case.
 */
#ifndef STRAYFLOW_BASE_SPELLING_H
#define STRAYFLOW_BASE_SPELLING_H

#include "base/bytes.h"

bool spelling_equal(struct bytes a, struct bytes b);
/* Whether it is a spelling of one of these names, which are separated by spaces. */
bool spelling_among(struct bytes name, const char *names);
/* The same for all spellings of a name. It has no key, so it only orders names that we trust. */
uint32_t spelling_hash(struct bytes name);

/* The length of the no-break space or thin space that the text starts with, or 0. */
size_t spelling_hard_space(struct bytes text);
/* As bytes_trim(), and without such spaces too. */
struct bytes spelling_trim(struct bytes text);

#endif
