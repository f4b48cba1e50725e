#include "source/tls/tls_files.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/thread.h"
#include "base/timestamp.h"
#include "kernel/tls_hooks.h"

#define MAX_MAPS_BYTES ((size_t)16 << 20)
#define PATH_SIZE 64

/* A change to a file's bytes changes its ctime. */
struct file_version {
	struct tls_file_id id;
	uint64_t size, changed;
};

_Static_assert(sizeof(struct file_version) == TLS_CACHE_KEY_SIZE &&
                       sizeof(struct probe_plan) == TLS_CACHE_VALUE_SIZE,
               "the cache holds plans");

bool tls_files_are_in_reach(void)
{
	unsigned long long held = thread_capabilities();

	return held & 1ULL << CAP_SYS_PTRACE &&
	       held & TLS_FILES_CAPABILITIES & ~INSPECT_CAPABILITIES;
}

const char *tls_cause_text(enum tls_cause cause)
{
	static const char *const texts[] = {
		[TLS_CAUSE_NO_LIBRARY] = "the program has no TLS library that is known",
		[TLS_CAUSE_STRIPPED] = "a TLS library has no symbols, or is of an unknown kind",
		[TLS_CAUSE_FUSE] = "a library is on a FUSE mount",
		[TLS_CAUSE_BAD_FILE] = "a library could not be analysed",
		[TLS_CAUSE_DENIED] = "the sensor lacks CAP_SYS_ADMIN or CAP_SYS_PTRACE",
		[TLS_CAUSE_SLOW] = "the program's files were not read in time",
		[TLS_CAUSE_TOO_MANY] = "too many processes or libraries are probed already",
		[TLS_CAUSE_ENDED] = "the process or its main thread ended before it was probed",
		[TLS_CAUSE_REFUSED] = "the kernel refused a probe",
		[TLS_CAUSE_UNMARKED] = "the process was not yet marked as an agent's",
	};

	return texts[(size_t)cause < COUNT_OF(texts) ? cause : TLS_CAUSE_REFUSED];
}

enum tls_cause tls_cause_of_error(int err)
{
	switch (-err) {
	case EPERM:
	case EACCES:
		return TLS_CAUSE_DENIED;
	case ESRCH:
	case ENOENT:
		return TLS_CAUSE_ENDED;
	case ETIMEDOUT:
		return TLS_CAUSE_SLOW;
	case EMFILE:
	case ENOMEM:
		return TLS_CAUSE_TOO_MANY;
	default:
		return TLS_CAUSE_REFUSED;
	}
}

/* It runs in a child, which first gives up its descriptors and capabilities. */
static int parse_powerless(int fd, size_t size, bool may_probe_returns, struct probe_plan *out)
{
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED || close_range(0, UINT_MAX, 0) || thread_keep_capabilities(0) ||
	    prctl(PR_SET_PDEATHSIG, SIGKILL))
		return EXIT_FAILURE;
	probe_plan_make(bytes_make(bytes, size), may_probe_returns, out);
	return EXIT_SUCCESS;
}

/* The agent chose the file's bytes, and can crash the child by cutting the file short. */
static bool make_plan(int held, size_t size, bool may_probe_returns, struct probe_plan *out)
{
	char path[PATH_SIZE];
	int status = -1;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", held);
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return false;
	struct probe_plan *shared =
		mmap(NULL, sizeof(*out), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = shared == MAP_FAILED ? -1 : fork();
	if (!child)
		_exit(parse_powerless(fd, size, may_probe_returns, shared));
	close(fd);
	if (child > 0 && waitpid(child, &status, 0) == child)
		*out = *shared;
	if (shared != MAP_FAILED)
		munmap(shared, sizeof(*out));
	return !status && out->count <= UPROBE_SITES_MAX;
}

static enum tls_cause analyse(struct tls_file *file, bool may_probe_returns)
{
	struct statfs system;
	struct stat info;

	if (fstatfs(file->fd, &system))
		return TLS_CAUSE_BAD_FILE;
	if (system.f_type == FUSE_SUPER_MAGIC) /* its server could stall the probes of others */
		return TLS_CAUSE_FUSE;
	if (fstat(file->fd, &info))
		return TLS_CAUSE_BAD_FILE;
	if (!S_ISREG(info.st_mode) || !info.st_size)
		return TLS_CAUSE_NONE;
	file->id = (struct tls_file_id){ info.st_dev, info.st_ino };
	const struct file_version version = { file->id, (uint64_t)info.st_size,
		                              (uint64_t)(info.st_ctim.tv_sec * SECOND +
		                                         info.st_ctim.tv_nsec) };

	if (!tls_hooks_recall(&version, &file->plan)) {
		if (!make_plan(file->fd, version.size, may_probe_returns, &file->plan))
			return TLS_CAUSE_BAD_FILE;
		tls_hooks_remember(&version, &file->plan);
	}
	return file->plan.hides_tls ? TLS_CAUSE_STRIPPED : TLS_CAUSE_NONE;
}

/*
 * Takes a line, "begin-end permissions offset device inode path", and opens its file if it is code.
 * map_files leads to the very file that is mapped: in a container, after an upgrade has deleted
 * it, and whatever its path has been made to lead to since. O_PATH wakes no device.
 */
static int open_next_code(uint32_t pid, struct bytes *maps)
{
	struct bytes line = bytes_split(maps, '\n'), range = bytes_split(&line, ' ');
	bool is_code = bytes_starts(bytes_after(bytes_split(&line, ' '), 2), BYTES("x"));
	char name[PATH_SIZE], *end;

	bytes_split(&line, ' ');
	bytes_split(&line, ' ');
	if (!is_code || !line.len || bytes_starts(line, BYTES("0 ")))
		return -ENOENT;
	unsigned long long from = strtoull((const char *)range.p, &end, 16);
	snprintf(name, sizeof(name), "map_files/%llx-%llx", from, strtoull(end + 1, NULL, 16));
	return inspect_open(pid, name, O_PATH);
}

static int read_maps(uint32_t pid, struct buffer *maps)
{
	int fd = inspect_open(pid, "maps", O_RDONLY);

	if (fd < 0)
		return fd;
	int err = file_read_fd(fd, MAX_MAPS_BYTES, maps);
	close(fd);
	if (!err && !maps->len)
		return -ESRCH;
	return err == -EFBIG ? 0 : err;
}

enum tls_cause tls_files_walk(uint32_t pid, bool may_probe_returns,
                              enum tls_cause (*visit)(void *context, const struct tls_file *file),
                              void *context)
{
	struct buffer maps = { 0 };
	int err = read_maps(pid, &maps);
	enum tls_cause first = err ? tls_cause_of_error(err) : TLS_CAUSE_NONE;
	bool any = false;

	for (struct bytes rest = buffer_bytes(&maps); !err && rest.len;) {
		struct tls_file file = { .fd = open_next_code(pid, &rest) };

		if (file.fd == -ENOENT)
			continue;
		enum tls_cause cause = file.fd < 0 ? tls_cause_of_error(file.fd)
		                                   : analyse(&file, may_probe_returns);
		if (!cause && file.plan.count) {
			any = true;
			cause = visit ? visit(context, &file) : TLS_CAUSE_NONE;
		}
		if (file.fd >= 0)
			close(file.fd);
		first = first ? first : cause;
	}
	buffer_free(&maps);
	return first || any ? first : TLS_CAUSE_NO_LIBRARY;
}

const char *tls_files_unread_cause(uint32_t pid)
{
	return tls_cause_text(tls_files_walk(pid, true, NULL, NULL));
}
