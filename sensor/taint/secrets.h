/* Picks the secrets out of credential files, variables and metadata answers, and tracks them. */
#ifndef STRAYFLOW_TAINT_SECRETS_H
#define STRAYFLOW_TAINT_SECRETS_H

#include "enrich/knowledge.h"
#include "taint/deposit.h"

/*
 * Each secret gets an origin of its own, like `from`, and with the issuer that its name or shape
 * gives if `from` has none. A URL of "env:NAME" makes the text that variable's value.
 */
void secrets_add(struct taint *t, const struct knowledge *k, struct bytes agent,
                 const struct origin_facts *from, struct bytes text);

#endif
