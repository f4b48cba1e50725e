#include "source/process/heap_search.h"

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
#define OVERLAP HEAP_SEARCH_OVERLAP
#define MIN_REQUEST 3 /* characters that tell a request from the object behind a string */

_Static_assert(OVERLAP >= OLD_TEXT_AT + MODULE_NAME_MAX + sizeof("/__init__.py"), "a name fits");

/*
 * The search for modules. An imported module leaves its name, as a Python str, and the path of its
 * file. Text that only mentions it, such as a command line or a rule, does not hold both.
 */
struct module_search {
	const struct framework_indicators *memory_modules;
	bool is_length[MODULE_NAME_MAX + 1];
	bool has_name[MEMORY_MODULES_MAX], has_file[MEMORY_MODULES_MAX];
	size_t best;
	bool is_node;
};

struct heap_search {
	heap_visit_fn *visit;
	void *context;
	struct heap_search_limits left;
	int memory, pagemap;
	size_t page;
	bool done, cut;
	uint8_t *window; /* OVERLAP, then CHUNK */
	uint64_t window_end;
};

static bool is_text_at(struct bytes data, size_t at, struct bytes name)
{
	struct bytes rest = bytes_after(data, at);

	return rest.len > name.len && !rest.p[name.len] && bytes_starts(rest, name);
}

static void find_names(struct module_search *s, struct bytes data)
{
	for (size_t at = 0; at + sizeof(uint64_t) <= data.len; at += sizeof(uint64_t)) {
		uint64_t length;

		memcpy(&length, data.p + at, sizeof(length));
		if (length > MODULE_NAME_MAX || !s->is_length[length])
			continue;
		for (size_t i = 0; i < s->best; i++) {
			struct bytes name = s->memory_modules->items[i].module;

			if (name.len == length && (is_text_at(data, at + NEW_TEXT_AT, name) ||
			                           is_text_at(data, at + OLD_TEXT_AT, name)))
				s->has_name[i] = true;
		}
	}
}

bool heap_search_is_path_of(struct bytes path, struct bytes module)
{
	if (path.len <= module.len || path.p[path.len - module.len - 1] != '/')
		return false;
	path = bytes_after(path, path.len - module.len);
	for (size_t i = 0; i < module.len; i++)
		if (path.p[i] != (module.p[i] == '.' ? '/' : module.p[i]))
			return false;
	return true;
}

static void find_files(struct module_search *s, struct bytes data)
{
	const uint8_t *end = data.p + data.len;

	for (const uint8_t *at = data.p; (at = memchr(at, '.', (size_t)(end - at))); at++) {
		struct bytes path = bytes_first(data, (size_t)(at - data.p));

		if (!is_text_at(data, path.len, BYTES(".py")))
			continue;
		if (bytes_ends(path, BYTES("/__init__")))
			path.len -= strlen("/__init__");
		for (size_t i = 0; i < s->best; i++)
			s->has_file[i] |=
				heap_search_is_path_of(path, s->memory_modules->items[i].module);
	}
}

static bool is_in_path(uint8_t c)
{
	return c > ' ' && c < 0x7f && c != '"' && c != '\'';
}

/* Node keeps each ES module under its file: URL. `before` is the text up to node_modules. */
static bool ends_in_file_url(struct bytes before)
{
	for (size_t at = before.len;
	     at-- && before.len - at < PATH_MAX && is_in_path(before.p[at]);)
		if (bytes_starts(bytes_after(before, at), BYTES("file://")))
			return true;
	return false;
}

/* Node keeps each require() under the caller's folder, a NUL, and what was asked for. */
static bool is_require_key(struct bytes text, struct bytes file)
{
	struct bytes folder = bytes_first(file, bytes_find_last(file, '/'));
	struct bytes request = bytes_first(bytes_after(text, folder.len + 1), MIN_REQUEST);

	for (size_t i = 0; i < request.len; i++)
		if (!is_in_path(request.p[i]))
			return false;
	return request.len == MIN_REQUEST && is_text_at(text, 0, folder);
}

/* A bundler holds a file's path too, but not under the keys of Node's loaders. */
static void find_scripts(struct module_search *s, struct bytes data)
{
	const struct bytes folder = BYTES("/node_modules/");

	for (size_t at = 0; (at += bytes_search(bytes_after(data, at), folder)) < data.len; at++) {
		struct bytes below = bytes_after(data, at + folder.len);

		for (size_t i = 0; i < s->best; i++) {
			struct bytes file = s->memory_modules->items[i].module;

			if (bytes_find_last(file, '/') >= file.len)
				continue;
			bool is_file = bytes_starts(below, file);
			s->has_file[i] |= is_file;
			s->has_name[i] |= is_require_key(below, file) ||
			                  (is_file && ends_in_file_url(bytes_first(data, at)));
		}
	}
}

static bool find_modules(void *context, struct bytes data)
{
	struct module_search *s = context;

	if (s->is_node) {
		find_scripts(s, data);
	} else {
		find_names(s, data);
		find_files(s, data);
	}
	for (size_t i = 0; i < s->best; i++)
		if (s->has_name[i] && s->has_file[i])
			s->best = i;
	return s->best;
}

static void search(struct heap_search *s, uint64_t address, size_t size)
{
	ssize_t got = pread(s->memory, s->window + OVERLAP, size, (off_t)address);

	if (got <= 0) /* It was unmapped meanwhile. */
		return;
	struct bytes data = bytes_make(s->window, OVERLAP + (size_t)got);
	if (address != s->window_end)
		data = bytes_after(data, OVERLAP);
	s->done = !s->visit(s->context, data);
	memmove(s->window, s->window + got, OVERLAP);
	s->window_end = address + (size_t)got;
}

/* Reading a page that is swapped out or was never touched would make the process grow. */
static void search_resident(struct heap_search *s, uint64_t address, size_t pages)
{
	uint64_t entries[CHUNK / MIN_PAGE] = { 0 };

	if (pread(s->pagemap, entries, pages * sizeof(*entries),
	          (off_t)(address / s->page * sizeof(*entries))) <= 0)
		return;
	for (size_t first = 0, end; first < pages && !s->cut; first = end + 1) {
		for (end = first; end < pages && entries[end] & PAGE_PRESENT;)
			end++;
		size_t size = (end - first) * s->page;

		s->cut = size > s->left.bytes;
		if (size && !s->cut) {
			s->left.bytes -= size;
			search(s, address + first * s->page, size);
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
static void search_mapping(struct heap_search *s, struct bytes line)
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
	for (; at < end && !s->done && !s->cut; at += CHUNK) {
		s->cut = timestamp_monotonic() > s->left.deadline;
		search_resident(s, at, (end - at < CHUNK ? end - at : CHUNK) / s->page);
	}
}

/*
 * From the highest address down: mappings grow downwards, and a program imports before it loads
 * data.
 */
static void search_mappings(struct heap_search *s, struct bytes maps)
{
	while (maps.len && !s->done && !s->cut) {
		const uint8_t *newline = memrchr(maps.p, '\n', maps.len);
		size_t before = newline ? (size_t)(newline - maps.p) : 0;

		search_mapping(s, bytes_after(maps, newline ? before + 1 : 0));
		maps.len = before;
	}
}

static bool contains(struct bytes text, const char *part)
{
	return text.len && memmem(text.p, text.len, part, strlen(part));
}

static bool is_program(int folder, const char *pattern)
{
	char path[PATH_MAX];
	ssize_t size = readlinkat(folder, "exe", path, sizeof(path));
	struct bytes name = bytes_basename(bytes_make(path, size < 0 ? 0 : (size_t)size));

	return bytes_glob(bytes_of(pattern), bytes_split(&name, ' '));
}

/* An embedded interpreter shows by its library, and a renamed one by its extension modules. */
static bool is_python(int folder, struct bytes maps)
{
	return is_program(folder, "python*") || contains(maps, "/libpython3") ||
	       contains(maps, ".cpython-3");
}

static bool is_node(int folder, struct bytes maps)
{
	return is_program(folder, "node") || is_program(folder, "nodejs") ||
	       contains(maps, "/libnode.so");
}

/* The window is a mapping of its own, so that no core dump or later allocation gets its bytes. */
static enum heap_search_outcome search_process(struct heap_search *s, int folder, struct bytes maps)
{
	enum heap_search_outcome outcome = HEAP_SEARCH_FAILED;

	s->memory = openat(folder, "mem", O_RDONLY | O_CLOEXEC);
	s->pagemap = openat(folder, "pagemap", O_RDONLY | O_CLOEXEC);
	s->window = mmap(NULL, OVERLAP + CHUNK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
	                 -1, 0);
	if (s->window != MAP_FAILED) {
		madvise(s->window, OVERLAP + CHUNK, MADV_DONTDUMP);
		if (s->memory >= 0 && s->pagemap >= 0) {
			search_mappings(s, maps);
			outcome = s->cut ? HEAP_SEARCH_CUT : HEAP_SEARCH_WHOLE;
		}
		explicit_bzero(s->window, OVERLAP + CHUNK);
		munmap(s->window, OVERLAP + CHUNK);
	}
	if (s->memory >= 0)
		close(s->memory);
	if (s->pagemap >= 0)
		close(s->pagemap);
	return outcome;
}

/* Node is searched too if `found_node` is given, which is set before the first visit. */
static enum heap_search_outcome visit_process(uint32_t pid, struct heap_search_limits limits,
                                              heap_visit_fn *visit, void *context, bool *found_node)
{
	struct heap_search s = { .visit = visit,
		                 .context = context,
		                 .left = limits,
		                 .page = (size_t)sysconf(_SC_PAGESIZE) };
	enum heap_search_outcome outcome = HEAP_SEARCH_NOT_PYTHON;
	struct buffer maps = { 0 };
	char path[sizeof("/proc/4294967295")];

	snprintf(path, sizeof(path), "/proc/%u", pid);
	int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0)
		return outcome;
	int err = file_read_at(folder, "maps", MAX_MAPS, &maps);
	if (found_node)
		*found_node = !err && is_node(folder, buffer_bytes(&maps));
	if (err && err != -ENOENT && err != -ESRCH)
		outcome = HEAP_SEARCH_FAILED;
	else if ((found_node && *found_node) || (!err && is_python(folder, buffer_bytes(&maps))))
		outcome = search_process(&s, folder, buffer_bytes(&maps));
	buffer_free(&maps);
	close(folder);
	return outcome;
}

enum heap_search_outcome heap_search_visit(uint32_t pid, struct heap_search_limits limits,
                                           heap_visit_fn *visit, void *context)
{
	return visit_process(pid, limits, visit, context, NULL);
}

struct heap_search_result heap_search_find(uint32_t pid,
                                           const struct framework_indicators *memory_modules,
                                           struct heap_search_limits limits)
{
	struct module_search s = { .memory_modules = memory_modules,
		                   .best = memory_modules->count };

	for (size_t i = 0; i < memory_modules->count; i++)
		s.is_length[memory_modules->items[i].module.len] = true;
	enum heap_search_outcome outcome = visit_process(pid, limits, find_modules, &s, &s.is_node);
	return (struct heap_search_result){ outcome, s.best };
}
