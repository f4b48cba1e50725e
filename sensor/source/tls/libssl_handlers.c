#include "source/tls/libssl_handlers.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "source/process/inspect.h"

#define MAX_MAPS_BYTES ((size_t)16 << 20)
/* Opening /proc/PID/map_files takes CAP_SYS_ADMIN, and so does making a uprobe. */
#define LIBSSL_CAPABILITIES (INSPECT_CAPABILITIES | 1ULL << CAP_SYS_ADMIN)
#define PATH_SIZE 64
#define UPROBES "/sys/bus/event_source/devices/uprobe/"

struct mapping {
	struct bytes range, id, path;
};

/* libssl.so.3, or a wheel's libssl-1a2b3c4d.so.3. NSS's libssl3.so is another library. */
static bool is_libssl(struct bytes path)
{
	struct bytes name = bytes_basename(path);

	return bytes_starts(name, BYTES("libssl.so")) || bytes_starts(name, BYTES("libssl-"));
}

/* A line is "begin-end permissions offset device inode path". */
static bool next_libssl(struct bytes *maps, struct mapping *m)
{
	while (maps->len) {
		struct bytes line = bytes_split(maps, '\n');

		m->range = bytes_split(&line, ' ');
		bytes_split(&line, ' ');
		bytes_split(&line, ' ');
		m->id = bytes_split(&line, ' ');
		struct bytes inode = bytes_split(&line, ' ');
		m->path = bytes_trim(line);
		if (is_libssl(m->path)) {
			m->id.len += 1 + inode.len;
			return true;
		}
	}
	return false;
}

static int read_maps(uint64_t pid, struct buffer *maps)
{
	int fd = inspect_open(pid, "maps", O_RDONLY);

	if (fd < 0)
		return fd == -ENOENT ? -ESRCH : fd;
	int err = file_read_fd(fd, MAX_MAPS_BYTES, maps);
	close(fd);
	if (!err && !maps->len)
		return -ESRCH;
	return err == -EFBIG ? 0 : err;
}

static int serve_list(const struct privsep_request *request, struct privsep_reply *reply)
{
	struct buffer maps = { 0 };
	struct mapping m, last = { 0 };
	int err = read_maps(request->numbers[0], &maps);

	for (struct bytes rest = buffer_bytes(&maps); !err && next_libssl(&rest, &m); last = m)
		if (!bytes_equal(m.id, last.id) &&
		    reply->data.len + m.id.len + m.path.len + 2 <= PRIVSEP_MAX_DATA)
			buffer_printf(&reply->data, "%.*s\n%.*s\n", BYTES_ARG(m.id),
			              BYTES_ARG(m.path));
	buffer_free(&maps);
	return err;
}

static const char *path_of_fd(char path[PATH_SIZE], int fd)
{
	snprintf(path, PATH_SIZE, "/proc/self/fd/%d", fd);
	return path;
}

/* The mapping may have changed since it was listed, so what counts is the file that is held. */
static int check_file(int fd, struct stat *info)
{
	char path[PATH_SIZE], target[PATH_MAX];
	ssize_t size = readlink(path_of_fd(path, fd), target, sizeof(target));
	struct statfs system;

	if (size < 0 || !is_libssl(bytes_make(target, (size_t)size)))
		return -ESRCH;
	if (fstatfs(fd, &system) || fstat(fd, info))
		return -errno;
	if (system.f_type == FUSE_SUPER_MAGIC) /* its server could stall the probes of others */
		return -EREMOTE;
	if (!S_ISREG(info->st_mode))
		return -ENOEXEC;
	return (uint64_t)info->st_size > LIBSSL_MAX_SIZE ? -EFBIG : 0;
}

/*
 * map_files leads to the very file that is mapped: in a container, after an upgrade has deleted
 * it, and whatever its path has been made to lead to since. Its names have no leading zeroes.
 * O_PATH wakes no device.
 */
static int open_range(uint64_t pid, struct bytes range, struct stat *info)
{
	char name[PATH_SIZE], *end;
	unsigned long long from = strtoull((const char *)range.p, &end, 16);

	snprintf(name, sizeof(name), "map_files/%llx-%llx", from, strtoull(end + 1, NULL, 16));
	int fd = inspect_open(pid, name, O_PATH);
	if (fd < 0)
		return fd == -ENOENT ? -ESRCH : fd;
	int err = check_file(fd, info);
	if (err)
		close(fd);
	return err ? err : fd;
}

/* The loader splits its first mapping into several, so a later line may do where one fails. */
static int open_mapped(const struct privsep_request *request, struct stat *info)
{
	struct buffer maps = { 0 };
	struct mapping m;
	int err = read_maps(request->numbers[0], &maps), fd = -ESRCH;

	for (struct bytes rest = buffer_bytes(&maps);
	     !err && fd == -ESRCH && next_libssl(&rest, &m);)
		if (bytes_equal(m.id, request->text))
			fd = open_range(request->numbers[0], m.range, info);
	buffer_free(&maps);
	return err ? err : fd;
}

static int copy_and_seal(int held, size_t size, int copy)
{
	char path[PATH_SIZE];
	int fd = open(path_of_fd(path, held), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	ssize_t sent = fd < 0 ? -1 : 1;

	while (size && sent > 0 && (sent = sendfile(copy, fd, NULL, size)) > 0)
		size -= (size_t)sent;
	int err = sent < 0 || fcntl(copy, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE)
	                  ? -errno
	                  : 0;
	if (fd >= 0)
		close(fd);
	return err;
}

static int serve_copy(const struct privsep_request *request, struct privsep_reply *reply)
{
	struct stat info = { 0 };
	int held = open_mapped(request, &info);

	if (held < 0)
		return held;
	int copy = memfd_create("library", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	int err = copy < 0 ? -errno : copy_and_seal(held, (size_t)info.st_size, copy);
	const struct libssl_identity identity = { info.st_dev, info.st_ino };

	if (copy >= 0)
		reply->fds[reply->fd_count++] = copy;
	buffer_add(&reply->data, bytes_make(&identity, sizeof(identity)));
	close(held);
	return err;
}

/* From a file such as "9\n" or "config:0\n". */
static bool read_number(const char *path, uint64_t max, uint64_t *number)
{
	struct buffer file = { 0 };
	bool found = file_read_at(AT_FDCWD, path, 64, &file) == 0;
	struct bytes text = bytes_trim(buffer_bytes(&file));

	if (bytes_starts(text, BYTES("config:")))
		bytes_split(&text, ':');
	found = found && bytes_to_number(text, max, number);
	buffer_free(&file);
	return found;
}

/* For a BPF program, one perf event on one processor probes every process on all processors. */
static int open_probes(int held, uint64_t size, struct bytes sites, struct privsep_reply *reply)
{
	char path[PATH_SIZE];
	uint64_t type, return_bit;
	struct libssl_site site;

	if (!read_number(UPROBES "type", UINT32_MAX, &type) ||
	    !read_number(UPROBES "format/retprobe", 63, &return_bit))
		return -EOPNOTSUPP;
	for (; sites.len; sites = bytes_after(sites, sizeof(site))) {
		memcpy(&site, sites.p, sizeof(site));
		if (site.offset >= size || site.at_return > 1)
			return -EINVAL;
		struct perf_event_attr event = { .type = (uint32_t)type,
			                         .size = sizeof(event),
			                         .config = site.at_return << return_bit,
			                         .uprobe_path = (uintptr_t)path_of_fd(path, held),
			                         .probe_offset = site.offset };
		long fd = syscall(SYS_perf_event_open, &event, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);
		if (fd < 0)
			return -errno;
		reply->fds[reply->fd_count++] = (int)fd;
	}
	return 0;
}

static int serve_probe(const struct privsep_request *request, struct privsep_reply *reply)
{
	struct stat info = { 0 };

	if (request->more.len % sizeof(struct libssl_site) ||
	    request->more.len / sizeof(struct libssl_site) > PRIVSEP_MAX_FDS)
		return -EINVAL;
	int held = open_mapped(request, &info);
	if (held < 0)
		return held;
	int err = info.st_dev == request->numbers[1] && info.st_ino == request->numbers[2]
	                  ? open_probes(held, (uint64_t)info.st_size, request->more, reply)
	                  : -ESRCH;
	close(held);
	return err;
}

const struct privsep_handler libssl_list_handler = {
	.name = "libssl_list",
	.serve = serve_list,
	.capabilities = INSPECT_CAPABILITIES,
};

/* These two open a file that the agent chose, perhaps on a mount that never answers. */
const struct privsep_handler libssl_copy_handler = {
	.name = "libssl_copy",
	.serve = serve_copy,
	.capabilities = LIBSSL_CAPABILITIES,
	.syscalls = "sendfile",
	.may_hang = true,
};

const struct privsep_handler libssl_probe_handler = {
	.name = "libssl_probe",
	.serve = serve_probe,
	.capabilities = LIBSSL_CAPABILITIES,
	.syscalls = "perf_event_open",
	.may_hang = true,
};
