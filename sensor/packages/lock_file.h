/* The packages that a lock file or a list of requirements names. */
#ifndef STRAYFLOW_PACKAGES_LOCK_FILE_H
#define STRAYFLOW_PACKAGES_LOCK_FILE_H

#include "base/error.h"
#include "packages/package.h"

#define LOCK_FILE_MAX ((size_t)64 << 20)

struct lock_visitor {
	/* The version is empty unless the file pins one. */
	void (*package)(void *context, const struct package *p);
	/* Gets the file that a line "-r FILE" or "-c FILE" names. */
	void (*include)(void *context, struct bytes path);
	void *context;
};

/* Whether a file of this name, found in a folder, is read. */
bool lock_file_wanted(struct bytes path);
/* Tells the format by the text, which is UTF-8. A message has the line, and not the file's name. */
int lock_file_parse(struct bytes text, const struct lock_visitor *visitor, struct error *error);

#endif
