/* The base score of the Common Vulnerability Scoring System, versions 3.0 and 3.1. */
#ifndef STRAYFLOW_PACKAGES_CVSS_H
#define STRAYFLOW_PACKAGES_CVSS_H

#include "event/alert.h"

/* The rating of a vector such as "CVSS:3.1/AV:N/AC:L/...". False if it is none. */
bool cvss_rate(struct bytes vector, enum level *out);

#endif
