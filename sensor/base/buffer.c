#include "base/buffer.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/oom.h"

#define FIRST_CAPACITY 128

bool buffer_grow(struct buffer *b, size_t more)
{
	if (more > SIZE_MAX / 4 - b->len) {
		b->failed = true;
		return false;
	}
	size_t capacity = b->capacity ? b->capacity : FIRST_CAPACITY;
	while (capacity < b->len + more)
		capacity *= 2;
	uint8_t *grown = oom_check(realloc(b->p, capacity));
	if (!grown) {
		b->failed = true;
		return false;
	}
	b->p = grown;
	b->capacity = capacity;
	return true;
}

void buffer_add_number(struct buffer *b, int64_t number)
{
	char text[NUMBER_TEXT_SIZE];

	buffer_add(b, bytes_from_number(number, text));
}

void buffer_add_hex(struct buffer *b, struct bytes data)
{
	static const uint8_t digits[] = "0123456789abcdef";

	if (!buffer_reserve(b, data.len * 2))
		return;
	for (size_t i = 0; i < data.len; i++) {
		b->p[b->len++] = digits[data.p[i] >> 4];
		b->p[b->len++] = digits[data.p[i] & 15];
	}
}

void buffer_vprintf(struct buffer *b, const char *format, va_list args)
{
	va_list again;

	va_copy(again, args);
	int len = vsnprintf(NULL, 0, format, args);
	if (len < 0)
		b->failed = true;
	else if (buffer_reserve(b, (size_t)len + 1))
		b->len += (size_t)vsnprintf((char *)b->p + b->len, (size_t)len + 1, format, again);
	va_end(again);
}

void buffer_printf(struct buffer *b, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buffer_vprintf(b, format, args);
	va_end(args);
}

const char *buffer_text(struct buffer *b)
{
	if (!buffer_reserve(b, 1))
		return "";
	b->p[b->len] = 0;
	return (const char *)b->p;
}

void buffer_consume(struct buffer *b, size_t n)
{
	if (n >= b->len) {
		b->len = 0;
		return;
	}
	b->len -= n;
	memmove(b->p, b->p + n, b->len);
}

void buffer_free(struct buffer *b)
{
	free(b->p);
	*b = (struct buffer){ 0 };
}
