/*
 * Reads the metadata of installed packages. The files are hostile: each path is resolved as if
 * `root`, an open folder, were the root of the file system, and only regular files are read.
 */
#ifndef STRAYFLOW_PACKAGES_INSTALLED_H
#define STRAYFLOW_PACKAGES_INSTALLED_H

#include <sys/stat.h>

#include "packages/package.h"

/* A descriptor, or a negative errno. */
int installed_open(int root, struct bytes path, int flags);
/* As file_read_fd(). -EINVAL for what is no regular file. */
int installed_read(int root, struct bytes path, size_t max, struct buffer *out);

/* The package that a name such as "smolagents-1.24.0.dist-info" or "x.egg-info" states. */
bool installed_parse_entry(struct bytes entry, struct package *out);
/* The version in the head of a METADATA or PKG-INFO file, or empty. */
struct bytes installed_parse_metadata(struct bytes text);

/*
 * Each replaces `version`, which is left empty if it is unknown. So it is if the files were written
 * after `not_after`, since a process that started then may have loaded others.
 */
/* For such an entry of a folder. */
void installed_entry_version(int root, struct bytes folder, struct bytes entry, int64_t not_after,
                             struct buffer *version);
/* For a distribution in a folder such as site-packages. False if it has no entry there. */
bool installed_python_version(int root, struct bytes folder, struct bytes name, int64_t not_after,
                              struct buffer *version);
/* For a folder with a package.json. False unless that is the named package's. */
bool installed_npm_version(int root, struct bytes folder, struct bytes name, int64_t not_after,
                           struct buffer *version);

#endif
