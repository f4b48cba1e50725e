/* A line that names the version, then a line a log: six numbers, and its path in hex. */
#include "source/logs/checkpoint.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"

#define NAME "checkpoints"
#define DRAFT NAME ".new"
#define FIRST_LINE "strayflow checkpoints 1"
#define MAX_FILE_SIZE ((size_t)16 << 20)

/* The key is fixed, since the next run must get the same value. */
static uint64_t hash_head(struct bytes head)
{
	return hash_bytes(&(struct hash_key){ 0 }, head);
}

void checkpoint_set_head(struct checkpoint *c, struct bytes start)
{
	start = bytes_first(start, CHECKPOINT_HEAD);
	c->head_len = start.len;
	c->head_hash = hash_head(start);
}

bool checkpoint_has_head(const struct checkpoint *c, struct bytes start)
{
	return !c->head_len || (start.len >= c->head_len &&
	                        hash_head(bytes_first(start, c->head_len)) == c->head_hash);
}

void checkpoints_begin(struct buffer *text)
{
	buffer_clear(text);
	buffer_add_text(text, FIRST_LINE "\n");
}

void checkpoints_add(struct buffer *text, const struct checkpoint *c)
{
	const uint64_t numbers[] = {
		c->inode, c->size, c->head_len, c->head_hash, c->position.records, c->position.line
	};

	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		buffer_printf(text, "%ju ", (uintmax_t)numbers[i]);
	buffer_add_hex(text, bytes_of(c->path));
	buffer_add_byte(text, '\n');
}

/* The folder is not synced: the older file that a power cut brings back only causes repeats. */
int checkpoints_write(struct checkpoint_file file, struct bytes text, struct error *error)
{
	unlinkat(file.folder, DRAFT, 0);
	int fd = openat(file.folder, DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int err = fd < 0 ? -errno : file_write_all(fd, text);
	if (!err && fdatasync(fd) && errno != EINVAL)
		err = -errno;
	if (fd >= 0 && close(fd) && !err)
		err = -errno;
	if (!err && renameat(file.folder, DRAFT, file.folder, NAME))
		err = -errno;
	return err ? error_set(error, err, "%s/" NAME ": cannot write it: %s", file.folder_path,
	                       strerror(-err))
	           : 0;
}

static bool parse_line(struct bytes line, struct checkpoint *c, struct buffer *path)
{
	uint64_t *numbers[] = {
		&c->inode,        &c->size, &c->head_len, &c->head_hash, &c->position.records,
		&c->position.line
	};

	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		if (!bytes_to_number(bytes_split(&line, ' '), UINT64_MAX, numbers[i]))
			return false;
	buffer_clear(path);
	for (; line.len >= 2; line = bytes_after(line, 2)) {
		int high = ascii_hex_value(line.p[0]), low = ascii_hex_value(line.p[1]);

		if (high < 0 || low < 0)
			return false;
		buffer_add_byte(path, (uint8_t)(high << 4 | low));
	}
	c->path = buffer_text(path);
	return !line.len && c->path[0] && c->head_len <= CHECKPOINT_HEAD;
}

size_t checkpoints_parse(struct bytes text, int64_t written, checkpoint_visit_fn *visit,
                         void *context)
{
	struct buffer path = { 0 };
	size_t damaged = bytes_equal(bytes_split(&text, '\n'), BYTES(FIRST_LINE)) ? 0 : 1;

	for (size_t line = 2; !damaged && text.len; line++) {
		struct checkpoint c = { 0 };

		if (parse_line(bytes_split(&text, '\n'), &c, &path))
			visit(context, &c, written);
		else
			damaged = line;
	}
	buffer_free(&path);
	return damaged;
}

int checkpoints_read(struct checkpoint_file file, checkpoint_visit_fn *visit, void *context,
                     struct error *error)
{
	const char *folder = file.folder_path;
	struct buffer text = { 0 };
	struct stat info = { 0 };
	int err = fstatat(file.folder, NAME, &info, 0)
	                  ? -errno
	                  : file_read_at(file.folder, NAME, MAX_FILE_SIZE, &text);
	size_t damaged =
		err ? 0 : checkpoints_parse(buffer_bytes(&text), info.st_mtime, visit, context);

	buffer_free(&text);
	if (err && err != -ENOENT)
		return error_set(error, err, "%s/" NAME ": cannot read it: %s", folder,
		                 strerror(-err));
	if (damaged == 1)
		return error_set(error, -EINVAL, "%s/" NAME ": is damaged, or of another version",
		                 folder);
	return damaged ? error_set(error, -EINVAL, "%s/" NAME ":%zu: the line is damaged", folder,
	                           damaged)
	               : 0;
}
