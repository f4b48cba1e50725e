/* Whole files and folders. */
#ifndef STRAYFLOW_BASE_FILE_H
#define STRAYFLOW_BASE_FILE_H

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/error.h"

#define FILE_MAX_LISTING ((size_t)64 << 20) /* bytes of the names in one folder */

/* How file_read(), file_is_same() and file_walk() reach a path. By default, through libc. */
struct file_access {
	int (*open)(const char *path, int flags);            /* as open(2) */
	int (*stat)(const char *path, struct stat *info);    /* as stat(2) */
	int (*list)(const char *path, struct buffer *names); /* as file_list_fd() */
};

/* For a process that drops root and must still reach its files. Call it before threads start. */
void file_set_access(const struct file_access *access);

/* Replaces `names` with those in an open folder, each ended by a NUL, and closes `fd`. */
int file_list_fd(int fd, struct buffer *names);
/* Replaces out's content. -EFBIG if the file has more than max bytes; out then holds max. */
int file_read_at(int dir_fd, const char *path, size_t max, struct buffer *out);
/* The same for the rest of a file that is open. */
int file_read_fd(int fd, size_t max, struct buffer *out);
/* The same for a file that the user named, with a message. */
int file_read(const char *path, size_t max, struct buffer *out, struct error *error);
/* Whether both paths lead to one regular file. */
bool file_is_same(const char *a, const char *b);
/* Writes everything, through interruptions and short writes. */
int file_write_all(int fd, struct bytes data);

typedef int file_visit_fn(void *context, const char *path, struct error *error);

/*
 * Visits path if it is no folder. Otherwise visits each file below it that `wanted` accepts by
 * name, in order of name, leaving out hidden ones. Stops at the first failure.
 */
int file_walk(const char *path, bool (*wanted)(const char *name), file_visit_fn *visit,
              void *context, struct error *error);

#endif
