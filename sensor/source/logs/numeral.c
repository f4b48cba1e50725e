#include "source/logs/numeral.h"

#include <stdlib.h>

#include "base/spelling.h"

/* Moves the digits that the text starts with, and returns their number. */
static size_t copy_digits(struct bytes *text, struct numeral *n)
{
	size_t count = 0;

	for (; text->len && ascii_is_digit(text->p[0]); *text = bytes_after(*text, 1), count++)
		n->text[n->len++] = (char)text->p[0];
	return count;
}

/* Moves the first byte, as `written`, if it is one of `any`. */
static bool copy_one(struct bytes *text, struct numeral *n, const char *any, char written)
{
	if (!text->len || !text->p[0] || !strchr(any, text->p[0]))
		return false;
	n->text[n->len++] = (char)(written ? written : text->p[0]);
	*text = bytes_after(*text, 1);
	return true;
}

static size_t separator_length(struct bytes text, enum decimal_mark mark)
{
	if (!text.len)
		return 0;
	if (text.p[0] == (mark == DECIMAL_COMMA ? '.' : ',') || text.p[0] == ' ' ||
	    text.p[0] == '\'')
		return 1;
	return bytes_starts(text, BYTES("\u2019")) ? 3 : spelling_hard_space(text);
}

static bool copy_number(struct bytes text, enum decimal_mark mark, struct numeral *n)
{
	copy_one(&text, n, "-", 0);
	size_t first = copy_digits(&text, n);
	struct bytes separator = bytes_first(text, separator_length(text, mark));

	if (!first || (separator.len && (first > 3 || n->text[n->len - first] == '0')))
		return false;
	while (separator.len && bytes_starts(text, separator)) {
		text = bytes_after(text, separator.len);
		if (copy_digits(&text, n) != 3)
			return false;
	}
	if (copy_one(&text, n, mark == DECIMAL_COMMA ? "," : ".", '.') && !copy_digits(&text, n))
		return false;
	/* Without its sign, an exponent is more often a piece of a hash. */
	if (copy_one(&text, n, "eE", 0) && !(copy_one(&text, n, "+-", 0) && copy_digits(&text, n)))
		return false;
	return !text.len;
}

struct numeral numeral_read(struct bytes text, enum decimal_mark mark)
{
	struct numeral n = { 0 };

	if (text.len >= NUMERAL_SIZE || !copy_number(text, mark, &n))
		n.len = 0;
	return n;
}

bool numeral_whole(const struct numeral *n, int64_t *out)
{
	long double value = n->len ? strtold(n->text, NULL) : -1;

	if (value < 0 || value >= 0x1p63L || value != (long double)(int64_t)value)
		return false;
	*out = (int64_t)value;
	return true;
}
