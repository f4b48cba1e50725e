#include "base/arena.h"

#include <stdalign.h>
#include <stdlib.h>

#include "base/oom.h"
#include "base/poison.h"

#define FIRST_BLOCK ((size_t)4 << 10)
#define LARGEST_BLOCK ((size_t)256 << 10) /* unless one allocation needs more */

struct arena_block {
	struct arena_block *next;
	size_t size;
	alignas(max_align_t) uint8_t data[];
};

static bool add_block(struct arena *a, size_t needed)
{
	size_t size = a->blocks ? a->blocks->size * 2 : FIRST_BLOCK;

	if (size > LARGEST_BLOCK)
		size = LARGEST_BLOCK;
	if (size < needed)
		size = needed;
	struct arena_block *block = oom_check(malloc(sizeof(*block) + size));
	if (!block)
		return false;
	*block = (struct arena_block){ a->blocks, size };
	POISON(block, sizeof(*block) + size);
	UNPOISON(block, sizeof(*block));
	a->blocks = block;
	a->used = 0;
	return true;
}

void *arena_alloc(struct arena *a, size_t size)
{
	if (size > SIZE_MAX / 4)
		return NULL;
	size_t padded = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
	if ((!a->blocks || a->blocks->size - a->used < padded) && !add_block(a, padded))
		return NULL;
	void *p = a->blocks->data + a->used;
	a->used += padded;
	UNPOISON(p, size);
	return p;
}

void *arena_array(struct arena *a, size_t count, size_t size)
{
	size_t total;

	if (__builtin_mul_overflow(count, size, &total))
		return NULL;
	void *p = arena_alloc(a, total);
	return p ? memset(p, 0, total) : NULL;
}

struct bytes arena_copy(struct arena *a, struct bytes data)
{
	uint8_t *p = arena_alloc(a, data.len + 1);

	if (!p)
		return bytes_make(NULL, 0);
	if (data.len)
		memcpy(p, data.p, data.len);
	p[data.len] = 0;
	return bytes_make(p, data.len);
}

const char *arena_text(struct arena *a, struct bytes data)
{
	return (const char *)arena_copy(a, data).p;
}

bool arena_holds(const struct arena *a, const void *p)
{
	for (const struct arena_block *block = a->blocks; block; block = block->next)
		if ((uintptr_t)p - (uintptr_t)block->data < block->size)
			return true;
	return false;
}

static void free_blocks(struct arena_block *block)
{
	while (block) {
		struct arena_block *next = block->next;
		free(block);
		block = next;
	}
}

void arena_reset(struct arena *a)
{
	if (!a->blocks || a->blocks->size > LARGEST_BLOCK) {
		arena_free(a);
		return;
	}
	free_blocks(a->blocks->next);
	a->blocks->next = NULL;
	POISON(a->blocks->data, a->used);
	a->used = 0;
}

void arena_free(struct arena *a)
{
	free_blocks(a->blocks);
	*a = (struct arena){ 0 };
}

struct bytes arena_join(struct arena *arena, const struct bytes *parts, size_t count)
{
	size_t len = 0;

	for (size_t i = 0; i < count; i++)
		len += parts[i].len;
	uint8_t *text = arena_alloc(arena, len), *at = text;
	for (size_t i = 0; text && i < count; i++)
		if (parts[i].len)
			at = mempcpy(at, parts[i].p, parts[i].len);
	return bytes_make(text, text ? len : 0);
}
