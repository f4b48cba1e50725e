#include "base/spelling.h"

size_t spelling_hard_space(struct bytes text)
{
	if (bytes_starts(text, BYTES("\u00a0")))
		return 2;
	return bytes_starts(text, BYTES("\u202f")) || bytes_starts(text, BYTES("\u2009")) ? 3 : 0;
}

struct bytes spelling_trim(struct bytes text)
{
	for (size_t had = SIZE_MAX; text.len < had;) {
		text = bytes_trim(text);
		had = text.len;
		text = bytes_after(text, spelling_hard_space(text));
		for (size_t n = 2; n <= 3; n++)
			if (text.len >= n &&
			    spelling_hard_space(bytes_after(text, text.len - n)) == n)
				text.len -= n;
	}
	return text;
}

/* The next byte that counts, in lower case, or 0 at the end. */
static uint8_t take(struct bytes *name)
{
	while (name->len) {
		uint8_t c = name->p[0];
		size_t space = c < 0x80 ? 0 : spelling_hard_space(*name);

		*name = bytes_after(*name, space ? space : 1);
		if (!space && (c >= 0x80 || ascii_is_letter(c) || ascii_is_digit(c)))
			return ascii_lower(c);
	}
	return 0;
}

bool spelling_equal(struct bytes a, struct bytes b)
{
	for (bool any = false;; any = true) {
		uint8_t c = take(&a);

		if (c != take(&b))
			return false;
		if (!c)
			return any;
	}
}

bool spelling_among(struct bytes name, const char *names)
{
	for (struct bytes rest = bytes_of(names); rest.len;)
		if (spelling_equal(bytes_split(&rest, ' '), name))
			return true;
	return false;
}

uint32_t spelling_hash(struct bytes name)
{
	uint32_t hash = 0;

	for (uint8_t c; (c = take(&name));)
		hash = hash * 131 + c;
	return hash;
}
