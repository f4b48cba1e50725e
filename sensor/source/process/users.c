#include "source/process/users.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"

struct user_entry {
	uint32_t uid;
	struct bytes name;
};

/* Of two names for one uid, the first in the file counts, as for getpwuid(). */
static int by_uid_then_line(const void *left, const void *right)
{
	const struct user_entry *a = left, *b = right;

	if (a->uid != b->uid)
		return a->uid < b->uid ? -1 : 1;
	return a->name.p < b->name.p ? -1 : 1;
}

static void load(struct users *u)
{
	struct buffer entries = { 0 };

	if (file_read_at(AT_FDCWD, u->path, USERS_MAX_FILE, &u->text) == -EFBIG)
		u->text.len = bytes_find_last(buffer_bytes(&u->text), '\n');
	for (struct bytes rest = buffer_bytes(&u->text); rest.len;) {
		struct bytes line = bytes_split(&rest, '\n');
		struct bytes name = bytes_split(&line, ':');
		uint64_t uid;

		bytes_split(&line, ':');
		if (!name.len || name.p[0] == '#' ||
		    !bytes_to_number(bytes_split(&line, ':'), UINT32_MAX, &uid))
			continue;
		struct user_entry entry = { (uint32_t)uid, name };
		buffer_add(&entries, bytes_make(&entry, sizeof(entry)));
	}
	free(u->entries);
	u->entries = (struct user_entry *)(void *)entries.p;
	u->count = entries.len / sizeof(*u->entries);
	if (u->count)
		qsort(u->entries, u->count, sizeof(*u->entries), by_uid_then_line);
}

static void load_if_changed(struct users *u)
{
	const struct stat *old = &u->read_from;
	struct stat info;

	if (stat(u->path, &info) || (info.st_ino == old->st_ino && info.st_size == old->st_size &&
	                             info.st_mtim.tv_sec == old->st_mtim.tv_sec &&
	                             info.st_mtim.tv_nsec == old->st_mtim.tv_nsec))
		return;
	u->read_from = info;
	load(u);
}

struct bytes users_name(struct users *u, uint32_t uid, int64_t now)
{
	if (now >= u->next_check) {
		u->next_check = now + USERS_RECHECK;
		load_if_changed(u);
	}
	size_t low = 0;
	for (size_t high = u->count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (u->entries[middle].uid < uid)
			low = middle + 1;
		else
			high = middle;
	}
	return low < u->count && u->entries[low].uid == uid ? u->entries[low].name : BYTES("");
}

void users_free(struct users *u)
{
	buffer_free(&u->text);
	free(u->entries);
	*u = (struct users){ .path = u->path };
}
