/*
 * The folder may be one that others write to. Files are only ever made anew, so no link that is
 * put in a file's place can steer a write.
 */
#include "source/capture/record_files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "privsep/privsep_files.h"

#define PRIVATE 0600
#define NAME_SIZE PATH_MAX

static const char *name_of(const struct record_files *f, unsigned age, char name[NAME_SIZE])
{
	if (!age)
		return f->path;
	snprintf(name, NAME_SIZE, "%s.%u", f->path, age);
	return name;
}

static int create(struct record_files *f)
{
	f->fd = privsep_open(f->path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC);
	f->size = 0;
	if (f->fd < 0)
		return -errno;
	flock(f->fd, LOCK_EX | LOCK_NB); /* not every file system has locks */
	return 0;
}

/* Renames FILE.n to FILE.n+1, up to the first unused number, or else over the oldest file. */
static int shift(const struct record_files *f)
{
	char from[NAME_SIZE], to[NAME_SIZE];
	unsigned gap = 0;
	struct stat info;

	while (gap < RECORD_FILE_COUNT - 1 && privsep_lstat(name_of(f, gap, to), &info) == 0)
		gap++;
	for (; gap; gap--)
		if (privsep_rename(name_of(f, gap - 1, from), name_of(f, gap, to)))
			return -errno;
	return 0;
}

/* Leaves room for a full FILE. It finds work only if an earlier run had a larger cap. */
static void prune(const struct record_files *f, unsigned spared)
{
	uint64_t total = f->max_total / RECORD_FILE_COUNT;
	char name[NAME_SIZE];
	struct stat info;

	for (unsigned age = 1; age < RECORD_FILE_COUNT; age++) {
		if (privsep_lstat(name_of(f, age, name), &info))
			continue;
		total += (uint64_t)info.st_size;
		if (total > f->max_total && age > spared)
			privsep_unlink(name);
	}
}

int record_files_rotate(struct record_files *f)
{
	int err = shift(f);

	if (err)
		return err;
	if (f->fd >= 0)
		close(f->fd);
	prune(f, 0);
	return create(f);
}

int record_files_add(struct record_files *f, struct bytes blocks)
{
	int err = f->fd < 0 ? create(f) : 0;

	if (err)
		return err;
	err = file_write_all(f->fd, blocks);
	if (!err)
		f->size += blocks.len;
	else if (ftruncate(f->fd, (off_t)f->size))
		f->size = f->max_total; /* nothing may follow half a block, so it counts as full */
	return err;
}

static bool holds_only(int fd, const struct stat *info, struct bytes header)
{
	uint8_t start[256];

	if ((uint64_t)info->st_size > header.len)
		return false;
	ssize_t got = read(fd, start, sizeof(start));
	return got == info->st_size && bytes_starts(header, bytes_make(start, (size_t)got));
}

/* A daemon that starts again and again must not push the files with packets out. */
static int retire(struct record_files *f, int fd, const struct stat *info, struct bytes header)
{
	if (holds_only(fd, info, header))
		return privsep_unlink(f->path) ? -errno : 0;
	if (info->st_nlink == 1 && (info->st_mode & ALLPERMS) != PRIVATE && fchmod(fd, PRIVATE))
		return -errno;
	return shift(f);
}

static int clear_name(struct record_files *f, struct bytes header, struct error *error)
{
	struct stat info;

	if (privsep_lstat(f->path, &info))
		return 0;
	if (!S_ISREG(info.st_mode))
		return error_set(error, -EINVAL, "%s: cannot record to %s; name a file", f->path,
		                 S_ISLNK(info.st_mode) ? "a symbolic link"
		                                       : "a folder, pipe or device");
	int fd = privsep_open(f->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	int err = fd < 0 || fstat(fd, &info) ? -errno : 0;

	if (!err && flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		err = error_set(error, -EBUSY, "%s: another process is recording to it", f->path);
	else if (err || (err = retire(f, fd, &info, header)))
		error_format(error, "%s: cannot set the last recording aside: %s", f->path,
		             strerror(-err));
	if (fd >= 0)
		close(fd);
	return err;
}

int record_files_open(struct record_files *f, const char *path, uint64_t max_total,
                      struct bytes header, struct error *error)
{
	size_t name = bytes_basename(bytes_of(path)).len;

	*f = (struct record_files){ path, max_total, -1, 0 };
	if (!name || name + strlen(".1") > NAME_MAX || strlen(path) + sizeof(".1") > NAME_SIZE)
		return error_set(error, -EINVAL, "%s: cannot record there: the file's name is %s",
		                 path, name ? "too long" : "missing");
	int err = clear_name(f, header, error);
	if (err)
		return err;
	prune(f, 1);
	err = create(f);
	return err ? error_set(error, err, "%s: cannot record there: %s", path, strerror(-err)) : 0;
}

void record_files_close(struct record_files *f)
{
	if (f->fd >= 0)
		close(f->fd);
}
