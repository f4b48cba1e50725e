#include "daemon/privilege_state.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "daemon/state_lock.h"
#include "privsep/safe_path.h"

#define MAX_DEPTH 4

struct handover {
	uid_t from, uid;
	gid_t gid;
};

static bool is_dots(struct bytes name)
{
	return bytes_equal(name, BYTES(".")) || bytes_equal(name, BYTES(".."));
}

static bool is_state(struct bytes name)
{
	return bytes_starts(name, BYTES("redaction.key")) ||
	       bytes_starts(name, BYTES("checkpoints")) || bytes_starts(name, BYTES("spool")) ||
	       bytes_starts(name, BYTES("quarantine")) || bytes_equal(name, BYTES("control"));
}

static int list(int folder, struct buffer *names)
{
	int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? -errno : file_list_fd(fd, names);
}

/* The former owner may have planted links, so only what is theirs, under its one name, moves. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is capped */
static int hand_over(const struct handover *h, int fd, unsigned depth)
{
	struct buffer names = { 0 };
	struct stat info;

	if (fstat(fd, &info))
		return -errno;
	bool is_folder = S_ISDIR(info.st_mode);
	if (info.st_uid != h->from || !(is_folder || (S_ISREG(info.st_mode) && info.st_nlink == 1)))
		return 0;
	int err = is_folder && depth < MAX_DEPTH ? list(fd, &names) : 0;
	for (struct bytes rest = buffer_bytes(&names); !err && rest.len;) {
		struct bytes name = bytes_split(&rest, 0);

		if (depth ? is_dots(name) : !is_state(name))
			continue;
		int child = openat(fd, (const char *)name.p, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		err = child < 0 ? -errno : hand_over(h, child, depth + 1);
		if (child >= 0)
			close(child);
	}
	buffer_free(&names);
	return err ? err : fchownat(fd, "", h->uid, h->gid, AT_EMPTY_PATH) ? -errno : 0;
}

static int check_content(const char *path, int folder, struct error *error)
{
	struct buffer names = { 0 };
	int err = list(folder, &names);

	if (err)
		error_format(error, "%s: cannot read the state folder: %s", path, strerror(-err));
	for (struct bytes rest = buffer_bytes(&names); !err && rest.len;) {
		struct bytes name = bytes_split(&rest, 0);

		if (!is_dots(name) && !is_state(name) && !bytes_equal(name, BYTES("lost+found")))
			err = error_set(
				error, -EEXIST,
				"%s: holds other files, such as '%.*s', so it is not given to "
				"the sensor's user; name a folder of its own with --state-dir",
				path, BYTES_ARG(name));
	}
	buffer_free(&names);
	return err;
}

static bool is_open_to(const struct stat *info, uid_t uid, gid_t gid)
{
	return info->st_uid == uid || info->st_mode & S_IWOTH ||
	       (info->st_gid == gid && info->st_mode & S_IWGRP);
}

static int take_over(const char *path, const struct walked *w, uid_t uid, gid_t gid,
                     struct error *error)
{
	if (is_open_to(&w->info, uid, gid))
		return 0;
	if (state_lock_is_held(w->fd))
		return error_set(error, -EBUSY,
		                 "%s: another daemon uses it, as another user; give each its own "
		                 "--state-dir",
		                 path);
	int err = check_content(path, w->fd, error);
	if (err)
		return err;
	if (w->info.st_uid == geteuid() && fchmodat(w->fd, ".", 0700, 0))
		err = -errno;
	else
		err = hand_over(&(struct handover){ w->info.st_uid, uid, gid }, w->fd, 0);
	return err ? error_set(error, err,
	                       "%s: cannot give the state folder to user %u: %s; run 'chown -R %u' "
	                       "on it",
	                       path, uid, strerror(-err), uid)
	           : 0;
}

int privilege_state_prepare(const char *folder, uid_t uid, gid_t gid, struct error *error)
{
	struct walked w;

	if (mkdir(folder, 0700) && errno != EEXIST)
		return error_set(
			error, -EIO,
			"%s: cannot make the state folder: %m; choose another with --state-dir",
			folder);
	int err = safe_path_walk(folder, true, &w);
	if (!err && (w.fd < 0 || !S_ISDIR(w.info.st_mode)))
		err = -ENOTDIR;
	if (err)
		error_format(error, "%s: cannot keep the state there: %s", folder,
		             err == -ELOOP ? "it is one user's link to another's folder"
		                           : strerror(-err));
	else
		err = take_over(folder, &w, uid, gid, error);
	walked_close(&w);
	return err ? -EIO : 0;
}

int privilege_state_check(const char *folder, uid_t uid, gid_t gid, struct error *error)
{
	struct walked w;
	bool found = !safe_path_walk(folder, true, &w) && w.fd >= 0 && S_ISDIR(w.info.st_mode);
	int err = found && !is_open_to(&w.info, uid, gid) ? check_content(folder, w.fd, error) : 0;

	walked_close(&w);
	return err;
}
