
#include "output/sink/sink_file.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "output/format/terminal.h"
#include "privsep/privsep_files.h"

#define APPEND_FLAGS (O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY)
#define ROTATE_AGAIN_AFTER (10 * SECOND)

struct file_sink {
	struct sink sink;
	struct sink_options options;
	int fd;
	bool regular;
	bool linked;                /* it had a name when it was opened */
	bool mid_line;              /* the file ends in part of a line */
	int64_t rotation_failed_at; /* or 0 */
	struct buffer chunk;
	char path[];
};

static void file_close(struct sink *sink)
{
	struct file_sink *f = CONTAINER_OF(sink, struct file_sink, sink);

	if (f->fd >= 0 && !sink->is_stdout)
		close(f->fd);
	buffer_free(&f->chunk);
	free(f);
}

/* Whether the last line is unfinished, as after a crash. The next record must not join it. */
static bool ends_mid_line(const char *path, off_t size)
{
	int fd = size ? privsep_open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	char last = '\n';

	if (fd < 0)
		return false;
	bool torn = pread(fd, &last, 1, size - 1) == 1 && last != '\n';
	close(fd);
	return torn;
}

static int file_open(struct sink **out, const struct sink_options *options, struct error *error)
{
	bool is_stdout = strcmp(options->destination, "-") == 0;
	const char *name = is_stdout ? "standard output" : options->destination;
	size_t size = strlen(name) + 1;
	struct file_sink *f = calloc(1, sizeof(*f) + size);
	struct stat info;

	if (!f)
		return error_no_memory(error);
	memcpy(f->path, name, size);
	f->sink = (struct sink){ .ops = &file_sink_ops, .name = f->path, .is_stdout = is_stdout };
	f->options = *options;
	f->fd = is_stdout ? STDOUT_FILENO : privsep_open(name, APPEND_FLAGS);
	if (f->fd < 0 || fstat(f->fd, &info)) {
		error_format(error, "cannot write to %s: %s", name, strerror(errno));
		file_close(&f->sink);
		return -EIO;
	}
	f->regular = S_ISREG(info.st_mode);
	f->linked = info.st_nlink > 0;
	f->mid_line = f->regular && !is_stdout && ends_mid_line(name, info.st_size);
	f->sink.is_pipe = S_ISFIFO(info.st_mode) || S_ISSOCK(info.st_mode);
	f->sink.terminal_fd = isatty(f->fd) ? f->fd : -1;
	*out = &f->sink;
	return 0;
}

static bool has_its_name(const struct file_sink *f, int look(const char *, struct stat *))
{
	struct stat named, held;

	return look(f->path, &named) == 0 && fstat(f->fd, &held) == 0 &&
	       named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

static int file_reopen(struct sink *sink, struct error *error)
{
	struct file_sink *f = CONTAINER_OF(sink, struct file_sink, sink);
	struct stat info;

	if (sink->is_stdout || !f->regular || has_its_name(f, privsep_stat))
		return 0;
	/* A named pipe in the file's place must not stall the thread. */
	int fd = privsep_open(f->path, APPEND_FLAGS | O_NONBLOCK);
	if (fd < 0)
		return error_set(error, -EIO, "cannot reopen: %s", strerror(errno));
	if (fstat(fd, &info) || !S_ISREG(info.st_mode)) {
		close(fd);
		return error_set(error, -EIO, "cannot reopen: it is no longer a regular file");
	}
	close(f->fd);
	f->fd = fd;
	f->mid_line = ends_mid_line(f->path, info.st_size);
	return 0;
}

static bool name_rotated(char name[PATH_MAX], const char *path, unsigned number)
{
	errno = ENAMETOOLONG;
	return snprintf(name, PATH_MAX, number ? "%s.%u" : "%s", path, number) < PATH_MAX;
}

/*
 * PATH becomes PATH.1, and so on up to the first free number, or else over the last. So a rotation
 * that fails half way costs no further file when it is tried again.
 */
static int shift_names(const struct file_sink *f, struct error *error)
{
	char from[PATH_MAX], to[PATH_MAX];
	unsigned number = 1;

	while (number < f->options.rotate_count && name_rotated(to, f->path, number) &&
	       privsep_lstat(to, &(struct stat){ 0 }) == 0)
		number++;
	for (; number; number--)
		if (!name_rotated(from, f->path, number - 1) ||
		    !name_rotated(to, f->path, number) || privsep_rename(from, to))
			return error_set(error, -EIO, "cannot rename %s: %m", from);
	return 0;
}

/* Rotates the file. If another program has already renamed it, it is only reopened. */
static void rotate(struct file_sink *f)
{
	int64_t now = timestamp_monotonic();
	struct error why;
	int err = 0;

	if (f->rotation_failed_at && now - f->rotation_failed_at < ROTATE_AGAIN_AFTER)
		return;
	if (has_its_name(f, privsep_lstat))
		err = shift_names(f, &why);
	else if (has_its_name(f, privsep_stat))
		err = error_set(&why, -EIO, "a symbolic link is not rotated");
	if (!err)
		err = file_reopen(&f->sink, &why);
	if (err && !f->rotation_failed_at)
		log_warning("%s: %s; the file grows beyond --rotate-size", f->path, why.text);
	f->rotation_failed_at = err ? now : 0;
}

static bool is_named_file(const struct file_sink *f)
{
	return f->regular && !f->sink.is_stdout;
}

/* The bytes that the file may still take. A record is never split, so an empty one takes any. */
static size_t room_in_file(const struct file_sink *f)
{
	uint64_t cap = f->options.rotate_bytes;
	struct stat info;

	if (!cap || !is_named_file(f) || fstat(f->fd, &info))
		return SIZE_MAX;
	return (uint64_t)info.st_size < cap ? (size_t)(cap - (uint64_t)info.st_size) : 0;
}

static size_t make_room(struct file_sink *f, struct bytes record)
{
	size_t room = room_in_file(f);

	if (record.len + f->mid_line < room || room == f->options.rotate_bytes)
		return room;
	rotate(f);
	return f->rotation_failed_at ? SIZE_MAX : room_in_file(f);
}

/*
 * A reader that has stalled must not keep the daemon from ending. So it waits in poll(), and then
 * writes no more than a pipe takes at once.
 */
static size_t write_limit(const struct file_sink *f)
{
	return f->options.live && !f->regular ? PIPE_BUF : SIZE_MAX;
}

static int wait_for_room(const struct file_sink *f)
{
	struct pollfd fds[] = { { .fd = f->fd, .events = POLLOUT },
		                { .fd = f->options.cancel_fd, .events = POLLIN } };

	if (f->regular)
		return 0;
	if (poll(fds, COUNT_OF(fds), -1) < 0 && errno != EINTR)
		return -errno;
	return fds[1].revents ? -ECANCELED : 0;
}

static int write_chunk(struct file_sink *f, size_t *written)
{
	for (*written = 0; *written < f->chunk.len;) {
		struct bytes rest = bytes_after(buffer_bytes(&f->chunk), *written);
		int err = wait_for_room(f);

		if (err)
			return err;
		ssize_t n = write(f->fd, rest.p, bytes_first(rest, write_limit(f)).len);
		if (n >= 0)
			*written += (size_t)n;
		else if (errno != EINTR && errno != EAGAIN)
			return -errno;
	}
	return 0;
}

/* Takes back the part of a record that a full disk accepted, unless others wrote after it. */
static bool take_back(const struct file_sink *f, size_t len)
{
	off_t end = f->regular ? lseek(f->fd, 0, SEEK_CUR) : -1;
	struct stat info;

	return end >= (off_t)len && fstat(f->fd, &info) == 0 && info.st_size == end &&
	       ftruncate(f->fd, end - (off_t)len) == 0 &&
	       lseek(f->fd, end - (off_t)len, SEEK_SET) >= 0;
}

/* Writes the first records, as many as suit one write. */
static int send_some(struct file_sink *f, const struct bytes *records, size_t count, size_t *sent)
{
	size_t taken = 0, written = 0, limit = make_room(f, records[0]);

	limit = limit < write_limit(f) ? limit : write_limit(f);
	buffer_clear(&f->chunk);
	if (f->mid_line)
		buffer_add_byte(&f->chunk, '\n');
	if (f->sink.terminal_fd >= 0 && atomic_load(f->options.bar_shown))
		buffer_add_text(&f->chunk, TERMINAL_ERASE_LINE);
	size_t whole = f->chunk.len;
	do {
		buffer_add(&f->chunk, records[taken]);
		buffer_add_byte(&f->chunk, '\n');
	} while (++taken < count && f->chunk.len + records[taken].len < limit);
	int err = f->chunk.failed ? -ENOMEM : write_chunk(f, &written);

	/* A sent record leaves the spool, so it must be synced to outlive a power cut. */
	if (written && f->options.live && is_named_file(f) && fdatasync(f->fd) && errno != EINVAL) {
		err = -errno;
		f->mid_line |= !take_back(f, written);
		return err;
	}
	for (size_t i = 0; i < taken && whole + records[i].len < written; i++, ++*sent)
		whole += records[i].len + 1;
	if (written)
		f->mid_line = written > whole && !take_back(f, written - whole);
	return err;
}

/* What is written to a removed file is lost, so another takes its name. */
static int replace_if_removed(struct file_sink *f, struct error *error)
{
	struct stat info;

	if (!is_named_file(f) || !f->linked || fstat(f->fd, &info) || info.st_nlink)
		return 0;
	int err = file_reopen(&f->sink, error);
	if (!err && fstat(f->fd, &info) == 0 && !(f->linked = info.st_nlink > 0))
		return 0; /* named as /dev/fd/N, so its reader may hold it open */
	if (!err)
		log_warning("%s: was removed; writing to a new file of that name", f->path);
	return err;
}

static int file_send(struct sink *sink, const struct bytes *records, size_t count, size_t *sent,
                     struct error *error)
{
	struct file_sink *f = CONTAINER_OF(sink, struct file_sink, sink);
	int err = replace_if_removed(f, error);

	*sent = 0;
	while (!err && *sent < count) {
		err = send_some(f, records + *sent, count - *sent, sent);
		/*
		 * Only on standard output does -EPIPE end delivery: a named pipe may get a new
		 * reader.
		 */
		if (err)
			return error_set(error, err == -EPIPE && !sink->is_stdout ? -EIO : err,
			                 "cannot write: %s", strerror(-err));
	}
	return err;
}

const struct sink_ops file_sink_ops = {
	.open = file_open,
	.send = file_send,
	.reopen = file_reopen,
	.close = file_close,
};
