/*
 * Joins the role credentials that an agent fetched from a metadata service to CloudTrail's records
 * of their use. A use from an address that is not the host's gets the fields of a leak, and of that
 * agent. Only a keyed hash of an access key id is kept.
 */
#ifndef STRAYFLOW_TAINT_KEY_USE_H
#define STRAYFLOW_TAINT_KEY_USE_H

#include "enrich/stage_type.h"

extern const struct stage_type key_use_stage;

#endif
