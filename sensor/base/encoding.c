#include "base/encoding.h"

#include "base/text.h"

#define MAX_UNIT 4
#define MAX_CHARACTER 32 /* bytes of UTF-8: some characters become several code points */

/* UTF-32LE's mark starts with UTF-16LE's, so it comes first. */
static const struct {
	const char *bytes;
	size_t len;
	const char *name; /* NULL for UTF-8 */
} marks[] = {
	{ "\xef\xbb\xbf", 3, NULL },       { "\xff\xfe\0\0", 4, "UTF-32LE" },
	{ "\0\0\xfe\xff", 4, "UTF-32BE" }, { "\xff\xfe", 2, "UTF-16LE" },
	{ "\xfe\xff", 2, "UTF-16BE" },
};

/* NULL on failure. To iconv, "" is the locale's set, and a slash starts options that drop text. */
static iconv_t open_converter(const char *name)
{
	errno = EINVAL;
	if (!name || !*name || strchr(name, '/'))
		return NULL;
	iconv_t converter = iconv_open("UTF-8", name);
	return (intptr_t)converter == -1 ? NULL : converter;
}

int encoding_check(const char *name, struct error *error)
{
	iconv_t converter = open_converter(name);

	if (!converter && errno == ENOMEM)
		return error_no_memory(error);
	if (!converter)
		return error_set(error, -EINVAL,
		                 "'%s' is no character set that this system knows; write a name "
		                 "that 'iconv -l' lists, such as windows-1252 or UTF-16LE",
		                 name);
	iconv_close(converter);
	return 0;
}

/* A shared object stays loaded for as long as a converter that uses it is open. */
void encoding_preload(const char *name)
{
	static iconv_t of_marks[COUNT_OF(marks)], of_name;

	for (size_t i = 0; i < COUNT_OF(marks); i++)
		if (!of_marks[i])
			of_marks[i] = open_converter(marks[i].name);
	if (!of_name)
		of_name = open_converter(name);
}

/* Converts as much as it can, and returns 0 or iconv's errno. With no `raw`, it ends the text. */
static int run(iconv_t converter, struct buffer *out, struct bytes *raw)
{
	size_t left = raw ? raw->len : 0;

	if (!buffer_reserve(out, left + MAX_CHARACTER))
		return ENOMEM;
	char *from = raw ? (char *)raw->p : NULL, *to = (char *)out->p + out->len;
	size_t room = out->capacity - out->len;
	int cause = iconv(converter, &from, &left, &to, &room) == (size_t)-1 ? errno : 0;

	out->len = out->capacity - room;
	if (raw)
		*raw = bytes_after(*raw, raw->len - left);
	return cause;
}

/* The fewest zero bytes that make a character. */
static size_t find_unit(iconv_t converter)
{
	char zeroes[MAX_UNIT] = { 0 }, result[MAX_CHARACTER];
	size_t unit = 1;

	for (; unit < MAX_UNIT; unit *= 2) {
		char *from = zeroes, *to = result;
		size_t left = unit, room = sizeof(result);

		if (iconv(converter, &from, &left, &to, &room) != (size_t)-1 || errno != EINVAL)
			break;
	}
	iconv(converter, NULL, NULL, NULL, NULL);
	return unit;
}

int encoding_open(struct encoding *e, struct bytes start, const char *name, const char *path,
                  struct error *error)
{
	*e = (struct encoding){ 0 };
	for (size_t i = 0; i < COUNT_OF(marks) && !e->mark; i++) {
		if (bytes_starts(start, bytes_make(marks[i].bytes, marks[i].len))) {
			e->mark = marks[i].len;
			name = marks[i].name;
		}
	}
	if (!name)
		return 0;
	if (!(e->converter = open_converter(name)))
		return errno == ENOMEM
		               ? error_no_memory(error)
		               : error_set(error, -EIO, "%s: iconv cannot load its module for %s",
		                           path, name);
	e->unit = find_unit(e->converter);
	return 0;
}

void encoding_close(struct encoding *e)
{
	if (e->converter)
		iconv_close(e->converter);
	e->converter = NULL;
}

size_t encoding_convert(struct encoding *e, struct buffer *out, struct bytes raw, bool last)
{
	struct bytes rest = raw;

	while (rest.len && !out->failed) {
		int cause = run(e->converter, out, &rest);

		if (cause == EINVAL && !last)
			break;
		if (cause == EINVAL || cause == EILSEQ) {
			buffer_add(out,
			           e->unit > 1 ? BYTES(TEXT_REPLACEMENT) : bytes_first(rest, 1));
			rest = bytes_after(rest, e->unit);
			e->damaged = true;
		}
	}
	if (last)
		run(e->converter, out, NULL);
	return raw.len - rest.len;
}

int encoding_convert_file(struct buffer *content, const char *path, struct error *error)
{
	struct buffer text = { 0 };
	struct encoding e;
	int err = encoding_open(&e, buffer_bytes(content), NULL, path, error);

	if (!err && e.mark)
		buffer_consume(content, e.mark);
	if (err || !e.converter)
		return err;
	encoding_convert(&e, &text, buffer_bytes(content), true);
	encoding_close(&e);
	buffer_free(content);
	*content = text;
	if (e.damaged)
		return error_set(error, -EINVAL, "%s: the file is broken UTF-%zu; save it as UTF-8",
		                 path, e.unit * 8);
	return text.failed ? error_no_memory(error) : 0;
}
