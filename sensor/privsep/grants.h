/* The files that the privileged process may touch. They are settled before that process starts. */
#ifndef STRAYFLOW_PRIVSEP_GRANTS_H
#define STRAYFLOW_PRIVSEP_GRANTS_H

#include "base/buffer.h"

enum grant_kind {
	GRANT_SETTINGS, /* a file, or the settings files below a folder */
	GRANT_LOG,      /* the files that a pattern matches, and their rotated ones */
	GRANT_OUTPUT,   /* PATH and PATH.NUMBER */
};

enum grant_use {
	USE_STAT,
	USE_LIST,
	USE_READ,
	USE_WRITE, /* also renaming and removing */
};

/* All zeroes allows nothing. */
struct grants {
	struct buffer paths; /* each is its kind in a byte, the path and a NUL */
	bool (*is_settings_file)(const char *name); /* picks those below a GRANT_SETTINGS folder */
};

void grants_add(struct grants *g, enum grant_kind kind, const char *path); /* accepts NULL */
/* Judges by the path's spelling alone. safe_path_walk() judges where it leads. */
bool grants_allow(const struct grants *g, const char *path, enum grant_use use);
void grants_free(struct grants *g);

#endif
