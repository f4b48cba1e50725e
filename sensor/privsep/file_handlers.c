#include "privsep/file_handlers.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "privsep/safe_path.h"

#define FILE_CAPABILITIES (1ULL << CAP_DAC_READ_SEARCH | 1ULL << CAP_DAC_OVERRIDE)
#define ANY_OPEN_FLAGS (O_CLOEXEC | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW)
#define WRITE_FLAGS (O_WRONLY | O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_TRUNC)

static bool to_path(struct bytes text, char path[PATH_MAX])
{
	if (!text.len || text.len >= PATH_MAX || memchr(text.p, 0, text.len))
		return false;
	memcpy(path, text.p, text.len);
	path[text.len] = 0;
	return true;
}

static int walk(struct bytes text, bool follow_last, struct walked *w)
{
	char path[PATH_MAX];

	return safe_path_walk(to_path(text, path) ? path : "", follow_last, w);
}

static int give_fd(int fd, struct privsep_reply *reply)
{
	if (fd < 0)
		return fd;
	reply->fds[reply->fd_count++] = fd;
	return 0;
}

static int open_walked(const struct walked *w, int flags)
{
	if (w->fd < 0 && !(flags & O_CREAT))
		return -ENOENT;
	if (w->fd < 0) {
		int fd = openat(w->folder, w->name, flags | O_EXCL | O_CLOEXEC, 0600);

		return fd < 0 ? -errno : fd;
	}
	if (flags & O_EXCL)
		return -EEXIST;
	if (!S_ISREG(w->info.st_mode))
		return S_ISLNK(w->info.st_mode) ? -ELOOP : -ENXIO;
	/* Another's lease on the file must not make this process wait. */
	return walked_open(w, (flags & ~(O_NOFOLLOW | O_CREAT)) | O_NONBLOCK);
}

static int serve_open(const struct privsep_request *request, struct privsep_reply *reply)
{
	int flags = (int)request->numbers[0];
	struct walked w;
	int err = walk(request->text, !(flags & (O_NOFOLLOW | O_EXCL)), &w);

	if (!err)
		err = give_fd(open_walked(&w, flags), reply);
	walked_close(&w);
	return err;
}

static int serve_stat(const struct privsep_request *request, struct privsep_reply *reply)
{
	struct walked w;
	int err = walk(request->text, request->numbers[0], &w);

	if (!err && w.fd < 0)
		err = -ENOENT;
	if (!err)
		buffer_add(&reply->data, bytes_make(&w.info, sizeof(w.info)));
	walked_close(&w);
	return err;
}

/* The names go in a file of their own: the folder's descriptor would be a way into it. */
static int serve_list(const struct privsep_request *request, struct privsep_reply *reply)
{
	struct buffer names = { 0 };
	struct walked w;
	int err = walk(request->text, true, &w);

	if (!err) {
		int fd = w.fd < 0 ? -ENOENT : walked_open(&w, O_RDONLY | O_DIRECTORY);

		err = fd < 0 ? fd : file_list_fd(fd, &names);
	}
	if (!err) {
		int fd = memfd_create("names", MFD_CLOEXEC);

		err = fd < 0 ? -errno : give_fd(fd, reply);
		if (!err && !(err = file_write_all(fd, buffer_bytes(&names))))
			lseek(fd, 0, SEEK_SET);
	}
	buffer_free(&names);
	walked_close(&w);
	return err;
}

static int walk_to_replace(struct bytes path, struct walked *w)
{
	int err = walk(path, false, w);

	if (err || w->fd < 0)
		return err;
	return S_ISREG(w->info.st_mode) || S_ISLNK(w->info.st_mode) ? 0 : -ENXIO;
}

static int serve_rename(const struct privsep_request *request, struct privsep_reply *reply)
{
	struct walked from, to = { .folder = -1, .fd = -1 };
	int err = walk_to_replace(request->text, &from);

	(void)reply;
	/* A link that is moved to another folder would lead somewhere else. */
	if (!err && S_ISLNK(from.info.st_mode))
		err = -ELOOP;
	if (!err && !(err = walk_to_replace(request->more, &to)) &&
	    renameat(from.folder, from.name, to.folder, to.name))
		err = -errno;
	walked_close(&from);
	walked_close(&to);
	return err;
}

static int serve_unlink(const struct privsep_request *request, struct privsep_reply *reply)
{
	struct walked w;
	int err = walk_to_replace(request->text, &w);

	(void)reply;
	if (!err && unlinkat(w.folder, w.name, 0))
		err = -errno;
	walked_close(&w);
	return err;
}

static int admit_path(const struct grants *g, struct bytes text, enum grant_use use)
{
	char path[PATH_MAX];

	if (!to_path(text, path))
		return -EINVAL;
	return grants_allow(g, path, use) ? 0 : -ENXIO;
}

static int admit_open(const struct grants *g, const struct privsep_request *request)
{
	uint64_t flags = request->numbers[0];

	if (flags & ~(uint64_t)(ANY_OPEN_FLAGS | WRITE_FLAGS))
		return -EINVAL;
	return admit_path(g, request->text, flags & WRITE_FLAGS ? USE_WRITE : USE_READ);
}

static int admit_rename(const struct grants *g, const struct privsep_request *request)
{
	int err = admit_path(g, request->text, USE_WRITE);

	return err ? err : admit_path(g, request->more, USE_WRITE);
}

static int admit_stat(const struct grants *g, const struct privsep_request *request)
{
	return admit_path(g, request->text, USE_STAT);
}

static int admit_list(const struct grants *g, const struct privsep_request *request)
{
	return admit_path(g, request->text, USE_LIST);
}

static int admit_unlink(const struct grants *g, const struct privsep_request *request)
{
	return admit_path(g, request->text, USE_WRITE);
}

const struct privsep_handler file_open_handler = {
	.name = "file_open",
	.admit = admit_open,
	.serve = serve_open,
	.capabilities = FILE_CAPABILITIES,
};

const struct privsep_handler file_stat_handler = {
	.name = "file_stat",
	.admit = admit_stat,
	.serve = serve_stat,
	.capabilities = FILE_CAPABILITIES,
};

const struct privsep_handler file_list_handler = {
	.name = "file_list",
	.admit = admit_list,
	.serve = serve_list,
	.capabilities = FILE_CAPABILITIES,
};

const struct privsep_handler file_rename_handler = {
	.name = "file_rename",
	.admit = admit_rename,
	.serve = serve_rename,
	.capabilities = FILE_CAPABILITIES,
};

const struct privsep_handler file_unlink_handler = {
	.name = "file_unlink",
	.admit = admit_unlink,
	.serve = serve_unlink,
	.capabilities = FILE_CAPABILITIES,
};
