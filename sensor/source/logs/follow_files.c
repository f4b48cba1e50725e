#include "source/logs/follow_files.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/input_codec.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "privsep/privsep.h"
#include "privsep/privsep_files.h"
#include "source/logs/checkpoint.h"

/* Counts and warns once for each file, although every scan meets it again. */
static void refuse(struct follower *f, const char *path, const char *why)
{
	struct follow_name *name = follow_names_get(&f->names, path, false);

	if (!name) {
		f->overflow++;
		return;
	}
	if (name->refused)
		return;
	name->refused = true;
	counter_add(&f->counters[UNREADABLE], 1);
	log_warning("%s: cannot follow it: %s", name->path, why);
}

static struct tail *find_tail(struct follower *f, const struct stat *info)
{
	for (struct tail *t = f->tails; t < f->tails + f->count; t++)
		if (t->device == info->st_dev && t->at.inode == info->st_ino)
			return t;
	return NULL;
}

static struct bytes read_head(int fd, uint8_t head[CHECKPOINT_HEAD])
{
	ssize_t n = pread(fd, head, CHECKPOINT_HEAD, 0);

	return bytes_make(head, n > 0 ? (size_t)n : 0);
}

static const char *explain(int cause)
{
	if (cause == ELOOP)
		return "it is one user's link to another's file, or a loop of links";
	return cause == EMLINK ? "it is a hard link in a folder that others write to"
	                       : strerror(cause);
}

/*
 * Whoever may write in a log's folder must not lead the daemon to another's file, nor make it
 * wait on a pipe. So what counts is the file that was opened, not an earlier look at its name.
 * Returns the descriptor, or -1 and the reason, which is NULL if the file is gone.
 */
static int open_log(const char *file, struct stat *info, const char **why)
{
	const int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
	struct stat link = { 0 };
	int fd = privsep_open(file, flags | O_NOFOLLOW);

	if (fd < 0 && errno == ELOOP && !privsep_lstat(file, &link))
		fd = privsep_open(file, flags);
	if (fd < 0 || fstat(fd, info))
		*why = errno == ENOENT ? NULL : explain(errno);
	else if (!S_ISREG(info->st_mode))
		*why = "it is no regular file";
	else if (link.st_uid && link.st_uid != privsep_starter() && link.st_uid != info->st_uid)
		*why = explain(ELOOP);
	else
		return fd;
	if (fd >= 0)
		close(fd);
	return -1;
}

/* Follows `file` as the log that `from` names, past the records that it counts. */
static struct tail *add_tail(struct follower *f, const char *file, const struct checkpoint *from)
{
	uint8_t head[CHECKPOINT_HEAD];
	struct stat info;

	if (f->count == MAX_FILES) {
		refuse(f, from->path, "512 files are followed already; narrow the pattern");
		return NULL;
	}
	const char *why = NULL;
	int fd = open_log(file, &info, &why);
	if (fd < 0) {
		if (why)
			refuse(f, from->path, why);
		return NULL;
	}
	struct follow_name *name = follow_names_get(&f->names, from->path, true);
	if (!name) {
		close(fd);
		return NULL;
	}
	name->files++;
	struct tail *t = &f->tails[f->count++];
	*t = (struct tail){ .at = *from,
		            .device = info.st_dev,
		            .fd = fd,
		            .has_more = true,
		            .last_active = timestamp_monotonic(),
		            .compressed = input_codec_for(read_head(fd, head)) != NULL };
	t->name = name;
	t->at.path = name->path;
	t->at.inode = info.st_ino;
	t->at.size = (uint64_t)info.st_size;
	name->refused = false;
	return t;
}

void follow_close_reader(struct tail *t)
{
	log_reader_close(t->reader);
	input_close(t->input);
	t->reader = NULL;
	t->input = NULL;
}

void follow_remove_tail(struct follower *f, struct tail *t)
{
	follow_close_reader(t);
	close(t->fd);
	t->name->files--;
	memmove(t, t + 1, (size_t)(f->tails + --f->count - t) * sizeof(*t));
}

static bool is_output(const struct follower *f, const char *path)
{
	for (size_t i = 0; i < f->options.excluded.count; i++)
		if (file_is_same(path, f->options.excluded.items[i]))
			return true;
	return false;
}

/* Rotation */

static bool has_head(const char *file, const struct checkpoint *c)
{
	struct input *input = NULL;
	struct error ignored;
	struct bytes start;
	struct stat info;
	const char *why;
	int fd = open_log(file, &info, &why);

	if (fd < 0)
		return false;
	bool same = !input_open_fd(&input, fd, file, &ignored) &&
	            !input_peek(input, c->head_len, &start, &ignored) &&
	            checkpoint_has_head(c, start);

	input_close(input);
	close(fd);
	return same;
}

/* The files beside a log whose names start with the first `len` bytes of its path. */
static void list_relatives(const char *path, size_t len, glob_t *found)
{
	struct buffer pattern = { 0 };

	for (size_t i = 0; i < len; i++) {
		if (strchr("*?[\\", path[i]))
			buffer_add_byte(&pattern, '\\');
		buffer_add_byte(&pattern, (uint8_t)path[i]);
	}
	buffer_add_byte(&pattern, '*');
	privsep_glob(buffer_text(&pattern), 0, found);
	buffer_free(&pattern);
}

static bool is_free_file(struct follower *f, const char *path, struct stat *info)
{
	return !privsep_stat(path, info) && S_ISREG(info->st_mode) && !find_tail(f, info) &&
	       !is_output(f, path);
}

/* Finds a log in its folder: the file itself under any name, or else a copy with a like name. */
static struct tail *find_again(struct follower *f, const struct checkpoint *c)
{
	const char *base = (const char *)bytes_basename(bytes_of(c->path)).p, *best = NULL;
	size_t folder = (size_t)(base - c->path), stem = folder + strcspn(base, ".");
	int64_t newest = INT64_MIN;
	struct stat info;
	glob_t found;

	list_relatives(c->path, folder, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *file = found.gl_pathv[i];

		if (!is_free_file(f, file, &info))
			continue;
		bool itself = info.st_ino == c->inode && (uint64_t)info.st_size >= c->size;
		bool copy = c->head_len && info.st_ino != c->inode &&
		            strncmp(file, c->path, stem) == 0 && strcmp(file, c->path) != 0;
		int64_t rank = itself ? INT64_MAX : info.st_mtime;
		if ((itself || copy) && rank > newest && has_head(file, c)) {
			best = file;
			newest = rank;
		}
	}
	struct tail *t = best ? add_tail(f, best, c) : NULL;
	globfree(&found);
	if (!t && c->head_len) {
		counter_add(&f->counters[LOST], 1);
		log_warning("%s: was truncated or removed, and no copy lies beside it; whatever "
		            "followed line %ju was not read",
		            c->path, (uintmax_t)c->position.line);
	}
	return t;
}

const char *follow_pattern_of(const struct follower *f, const char *path)
{
	for (size_t i = 0; i < f->options.patterns.count; i++)
		if (!fnmatch(f->options.patterns.items[i], path, FNM_PATHNAME) ||
		    !strcmp(f->options.patterns.items[i], path))
			return f->options.patterns.items[i];
	return NULL;
}

static void restore(void *context, const struct checkpoint *c, int64_t written)
{
	(void)written;
	if (follow_pattern_of(context, c->path))
		find_again(context, c);
}

static int oldest_first(const void *a, const void *b, void *name_len)
{
	size_t len = *(size_t *)name_len;

	return rotation_compare(*(char *const *)a + len, *(char *const *)b + len);
}

/* Logs that began and were rotated while nothing followed them: NAME.1, NAME-20260310.gz. */
static void add_missed(void *context, const struct checkpoint *c, int64_t written)
{
	struct follower *f = context;
	size_t len = strlen(c->path);
	struct stat info;
	glob_t found;

	if (!follow_pattern_of(f, c->path))
		return;
	list_relatives(c->path, len, &found);
	if (found.gl_pathc)
		qsort_r(found.gl_pathv, found.gl_pathc, sizeof(char *), oldest_first, &len);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *file = found.gl_pathv[i], *suffix = file + len;

		if (suffix[0] && strchr(".-_", suffix[0]) && ascii_is_digit((uint8_t)suffix[1]) &&
		    is_free_file(f, file, &info) && info.st_mtime >= written)
			add_tail(f, file, &(struct checkpoint){ .path = c->path });
	}
	globfree(&found);
}

void follow_resume(struct follower *f)
{
	struct error why;

	if (checkpoints_read(f->options.checkpoint_file, restore, f, &why) ||
	    checkpoints_read(f->options.checkpoint_file, add_missed, f, &why))
		log_warning("%s; logs with no checkpoint are read from their start", why.text);
}

bool follow_look_at(struct tail *t)
{
	uint8_t bytes[CHECKPOINT_HEAD];
	struct stat info;

	if (t->compressed || fstat(t->fd, &info))
		return true;
	struct bytes head = read_head(t->fd, bytes);
	if ((uint64_t)info.st_size < t->at.size || !checkpoint_has_head(&t->at, head))
		return false;
	if ((uint64_t)info.st_size > t->at.size) {
		t->last_active = timestamp_monotonic();
		t->has_more = true;
	}
	t->at.size = (uint64_t)info.st_size;
	if (head.len > t->at.head_len)
		checkpoint_set_head(&t->at, head);
	return true;
}

void follow_leave_truncated(struct follower *f, struct tail *t)
{
	struct checkpoint at = t->at;

	counter_add(&f->counters[ROTATIONS], 1);
	follow_remove_tail(f, t);
	at.size = UINT64_MAX; /* so that the file itself is not taken for it */
	find_again(f, &at);
	f->next_scan = 0;
}

/* Finding files */

static void take_match(struct follower *f, const char *path)
{
	struct stat info;

	if (privsep_stat(path, &info)) {
		int cause = errno;

		if (cause == EACCES || cause == ELOOP || cause == EMLINK)
			refuse(f, path, explain(cause));
		return;
	}
	struct tail *t = find_tail(f, &info);
	if (!t && (!S_ISREG(info.st_mode) || is_output(f, path))) {
		refuse(f, path,
		       S_ISREG(info.st_mode) ? "it is an output of this daemon"
		                             : "it is no regular file");
		return;
	}
	/* A compressed file is a rotated log, whose records were read under the live name. */
	struct bytes text = bytes_make(path, strlen(path));
	if (!t && (bytes_ends(text, BYTES(".gz")) || bytes_ends(text, BYTES(".zst"))))
		return;
	if (t || (t = add_tail(f, path, &(struct checkpoint){ .path = path })))
		t->named = true;
}

/* Files with no remembered name cannot be told apart, so only a rise in their number counts. */
static void count_overflow(struct follower *f)
{
	if (f->overflow && !f->last_overflow)
		log_warning("%zu more files cannot be followed; narrow the pattern", f->overflow);
	if (f->overflow > f->last_overflow)
		counter_add(&f->counters[UNREADABLE], f->overflow - f->last_overflow);
	f->last_overflow = f->overflow;
	f->overflow = 0;
}

void follow_scan(struct follower *f)
{
	bool was_named[MAX_FILES] = { 0 };

	for (size_t i = 0; i < f->count; i++) {
		was_named[i] = f->tails[i].named;
		f->tails[i].named = false;
	}
	for (size_t i = 0; i < f->options.patterns.count; i++) {
		glob_t found;

		privsep_glob(f->options.patterns.items[i], GLOB_NOCHECK, &found);
		for (size_t k = 0; k < found.gl_pathc; k++)
			take_match(f, found.gl_pathv[k]);
		globfree(&found);
	}
	for (size_t i = 0; i < f->count; i++) {
		if (was_named[i] && !f->tails[i].named) {
			f->tails[i].last_active = timestamp_monotonic();
			counter_add(&f->counters[ROTATIONS], 1);
		}
	}
	follow_names_sweep(&f->names);
	count_overflow(f);
	counter_set(&f->counters[FILES], f->count);
}
