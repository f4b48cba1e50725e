/* A package of PyPI or npm, and lists of them as text: "pypi/smolagents@1.24.0 npm/ai@". */
#ifndef STRAYFLOW_PACKAGES_PACKAGE_H
#define STRAYFLOW_PACKAGES_PACKAGE_H

#include "base/buffer.h"
#include "packages/ecosystem.h"

#define PACKAGE_MAX_NAME 214

struct package {
	enum ecosystem ecosystem;
	struct bytes name;
	struct bytes version; /* empty if it is unknown */
};

/* Takes OSV's spelling too. */
bool ecosystem_parse(struct bytes name, enum ecosystem *out);

/* PyPI ignores case, and takes any run of '-', '_' and '.' as one '-' (PEP 503). */
bool package_is_same(const struct package *a, const struct package *b);
/* Whether the name can stand in a list and in a path. */
bool package_name_is_valid(struct bytes name);

/* A version that is not valid in its ecosystem is written as unknown. */
void package_list_add(struct buffer *list, const struct package *p);
/* Takes the next package off the list, and skips what is none. False at the end. */
bool package_list_next(struct bytes *list, struct package *out);

#endif
