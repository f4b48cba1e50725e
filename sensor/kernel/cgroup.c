#include "kernel/cgroup.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#define CONTAINER_ID_LENGTH 64

static int open_folder(const char *path, struct error *error)
{
	struct statfs info;
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0) {
		int cause = errno;
		return error_set(error, -cause, "cgroup %s: %s%s", path, strerror(cause),
		                 cause == ENOENT ? "; name its folder, such as "
		                                   "/sys/fs/cgroup/system.slice/NAME.service, "
		                                   "which exists only while the service runs"
		                                 : "");
	}
	if (fstatfs(fd, &info) == 0 && info.f_type == CGROUP2_SUPER_MAGIC)
		return fd;
	close(fd);
	return error_set(error, -EINVAL,
	                 "%s is not a cgroup: name a folder below the mount point that "
	                 "`findmnt -t cgroup2` shows",
	                 path);
}

/* Only the root has no cgroup.type. A container's own mount looks like the root, but has one. */
static bool is_root(int fd)
{
	return faccessat(fd, "cgroup.type", F_OK, 0) != 0 && errno == ENOENT;
}

static int open_root(struct error *error)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent mount;
	char text[2 * PATH_MAX];
	int fd = -ENOENT;

	while (mounts && fd < 0 && getmntent_r(mounts, &mount, text, sizeof(text))) {
		if (strcmp(mount.mnt_type, "cgroup2") != 0)
			continue;
		fd = open_folder(mount.mnt_dir, error);
		if (fd >= 0 && !is_root(fd)) {
			close(fd);
			fd = -ENOENT;
		}
	}
	if (mounts)
		endmntent(mounts);
	if (fd >= 0)
		return fd;
	return error_set(error, fd,
	                 "the root of the host's cgroup2 hierarchy is not mounted (in a container, "
	                 "mount the host's /sys/fs/cgroup)");
}

int cgroup_open(const char *path, struct error *error)
{
	return path ? open_folder(path, error) : open_root(error);
}

/*
 * Runtimes name a cgroup ID, RUNTIME-ID, RUNTIME-ID.scope or SLICE:RUNTIME:ID. Podman and CRI-O
 * put conmon, which is outside the container, in RUNTIME-conmon-ID.
 */
static struct bytes id_in_name(struct bytes name)
{
	const struct bytes none = { 0 };

	if (bytes_ends(name, BYTES(".scope")))
		name.len -= strlen(".scope");
	if (name.len < CONTAINER_ID_LENGTH)
		return none;
	struct bytes prefix = bytes_first(name, name.len - CONTAINER_ID_LENGTH);
	struct bytes id = bytes_after(name, prefix.len);

	if (prefix.len && !bytes_ends(prefix, BYTES("-")) && !bytes_ends(prefix, BYTES(":")))
		return none;
	for (size_t i = 0; i < id.len; i++)
		if (ascii_hex_value(id.p[i]) < 0)
			return none;
	return bytes_ends(prefix, BYTES("conmon-")) ? none : id;
}

struct bytes cgroup_container_id(struct bytes path)
{
	struct bytes innermost = { 0 };

	while (path.len) {
		struct bytes id = id_in_name(bytes_split(&path, '/'));

		if (id.len)
			innermost = id;
	}
	return innermost;
}

struct bytes cgroup_outer_container_id(struct bytes path)
{
	struct bytes id = { 0 };

	while (path.len && !id.len)
		id = id_in_name(bytes_split(&path, '/'));
	return id;
}
