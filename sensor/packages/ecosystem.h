/* The registries whose packages are known. */
#ifndef STRAYFLOW_PACKAGES_ECOSYSTEM_H
#define STRAYFLOW_PACKAGES_ECOSYSTEM_H

#include "base/bytes.h"

enum ecosystem {
	ECOSYSTEM_PYPI,
	ECOSYSTEM_NPM,
	ECOSYSTEM_COUNT
};

#endif
