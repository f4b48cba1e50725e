#include "source/process/secret_files.h"

#include <errno.h>
#include <limits.h>

#define SHORT_HINT 4

struct alias {
	size_t size;
	uint8_t path[];
};

int secret_files_init(struct secret_files *t, struct counter *evictions)
{
	int err = lru_init(&t->secret_aliases, SECRET_FILE_ALIASES_MAX, evictions);

	return err ? err : lru_init(&t->other_aliases, SECRET_FILE_ALIASES_MAX, evictions);
}

void secret_files_free(struct secret_files *t)
{
	lru_free(&t->secret_aliases);
	lru_free(&t->other_aliases);
	arena_free(&t->arena);
}

static const struct bytes *copy_patterns(struct arena *arena, const struct bytes *from,
                                         size_t count)
{
	struct bytes *to = arena_array(arena, count + 1, sizeof(*to));

	for (size_t i = 0; to && i < count; i++) {
		struct bytes pattern =
			bytes_after(from[i], bytes_starts(from[i], BYTES("~/")) ? 2 : 0);
		bool rooted =
			bytes_starts(pattern, BYTES("/")) || bytes_starts(pattern, BYTES("*"));

		to[i] = arena_join(
			arena, (struct bytes[]){ rooted ? BYTES("") : BYTES("*/"), pattern }, 2);
		if (!to[i].p)
			return NULL;
	}
	return to;
}

int secret_files_set(struct secret_files *t, const struct secret_file_row *rows, size_t count)
{
	struct arena arena = { 0 };
	struct secret_file_row *copy = arena_array(&arena, count + 1, sizeof(*copy));

	for (size_t i = 0; copy && i < count; i++) {
		copy[i] = rows[i];
		copy[i].paths = copy_patterns(&arena, rows[i].paths, rows[i].path_count);
		copy[i].exceptions =
			copy_patterns(&arena, rows[i].exceptions, rows[i].exception_count);
		if (!copy[i].paths || !copy[i].exceptions)
			copy = NULL;
	}
	if (!copy) {
		arena_free(&arena);
		return -ENOMEM;
	}
	arena_free(&t->arena);
	t->arena = arena;
	t->rows = copy;
	t->count = count;
	return 0;
}

/* 0 if too little of the name's start is fixed. */
static uint64_t hint_of(struct bytes name)
{
	size_t fixed = bytes_find(name, '*');
	uint64_t hint = 0;

	if (fixed >= sizeof(hint))
		memcpy(&hint, name.p, sizeof(hint));
	else if (fixed && fixed == name.len)
		memcpy(&hint, name.p, fixed);
	else if (fixed >= SHORT_HINT)
		memcpy(&hint, name.p, SHORT_HINT);
	return hint;
}

size_t secret_files_hints(const struct secret_files *t, uint64_t *hints, size_t max)
{
	size_t count = 0;

	for (const struct secret_file_row *row = t->rows; row < t->rows + t->count; row++) {
		for (size_t i = 0; i < row->path_count && count < max; i++) {
			struct bytes name = bytes_basename(row->paths[i]);
			size_t before = row->paths[i].len - name.len;
			uint64_t hint = hint_of(name);

			if (!hint && before)
				hint = hint_of(
					bytes_basename(bytes_first(row->paths[i], before - 1)));
			if (hint)
				hints[count++] = hint;
		}
	}
	return count;
}

static bool any_matches(const struct bytes *patterns, size_t count, struct bytes path)
{
	for (size_t i = 0; i < count; i++)
		if (bytes_glob(patterns[i], path))
			return true;
	return false;
}

static bool is_listed(const struct secret_files *t, struct bytes path)
{
	for (const struct secret_file_row *row = t->rows; row < t->rows + t->count; row++)
		if (any_matches(row->paths, row->path_count, path) &&
		    !any_matches(row->exceptions, row->exception_count, path))
			return true;
	return false;
}

/* What the path was before the file, or a folder above it, got its name; or the path itself. */
static struct bytes former_path(struct secret_files *t, struct arena *arena, struct bytes path)
{
	if (!t->secret_aliases.table.count && !t->other_aliases.table.count)
		return path;
	for (size_t end = path.len; end; end--) {
		if (end < path.len && path.p[end] != '/')
			continue;
		const struct alias *a = lru_get(&t->secret_aliases, bytes_first(path, end));
		if (a || (a = lru_get(&t->other_aliases, bytes_first(path, end))))
			return arena_join(arena,
			                  (struct bytes[]){ bytes_make(a->path, a->size),
			                                    bytes_after(path, end) },
			                  2);
	}
	return path;
}

struct bytes secret_files_match(struct secret_files *t, struct arena *arena, struct bytes path)
{
	if (is_listed(t, path))
		return path;
	struct bytes former = former_path(t, arena, path);
	return former.p != path.p && is_listed(t, former) ? former : bytes_make(NULL, 0);
}

void secret_files_note_alias(struct secret_files *t, struct arena *arena, struct bytes from,
                             struct bytes to)
{
	struct bytes secret = secret_files_match(t, arena, from);
	struct bytes former = secret.len ? secret : former_path(t, arena, from);
	struct alias *a = former.len && former.len < PATH_MAX
	                          ? lru_put(secret.len ? &t->secret_aliases : &t->other_aliases, to,
	                                    sizeof(*a) + former.len)
	                          : NULL;

	if (a) {
		a->size = former.len;
		memcpy(a->path, former.p, former.len);
	}
}

struct bytes secret_files_absolute(struct arena *arena, struct bytes folder, struct bytes name)
{
	struct bytes parts[] = { bytes_starts(name, BYTES("/")) ? BYTES("") : folder, name };
	uint8_t *path = arena_alloc(arena, folder.len + name.len + 2);
	size_t size = 0;

	for (size_t i = 0; path && i < COUNT_OF(parts); i++) {
		while (parts[i].len) {
			struct bytes step = bytes_split(&parts[i], '/');

			if (bytes_equal(step, BYTES(".."))) {
				size = bytes_find_last(bytes_make(path, size), '/');
			} else if (step.len && !bytes_equal(step, BYTES("."))) {
				path[size++] = '/';
				memcpy(path + size, step.p, step.len);
				size += step.len;
			}
		}
	}
	return bytes_make(path, size);
}
