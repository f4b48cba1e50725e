/*
 * What the privileged process does with files. A request's text is the path, and one that is not
 * granted gives -ENXIO.
 */
#ifndef STRAYFLOW_PRIVSEP_FILE_HANDLERS_H
#define STRAYFLOW_PRIVSEP_FILE_HANDLERS_H

#include "privsep/privsep.h"

/* numbers[0] has the flags of open(2). Gives a descriptor, only ever of a regular file. */
extern const struct privsep_handler file_open_handler;
/* numbers[0] says whether a last symbolic link is followed. Gives a struct stat. */
extern const struct privsep_handler file_stat_handler;
/* Gives a descriptor from which to read the folder's names, each ended by a NUL. */
extern const struct privsep_handler file_list_handler;
/* `more` is the new path. */
extern const struct privsep_handler file_rename_handler;
extern const struct privsep_handler file_unlink_handler;

#endif
