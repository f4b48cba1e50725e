#include "privsep/privsep_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/thread.h"
#include "privsep/file_handlers.h"

#define MAX_INHERITED 1024

static bool was_denied(void)
{
	return (errno == EACCES || errno == EPERM) && privsep_connected();
}

static int as_libc(int result)
{
	if (result >= 0)
		return result;
	errno = -result;
	return -1;
}

/* The reply's descriptor if it has one, else 0 or a negative errno. */
static int ask(const struct privsep_handler *handler, const char *path, const char *more,
               int number, struct stat *info)
{
	struct privsep_reply reply = { 0 };
	int result = privsep_ask((struct privsep_request){ .handler = handler,
	                                                   .numbers = { (unsigned)number },
	                                                   .text = bytes_of(path),
	                                                   .more = bytes_of(more) },
	                         &reply);

	if (!result && info && reply.data.len == sizeof(*info))
		memcpy(info, reply.data.p, sizeof(*info));
	else if (!result && info)
		result = -EIO;
	if (reply.fd_count)
		result = reply.fds[--reply.fd_count];
	privsep_reply_free(&reply);
	return result;
}

/* Whether the daemon was started with this file open for writing, as behind /dev/stdout. */
static bool is_inherited(const struct stat *file)
{
	struct stat info;

	for (int fd = 0; fd < MAX_INHERITED; fd++)
		if (fcntl(fd, F_GETFD) == 0 && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY &&
		    !fstat(fd, &info) && info.st_dev == file->st_dev && info.st_ino == file->st_ino)
			return true;
	return false;
}

/*
 * The path led to a pipe, a device or a descriptor when the privileged process started. Another
 * user may have put a link in its place since, which this thread's capabilities must not follow
 * to a file or a disk.
 */
static int open_stream(const char *path, int flags)
{
	char held_path[sizeof("/proc/self/fd/") + NUMBER_TEXT_SIZE];
	int held = open(path, O_PATH | O_CLOEXEC | (flags & O_NOFOLLOW)), fd = -EPERM;
	struct stat info;

	if (held < 0)
		return -errno;
	snprintf(held_path, sizeof(held_path), "/proc/self/fd/%d", held);
	if (!fstat(held, &info) &&
	    (!(S_ISREG(info.st_mode) || S_ISBLK(info.st_mode)) || is_inherited(&info)) &&
	    (fd = open(held_path, flags & ~O_NOFOLLOW, 0600)) < 0)
		fd = -errno;
	close(held);
	return fd;
}

/* Nobody has checked the path's links, so only the user's own right to write counts. */
static int open_as_user(const char *path, int flags)
{
	int fd = thread_suspend_capabilities(1ULL << CAP_DAC_OVERRIDE);

	if (!fd && (fd = open(path, flags, 0600)) < 0)
		fd = -errno;
	thread_suspend_capabilities(0);
	return fd;
}

/*
 * The privileged process opens a file to write, so that the sensor's user does not own it. It
 * answers -ENXIO for what it does not handle, such as a pipe or /dev/stdout, and -EACCES in a
 * folder of the sensor's user if it lacks CAP_DAC_OVERRIDE. Those are opened here.
 */
int privsep_open(const char *path, int flags)
{
	bool writes = (flags & O_ACCMODE) != O_RDONLY;

	if (writes && privsep_connected()) {
		int fd = ask(&file_open_handler, path, NULL, flags, NULL);

		if (fd == -ENXIO && thread_capabilities())
			return as_libc(open_stream(path, flags));
		return as_libc(fd == -ENXIO || fd == -EACCES ? open_as_user(path, flags) : fd);
	}
	int fd = open(path, flags, 0600);
	if (fd >= 0 || !was_denied())
		return fd;
	fd = ask(&file_open_handler, path, NULL, flags, NULL);
	return as_libc(fd == -ENXIO ? -EACCES : fd);
}

static int ask_denied(const struct privsep_handler *handler, const char *path, const char *more,
                      int number, struct stat *info)
{
	int result = was_denied() ? ask(handler, path, more, number, info) : -errno;

	return as_libc(result == -ENXIO ? -EACCES : result);
}

int privsep_stat(const char *path, struct stat *info)
{
	return stat(path, info) ? ask_denied(&file_stat_handler, path, NULL, true, info) : 0;
}

int privsep_lstat(const char *path, struct stat *info)
{
	return lstat(path, info) ? ask_denied(&file_stat_handler, path, NULL, false, info) : 0;
}

int privsep_rename(const char *from, const char *to)
{
	return rename(from, to) ? ask_denied(&file_rename_handler, from, to, 0, NULL) : 0;
}

int privsep_unlink(const char *path)
{
	return unlink(path) ? ask_denied(&file_unlink_handler, path, NULL, 0, NULL) : 0;
}

static int list_folder(const char *path, struct buffer *names)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0)
		return file_list_fd(fd, names);
	fd = ask_denied(&file_list_handler, path, NULL, 0, NULL);
	if (fd < 0)
		return -errno;
	int err = file_read_fd(fd, FILE_MAX_LISTING, names);
	close(fd);
	return err;
}

const struct file_access privsep_file_access = { privsep_open, privsep_stat, list_folder };

struct listing {
	struct buffer names;
	struct bytes rest;
	struct dirent entry;
};

static void close_listing(void *context)
{
	struct listing *l = context;

	buffer_free(&l->names);
	free(l);
}

static void *open_listing(const char *path)
{
	struct listing *l = calloc(1, sizeof(*l));

	if (!l)
		return NULL;
	int err = list_folder(path, &l->names);
	if (err) {
		close_listing(l);
		errno = -err;
		return NULL;
	}
	l->rest = buffer_bytes(&l->names);
	return l;
}

static struct dirent *read_listing(void *context)
{
	struct listing *l = context;

	if (!l->rest.len)
		return NULL;
	struct bytes name = bytes_split(&l->rest, 0);
	l->entry.d_ino = 1; /* 0 would mean that it is deleted */
	snprintf(l->entry.d_name, sizeof(l->entry.d_name), "%.*s", BYTES_ARG(name));
	return &l->entry;
}

int privsep_glob(const char *pattern, int flags, glob_t *found)
{
	*found = (glob_t){ .gl_opendir = open_listing,
		           .gl_readdir = read_listing,
		           .gl_closedir = close_listing,
		           .gl_stat = privsep_stat,
		           .gl_lstat = privsep_lstat };
	return glob(pattern, flags | GLOB_ALTDIRFUNC, NULL, found);
}
