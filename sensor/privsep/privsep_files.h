/*
 * Files that the user named, which the daemon must still reach once it has dropped root: rules,
 * configuration, followed logs, and outputs with their rotated files (PATH.1, PATH.2 and so on).
 * Each call acts as its namesake in libc, and sets errno. What the caller may not do goes to the
 * privileged process, which knows a file only by the spelling of its path in the configuration.
 */
#ifndef STRAYFLOW_PRIVSEP_PRIVSEP_FILES_H
#define STRAYFLOW_PRIVSEP_PRIVSEP_FILES_H

#include <glob.h>
#include <sys/stat.h>

#include "base/file.h"

/* A new file has the mode 0600, and belongs to whoever started the daemon. */
int privsep_open(const char *path, int flags);
int privsep_stat(const char *path, struct stat *info);
int privsep_lstat(const char *path, struct stat *info);
int privsep_rename(const char *from, const char *to);
int privsep_unlink(const char *path);
/* Free the result with globfree(). */
int privsep_glob(const char *pattern, int flags, glob_t *found);

/* Give it to file_set_access(), and base/file.h reads files in the same way. */
extern const struct file_access privsep_file_access;

#endif
