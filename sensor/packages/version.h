/* The order of versions: PEP 440 for PyPI, and Semantic Versioning 2.0.0 for npm. */
#ifndef STRAYFLOW_PACKAGES_VERSION_H
#define STRAYFLOW_PACKAGES_VERSION_H

#include "packages/ecosystem.h"

#define VERSION_MAX_LENGTH 64

bool version_is_valid(enum ecosystem ecosystem, struct bytes text);
/*
 * Below, at or above 0, as strcmp(). Both must be valid. What follows a '+' is ignored, since a
 * local build has the flaws of the release that it was made from.
 */
int version_compare(enum ecosystem ecosystem, struct bytes a, struct bytes b);

#endif
