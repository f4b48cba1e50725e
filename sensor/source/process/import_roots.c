#include "source/process/import_roots.h"

#include "base/text.h"
#include "source/process/heap_search.h"

/* Offsets in a str (CPython's Include/cpython/unicodeobject.h). */
#define LENGTH_AT 16
#define STATE_AT 32
#define STATE_KIND(state) ((state) >> 2 & 7) /* the bytes of a character */
#define STATE_COMPACT 0x20
#define STATE_ASCII 0x40
#define MAX_HEAD 72
#define MAX_PATH_BYTES (HEAP_SEARCH_OVERLAP - MAX_HEAD - 4)

static uint64_t word_at(const uint8_t *p, size_t size)
{
	uint64_t word = 0;

	memcpy(&word, p, size);
	return word;
}

/* In a freed object, the allocator's link has replaced the count of references. */
static bool is_alive(uint64_t references)
{
	return references && (references <= UINT32_MAX || references >> 48 || references % 16);
}

/* The text as UTF-8, if it is an absolute path that ends where the str says. */
static struct bytes read_path(struct bytes text, size_t length, size_t kind, uint8_t *out)
{
	size_t size = 0;

	if (text.len < (length + 1) * kind || word_at(text.p, kind) != '/' ||
	    word_at(text.p + length * kind, kind))
		return BYTES("");
	for (size_t i = 0; i < length; i++) {
		uint64_t character = word_at(text.p + i * kind, kind);

		if (!character || character > 0x10ffff)
			return BYTES("");
		/* Python keeps a byte that is not UTF-8 as a surrogate (PEP 383). */
		if (character >= 0xdc80 && character <= 0xdcff)
			out[size++] = (uint8_t)character;
		else
			size += text_encode((uint32_t)character, out + size);
	}
	return bytes_make(out, size);
}

static void note_root(struct import_roots *r, struct sought_import *sought, struct bytes folder,
                      bool is_file)
{
	size_t i = 0;

	while (i < sought->count && !bytes_equal(sought->roots[i].folder, folder))
		i++;
	if (i == IMPORT_ROOTS_MAX) {
		sought->overflowed = true;
		return;
	}
	if (i == sought->count)
		sought->roots[sought->count++].folder = arena_copy(&r->arena, folder);
	sought->roots[i].has_file |= is_file;
	sought->roots[i].has_folder |= !is_file;
}

static void note_path(struct import_roots *r, struct bytes path)
{
	bool is_file = bytes_ends(path, BYTES("/__init__.py"));

	path.len -= is_file ? strlen("/__init__.py") : 0;
	for (struct sought_import *s = r->imports; s < r->imports + r->count; s++)
		if (heap_search_is_path_of(path, s->module))
			note_root(r, s, bytes_first(path, path.len - s->module.len - 1), is_file);
}

bool import_roots_search(void *context, struct bytes memory)
{
	/* Where the text starts, since Python 3.12 and before: if it is not ASCII, and if it is. */
	static const size_t heads[2][2] = { { 56, MAX_HEAD }, { 40, 48 } };
	uint8_t path[4 * MAX_PATH_BYTES];

	for (size_t at = 0; at + STATE_AT < memory.len; at += sizeof(uint64_t)) {
		uint8_t state = memory.p[at + STATE_AT];
		size_t kind = STATE_KIND(state);

		if (!(state & STATE_COMPACT) || (kind != 1 && kind != 2 && kind != 4))
			continue;
		uint64_t length = word_at(memory.p + at + LENGTH_AT, sizeof(length));
		if (!length || length > MAX_PATH_BYTES / kind ||
		    !is_alive(word_at(memory.p + at, sizeof(uint64_t))))
			continue;
		for (size_t i = 0; i < COUNT_OF(*heads); i++) {
			size_t head = heads[(state & STATE_ASCII) != 0][i];
			struct bytes text =
				read_path(bytes_after(memory, at + head), length, kind, path);

			if (text.len)
				note_path(context, text);
		}
	}
	return true;
}
