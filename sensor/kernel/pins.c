#include "kernel/pins.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "kernel/bpf/records.h"

#define FILE_SYSTEM "/sys/fs/bpf"
#define READABLE_NAME_MAX 200
#define PIN_PATH_SIZE 96
/* Of every pin's name. A change to the layout or meaning of an adopted map raises it. */
#define MAP_VERSION "_v1"

/* The objects that pin are far apart, and share no context, so this belongs to the process. */
static struct {
	int parent, folder;
	char name[NAME_MAX + 1];
	bool keeps, is_claimed, were_left;
} pins = { .parent = -1, .folder = -1 };

/* A name here may hold no dot. The hash keeps apart the paths that then read alike. */
static void name_folder(const char *state_dir, char out[NAME_MAX + 1])
{
	char here[PATH_MAX] = "", path[2 * PATH_MAX];
	uint64_t hash = NAME_HASH_START;
	size_t len = 0;

	if (state_dir[0] != '/' && !getcwd(here, sizeof(here)))
		here[0] = 0;
	snprintf(path, sizeof(path), "%s/%s", here, state_dir);
	for (struct bytes rest = bytes_of(path); rest.len;) {
		struct bytes part = bytes_split(&rest, '/');

		if (!part.len || bytes_equal(part, BYTES(".")))
			continue;
		for (size_t i = 0; i <= part.len; i++) {
			uint8_t c = i < part.len ? part.p[i] : '/';

			hash = name_hash_add(hash, c);
			if (len < READABLE_NAME_MAX)
				out[len++] =
					(char)(ascii_is_letter(c) || ascii_is_digit(c) ? c : '-');
		}
	}
	snprintf(out + len, NAME_MAX + 1 - len, "%08x", (unsigned)(hash >> 32 ^ hash));
}

static bool is_mounted(void)
{
	struct statfs info;

	return !statfs(FILE_SYSTEM, &info) && info.f_type == BPF_FS_MAGIC;
}

/* Where it is not mounted yet, only a container's /sys is read-only. */
bool pins_can_be_kept(void)
{
	struct statvfs info;

	return !access(PINS_ROOT, W_OK) ||
	       (!statvfs(FILE_SYSTEM, &info) && !(info.f_flag & ST_RDONLY));
}

/* The sensor changes what is below PINS_ROOT through descriptors, whichever user it has become. */
static int make_folders(const char *path)
{
	if (!is_mounted() &&
	    mount("bpf", FILE_SYSTEM, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700"))
		return -errno;
	mode_t mask = umask(0);
	bool failed = (mkdir(PINS_ROOT, 0700) && errno != EEXIST) ||
	              (mkdir(PINS_FOLDERS, 0777) && errno != EEXIST) ||
	              (mkdir(path, 0777) && errno != EEXIST);
	int err = failed ? -errno : 0;

	umask(mask);
	return err;
}

/* Anyone may make a folder in some mounts of this file system. */
static int open_folders(void)
{
	const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
	struct stat root;

	if (lstat(PINS_ROOT, &root))
		return -errno;
	if (!S_ISDIR(root.st_mode) || root.st_uid != geteuid() || root.st_mode & 077)
		return -EACCES;
	pins.parent = open(PINS_FOLDERS, flags);
	pins.folder = pins.parent < 0 ? -1 : openat(pins.parent, pins.name, flags);
	if (pins.folder < 0)
		return -errno;
	pins.is_claimed = !flock(pins.folder, LOCK_EX | LOCK_NB);
	return pins.is_claimed ? 0 : -EBUSY;
}

static int list(int folder, struct buffer *names)
{
	int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? -errno : file_list_fd(fd, names);
}

static bool has_pins(int folder)
{
	struct buffer names = { 0 };
	bool has = !list(folder, &names) && names.len > sizeof(".") + sizeof("..");

	buffer_free(&names);
	return has;
}

bool pins_are_abandoned(const char *path)
{
	int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0)
		return false;
	bool are = has_pins(folder) && !flock(folder, LOCK_SH | LOCK_NB);
	close(folder);
	return are;
}

int pins_open(const char *state_dir, bool keep, struct error *error)
{
	char path[PATH_MAX];

	name_folder(state_dir, pins.name);
	snprintf(path, sizeof(path), PINS_FOLDERS "/%s", pins.name);
	int err = keep ? make_folders(path) : 0;
	if (err || (err = open_folders()))
		return keep ? error_set(error, err, "%s: %s", PINS_ROOT, strerror(-err)) : 0;
	pins.keeps = keep;
	pins.were_left = has_pins(pins.folder);
	return 0;
}

bool pins_were_left(void)
{
	return pins.were_left;
}

static const char *path_of(const char *name, const char *suffix, char out[PIN_PATH_SIZE])
{
	snprintf(out, PIN_PATH_SIZE, "/proc/self/fd/%d/%s%s", pins.folder, name, suffix);
	return out;
}

int pins_find_map(const char *name, unsigned type, unsigned key_size, unsigned value_size)
{
	struct bpf_map_info info = { 0 };
	uint32_t size = sizeof(info);
	char path[PIN_PATH_SIZE];
	int fd = pins.keeps ? bpf_obj_get(path_of(name, MAP_VERSION, path)) : -ENOENT;

	if (fd < 0)
		return fd;
	if (!bpf_obj_get_info_by_fd(fd, &info, &size) && !strcmp(info.name, name) &&
	    info.type == type && info.key_size == key_size && info.value_size == value_size)
		return fd;
	close(fd);
	return -EINVAL;
}

int pins_keep(const char *name, int fd)
{
	char fresh[PIN_PATH_SIZE], path[PIN_PATH_SIZE];

	if (!pins.keeps)
		return 0;
	unlink(path_of(name, "_new", fresh));
	return bpf_obj_pin(fd, fresh) || rename(fresh, path_of(name, MAP_VERSION, path)) ? -errno
	                                                                                 : 0;
}

void pins_seal(void)
{
	pins.keeps = false;
}

void pins_lift(void)
{
	struct buffer names = { 0 };

	if (!pins.is_claimed)
		return;
	list(pins.folder, &names);
	for (size_t at = 0; at < names.len; at += strlen((char *)names.p + at) + 1)
		unlinkat(pins.folder, (char *)names.p + at, 0);
	buffer_free(&names);
	unlinkat(pins.parent, pins.name, AT_REMOVEDIR);
	pins.is_claimed = pins.were_left = false;
}
