/* The key of redaction's hashes, kept as 32 hexadecimal digits. */
#ifndef STRAYFLOW_OUTPUT_REDACT_REDACT_KEY_H
#define STRAYFLOW_OUTPUT_REDACT_REDACT_KEY_H

#include "base/error.h"
#include "base/hash.h"

/* Reads the key from a file, which it makes (0600) if it is absent. NULL gives a random key. */
int redact_load_key(struct hash_key *key, const char *path, struct error *error);

#endif
