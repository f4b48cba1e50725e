#include "source/logs/rotation.h"

#define DATE_DIGITS 8
#define MAX_NUMBER_DIGITS 4

static size_t count_digits(struct bytes text)
{
	size_t digits = 0;

	for (size_t i = 0; i < text.len; i++)
		digits += ascii_is_digit(text.p[i]);
	return digits;
}

/* .1, -20260310 or .2026-03-10. Not -1 or .10.0.0.1, which may tell hosts apart. */
static bool is_suffix(struct bytes tail)
{
	size_t digits = count_digits(tail);

	if (tail.p[0] == '.' && digits && digits == tail.len - 1 && digits <= MAX_NUMBER_DIGITS)
		return true;
	return !ascii_is_digit(tail.p[0]) && digits >= DATE_DIGITS &&
	       count_digits(bytes_first(bytes_after(tail, 1), 4)) == 4;
}

struct bytes rotation_live_path(const char *path)
{
	struct bytes name = bytes_of(path);

	if (bytes_ends(name, BYTES(".gz")) || bytes_ends(name, BYTES(".zst")))
		name.len = bytes_find_last(name, '.');
	size_t at = name.len;
	while (at && strchr("0123456789.-_", name.p[at - 1]))
		at--;
	while (at < name.len && ascii_is_digit(name.p[at]))
		at++;
	bool rotated =
		at && at < name.len && name.p[at - 1] != '/' && is_suffix(bytes_after(name, at));
	return rotated ? bytes_first(name, at) : name;
}

/* Dates rise with time, and numbers with age. */
int rotation_compare(const char *suffix, const char *other)
{
	bool dated = count_digits(bytes_of(suffix)) > MAX_NUMBER_DIGITS;

	if (dated != (count_digits(bytes_of(other)) > MAX_NUMBER_DIGITS))
		return dated ? -1 : 1;
	return dated ? strcmp(suffix, other) : strverscmp(other, suffix);
}
