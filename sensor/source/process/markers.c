#include "source/process/markers.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timestamp.h"

#define MAX_MAPS ((size_t)8 << 20)
#define CHUNK ((size_t)256 << 10)
#define MIN_PAGE 4096
#define PAGE_PRESENT (1ULL << 63) /* in /proc/PID/pagemap */
/* From an ASCII str's length to its text: since Python 3.12, and before. */
#define NEW_TEXT_AT 24
#define OLD_TEXT_AT 32
/* What is kept of one read for the next, so that a str across both is seen whole. */
#define OVERLAP 256

_Static_assert(OVERLAP >= OLD_TEXT_AT + MODULE_NAME_MAX + sizeof("/__init__.py"), "a name fits");

/*
 * An imported module leaves its name, as a str, and the path of its file. Text that only mentions
 * it, such as a command line, the environment or a rule, does not hold both.
 */
struct look {
	const struct framework_signs *markers;
	struct markers_limits left;
	int memory, pagemap;
	size_t page;
	bool is_length[MODULE_NAME_MAX + 1];
	bool has_name[MARKERS_MAX], has_file[MARKERS_MAX];
	size_t best;
	bool cut;
	uint8_t *window; /* OVERLAP, then CHUNK */
	uint64_t window_end;
};

static bool is_text_at(struct bytes data, size_t at, struct bytes name)
{
	struct bytes rest = bytes_after(data, at);

	return rest.len > name.len && !rest.p[name.len] && bytes_starts(rest, name);
}

static void find_names(struct look *l, struct bytes data)
{
	for (size_t at = 0; at + sizeof(uint64_t) <= data.len; at += sizeof(uint64_t)) {
		uint64_t length;

		memcpy(&length, data.p + at, sizeof(length));
		if (length > MODULE_NAME_MAX || !l->is_length[length])
			continue;
		for (size_t i = 0; i < l->best; i++) {
			struct bytes name = l->markers->items[i].module;

			if (name.len == length && (is_text_at(data, at + NEW_TEXT_AT, name) ||
			                           is_text_at(data, at + OLD_TEXT_AT, name)))
				l->has_name[i] = true;
		}
	}
}

/* Whether "/a/b" ends the path, for the module a.b. */
static bool is_path_of(struct bytes path, struct bytes module)
{
	if (path.len <= module.len || path.p[path.len - module.len - 1] != '/')
		return false;
	path = bytes_after(path, path.len - module.len);
	for (size_t i = 0; i < module.len; i++)
		if (path.p[i] != (module.p[i] == '.' ? '/' : module.p[i]))
			return false;
	return true;
}

static void find_files(struct look *l, struct bytes data)
{
	const uint8_t *end = data.p + data.len;

	for (const uint8_t *at = data.p; (at = memchr(at, '.', (size_t)(end - at))); at++) {
		struct bytes path = bytes_first(data, (size_t)(at - data.p));

		if (!is_text_at(data, path.len, BYTES(".py")))
			continue;
		if (bytes_ends(path, BYTES("/__init__")))
			path.len -= strlen("/__init__");
		for (size_t i = 0; i < l->best; i++)
			l->has_file[i] |= is_path_of(path, l->markers->items[i].module);
	}
}

static void search(struct look *l, uint64_t address, size_t size)
{
	ssize_t got = pread(l->memory, l->window + OVERLAP, size, (off_t)address);

	if (got <= 0) /* It was unmapped meanwhile. */
		return;
	struct bytes data = bytes_make(l->window, OVERLAP + (size_t)got);
	if (address != l->window_end)
		data = bytes_after(data, OVERLAP);
	find_names(l, data);
	find_files(l, data);
	memmove(l->window, l->window + got, OVERLAP);
	l->window_end = address + (size_t)got;
	for (size_t i = 0; i < l->best; i++)
		if (l->has_name[i] && l->has_file[i])
			l->best = i;
}

/* Reading a page that is swapped out or was never touched would make the process grow. */
static void search_resident(struct look *l, uint64_t address, size_t pages)
{
	uint64_t entries[CHUNK / MIN_PAGE] = { 0 };

	if (pread(l->pagemap, entries, pages * sizeof(*entries),
	          (off_t)(address / l->page * sizeof(*entries))) <= 0)
		return;
	for (size_t first = 0, end; first < pages && !l->cut; first = end + 1) {
		for (end = first; end < pages && entries[end] & PAGE_PRESENT;)
			end++;
		size_t size = (end - first) * l->page;

		l->cut = size > l->left.bytes;
		if (size && !l->cut) {
			l->left.bytes -= size;
			search(l, address + first * l->page, size);
		}
	}
}

static uint64_t from_hex(struct bytes text)
{
	uint64_t value = 0;

	for (size_t i = 0; i < text.len; i++)
		value = value << 4 | (uint64_t)(ascii_hex_value(text.p[i]) & 15);
	return value;
}

/* A line is "begin-end permissions offset device inode name". Objects are in no file or stack. */
static void search_mapping(struct look *l, struct bytes line)
{
	uint64_t at = from_hex(bytes_split(&line, '-'));
	uint64_t end = from_hex(bytes_split(&line, ' '));

	if (!bytes_equal(bytes_split(&line, ' '), BYTES("rw-p")))
		return;
	for (int field = 0; field < 3; field++)
		bytes_split(&line, ' ');
	line = bytes_trim(line);
	if (line.len && !bytes_equal(line, BYTES("[heap]")) && !bytes_starts(line, BYTES("[anon:")))
		return;
	for (; at < end && l->best && !l->cut; at += CHUNK) {
		l->cut = timestamp_monotonic() > l->left.deadline;
		search_resident(l, at, (end - at < CHUNK ? end - at : CHUNK) / l->page);
	}
}

/* From the top: mappings grow downwards, and a program imports before it loads its data. */
static void search_mappings(struct look *l, struct bytes maps)
{
	while (maps.len && l->best && !l->cut) {
		const uint8_t *newline = memrchr(maps.p, '\n', maps.len);
		size_t before = newline ? (size_t)(newline - maps.p) : 0;

		search_mapping(l, bytes_after(maps, newline ? before + 1 : 0));
		maps.len = before;
	}
}

static bool contains(struct bytes text, const char *part)
{
	return text.len && memmem(text.p, text.len, part, strlen(part));
}

/* An embedded interpreter shows by its library, and a renamed one by its extension modules. */
static bool is_python(int folder, struct bytes maps)
{
	char path[PATH_MAX];
	ssize_t size = readlinkat(folder, "exe", path, sizeof(path));

	return bytes_starts(bytes_basename(bytes_make(path, size < 0 ? 0 : (size_t)size)),
	                    BYTES("python")) ||
	       contains(maps, "/libpython3") || contains(maps, ".cpython-3");
}

/* The window is a mapping of its own, so that no core dump or later allocation gets its bytes. */
static enum markers_outcome search_process(struct look *l, int folder, struct bytes maps)
{
	enum markers_outcome outcome = MARKERS_FAILED;

	l->memory = openat(folder, "mem", O_RDONLY | O_CLOEXEC);
	l->pagemap = openat(folder, "pagemap", O_RDONLY | O_CLOEXEC);
	l->window = mmap(NULL, OVERLAP + CHUNK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
	                 -1, 0);
	if (l->window != MAP_FAILED) {
		madvise(l->window, OVERLAP + CHUNK, MADV_DONTDUMP);
		if (l->memory >= 0 && l->pagemap >= 0) {
			search_mappings(l, maps);
			outcome = l->cut ? MARKERS_CUT : MARKERS_WHOLE;
		}
		explicit_bzero(l->window, OVERLAP + CHUNK);
		munmap(l->window, OVERLAP + CHUNK);
	}
	if (l->memory >= 0)
		close(l->memory);
	if (l->pagemap >= 0)
		close(l->pagemap);
	return outcome;
}

struct markers_result markers_find(uint32_t pid, const struct framework_signs *markers,
                                   struct markers_limits limits)
{
	struct look l = { .markers = markers,
		          .left = limits,
		          .page = (size_t)sysconf(_SC_PAGESIZE),
		          .best = markers->count };
	enum markers_outcome outcome = MARKERS_NOT_PYTHON;
	struct buffer maps = { 0 };
	char path[sizeof("/proc/4294967295")];

	for (size_t i = 0; i < markers->count; i++)
		l.is_length[markers->items[i].module.len] = true;
	snprintf(path, sizeof(path), "/proc/%u", pid);
	int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0)
		return (struct markers_result){ outcome, l.best };
	int err = file_read_at(folder, "maps", MAX_MAPS, &maps);
	if (err && err != -ENOENT && err != -ESRCH)
		outcome = MARKERS_FAILED;
	else if (!err && is_python(folder, buffer_bytes(&maps)))
		outcome = search_process(&l, folder, buffer_bytes(&maps));
	buffer_free(&maps);
	close(folder);
	return (struct markers_result){ outcome, l.best };
}
