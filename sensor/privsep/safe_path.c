#include "privsep/safe_path.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/bytes.h"

#define MAX_LINKS 40

struct walk {
	struct walked *at;
	char path[PATH_MAX];
	const char *rest;
	unsigned links;
	uid_t link_owner; /* of the links so far that are not root's */
};

void walked_close(struct walked *w)
{
	if (w->folder >= 0)
		close(w->folder);
	if (w->fd >= 0)
		close(w->fd);
	w->folder = w->fd = -1;
}

int walked_open(const struct walked *w, int flags)
{
	char path[sizeof("/proc/self/fd/") + NUMBER_TEXT_SIZE];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", w->fd);
	int fd = open(path, flags | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static int start_in(struct walked *at, const char *folder)
{
	walked_close(at);
	at->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return at->folder < 0 ? -errno : 0;
}

/* An empty rest, as after a final slash, stands for the folder itself. */
static int step(struct walk *w)
{
	struct walked *at = w->at;
	struct statfs system;

	w->rest += strspn(w->rest, "/");
	size_t len = strcspn(w->rest, "/");
	if (len > NAME_MAX)
		return -ENAMETOOLONG;
	snprintf(at->name, sizeof(at->name), "%.*s", len ? (int)len : 1, len ? w->rest : ".");
	w->rest += len;
	at->fd = openat(at->folder, at->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (at->fd < 0 && (errno != ENOENT || *w->rest))
		return -errno;
	int found = at->fd < 0 ? at->folder : at->fd;
	if (fstat(found, &at->info) || fstatfs(found, &system))
		return -errno;
	if (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC)
		return w->link_owner ? -ELOOP : -ENXIO;
	return 0;
}

/* Another user can make a hard link to root's symbolic link, which would then be trusted. */
static int check_names(const struct walked *at)
{
	struct stat folder;

	if (at->fd < 0 || S_ISDIR(at->info.st_mode) || at->info.st_nlink < 2)
		return 0;
	if (fstat(at->folder, &folder))
		return -errno;
	bool others_write = folder.st_mode & (S_IWGRP | S_IWOTH) ||
	                    (folder.st_uid && folder.st_uid != at->info.st_uid);
	return others_write ? -EMLINK : 0;
}

static int follow(struct walk *w)
{
	uid_t owner = w->at->info.st_uid;
	char target[PATH_MAX];
	size_t rest = strlen(w->rest) + 1;
	int err = check_names(w->at);

	if (err)
		return err;
	if (++w->links > MAX_LINKS || (owner && w->link_owner && owner != w->link_owner))
		return -ELOOP;
	if (owner)
		w->link_owner = owner;
	ssize_t size = readlinkat(w->at->fd, "", target, sizeof(target));
	if (size <= 0)
		return -ENOENT;
	if ((size_t)size + rest > sizeof(w->path))
		return -ENAMETOOLONG;
	memmove(w->path + size, w->rest, rest);
	memcpy(w->path, target, (size_t)size);
	w->rest = w->path;
	close(w->at->fd);
	w->at->fd = -1;
	return target[0] == '/' ? start_in(w->at, "/") : 0;
}

static int check_end(const struct walk *w)
{
	if (w->link_owner && w->link_owner != w->at->info.st_uid)
		return -ELOOP;
	return check_names(w->at);
}

int safe_path_walk(const char *path, bool follow_last, struct walked *out)
{
	struct walk w = { .at = out };

	*out = (struct walked){ .folder = -1, .fd = -1 };
	if (!*path || strlen(path) >= sizeof(w.path))
		return *path ? -ENAMETOOLONG : -ENOENT;
	memcpy(w.path, path, strlen(path) + 1);
	w.rest = w.path;
	int err = start_in(out, path[0] == '/' ? "/" : ".");
	while (!err && !(err = step(&w))) {
		if (S_ISLNK(out->info.st_mode) && (*w.rest || follow_last)) {
			err = follow(&w);
		} else if (*w.rest) {
			close(out->folder);
			out->folder = out->fd;
			out->fd = -1;
		} else {
			return check_end(&w);
		}
	}
	return err;
}
