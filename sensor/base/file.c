#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NOCTTY)
#define READ_STEP 4096
#define MAX_FOLDER_DEPTH 32

int file_list_fd(int fd, struct buffer *names)
{
	DIR *folder = fdopendir(fd);

	buffer_clear(names);
	if (!folder) {
		int cause = errno;

		close(fd);
		return -cause;
	}
	for (struct dirent *entry; names->len <= FILE_MAX_LISTING && (entry = readdir(folder));)
		buffer_add(names, bytes_make(entry->d_name, strlen(entry->d_name) + 1));
	closedir(folder);
	return names->failed ? -ENOMEM : names->len > FILE_MAX_LISTING ? -EFBIG : 0;
}

static int open_directly(const char *path, int flags)
{
	return open(path, flags, 0600);
}

static int list_directly(const char *path, struct buffer *names)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? -errno : file_list_fd(fd, names);
}

/* One for the whole process, as its user and capabilities are. */
static struct file_access path_access = { open_directly, stat, list_directly };

void file_set_access(const struct file_access *access)
{
	path_access = *access;
}

int file_read_fd(int fd, size_t max, struct buffer *out)
{
	buffer_clear(out);
	while (out->len <= max) {
		if (!buffer_reserve(out, READ_STEP))
			return -ENOMEM;
		ssize_t n = read(fd, out->p + out->len, out->capacity - out->len);
		if (n == 0)
			return 0;
		if (n < 0 && errno != EINTR)
			return -errno;
		if (n > 0)
			out->len += (size_t)n;
	}
	out->len = max;
	return -EFBIG;
}

static int read_and_close(int fd, size_t max, struct buffer *out)
{
	buffer_clear(out);
	if (fd < 0)
		return -errno;
	int err = file_read_fd(fd, max, out);
	close(fd);
	return err;
}

int file_read_at(int dir_fd, const char *path, size_t max, struct buffer *out)
{
	return read_and_close(openat(dir_fd, path, READ_FLAGS), max, out);
}

int file_read(const char *path, size_t max, struct buffer *out, struct error *error)
{
	int err = read_and_close(path_access.open(path, READ_FLAGS), max, out);

	if (err == -EFBIG)
		return error_set(error, err, "%s: larger than the limit of %zu bytes", path, max);
	return err ? error_set(error, err, "%s: %s", path, strerror(-err)) : 0;
}

bool file_is_same(const char *a, const char *b)
{
	struct stat one, other;

	return !path_access.stat(a, &one) && S_ISREG(one.st_mode) && !path_access.stat(b, &other) &&
	       one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

int file_write_all(int fd, struct bytes data)
{
	while (data.len) {
		ssize_t n = write(fd, data.p, data.len);

		if (n >= 0)
			data = bytes_after(data, (size_t)n);
		else if (errno == EAGAIN) /* a descriptor that its other owner made non-blocking */
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}

struct walk {
	bool (*wanted)(const char *name);
	file_visit_fn *visit;
	void *context;
	struct error *error;
	struct stat above[MAX_FOLDER_DEPTH];
};

static int by_name(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Fills `sorted` with pointers into `names`, leaving out the hidden ones. */
static int list_visible(const char *path, struct buffer *names, struct buffer *sorted)
{
	int err = path_access.list(path, names);

	for (struct bytes rest = buffer_bytes(names); !err && rest.len;) {
		const uint8_t *name = bytes_split(&rest, 0).p;

		if (name[0] != '.')
			buffer_add(sorted, bytes_make(&name, sizeof(name)));
	}
	if (sorted->len)
		qsort(sorted->p, sorted->len / sizeof(char *), sizeof(char *), by_name);
	return sorted->failed ? -ENOMEM : err;
}

static int walk_folder(struct walk *w, const char *path, size_t depth);

static int walk_entry(struct walk *w, const char *path, const char *name, size_t depth)
{
	struct stat info;
	bool exists = path_access.stat(path, &info) == 0;

	/* It may be a folder, whose files must not go missing unseen. */
	if (!exists && errno == EACCES && !w->wanted(name))
		return error_set(w->error, -EACCES, "%s: %m", path);
	/* A dangling link is visited, so that its reader reports it. A FIFO would block. */
	if (!exists || S_ISREG(info.st_mode))
		return w->wanted(name) ? w->visit(w->context, path, w->error) : 0;
	if (!S_ISDIR(info.st_mode))
		return 0;
	for (size_t i = 0; i < depth; i++)
		if (w->above[i].st_dev == info.st_dev && w->above[i].st_ino == info.st_ino)
			return 0; /* a link back to a folder that is being read */
	if (depth == MAX_FOLDER_DEPTH)
		return error_set(w->error, -ELOOP, "%s: folders are nested more than %d deep", path,
		                 MAX_FOLDER_DEPTH);
	w->above[depth] = info;
	return walk_folder(w, path, depth + 1);
}

static int walk_folder(struct walk *w, const char *path, size_t depth)
{
	struct buffer names = { 0 }, sorted = { 0 }, child = { 0 };
	const char *slash = bytes_ends(bytes_of(path), BYTES("/")) ? "" : "/";
	int err = list_visible(path, &names, &sorted);
	const char *const *entries = (const char *const *)(void *)sorted.p;

	if (err)
		error_format(w->error, "%s: %s", path, strerror(-err));
	for (size_t i = 0; !err && i < sorted.len / sizeof(*entries); i++) {
		buffer_clear(&child);
		buffer_printf(&child, "%s%s%s", path, slash, entries[i]);
		err = child.failed ? error_no_memory(w->error)
		                   : walk_entry(w, buffer_text(&child), entries[i], depth);
	}
	buffer_free(&names);
	buffer_free(&sorted);
	buffer_free(&child);
	return err;
}

int file_walk(const char *path, bool (*wanted)(const char *name), file_visit_fn *visit,
              void *context, struct error *error)
{
	struct walk w = { .wanted = wanted, .visit = visit, .context = context, .error = error };

	if (path_access.stat(path, &w.above[0]) || !S_ISDIR(w.above[0].st_mode))
		return visit(context, path, error);
	return walk_folder(&w, path, 1);
}
