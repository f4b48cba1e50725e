#include "packages/package.h"

#include "packages/version.h"

static const char *const ecosystems[] = { [ECOSYSTEM_PYPI] = "pypi", [ECOSYSTEM_NPM] = "npm" };

bool ecosystem_parse(struct bytes name, enum ecosystem *out)
{
	for (enum ecosystem e = 0; e < ECOSYSTEM_COUNT; e++) {
		if (bytes_equal_nocase(name, bytes_of(ecosystems[e]))) {
			*out = e;
			return true;
		}
	}
	return false;
}

static bool is_separator(uint8_t c)
{
	return c == '-' || c == '_' || c == '.';
}

static uint8_t take_normalised(struct bytes *name)
{
	uint8_t c = name->p[0];

	do
		*name = bytes_after(*name, 1);
	while (is_separator(c) && name->len && is_separator(name->p[0]));
	return is_separator(c) ? '-' : ascii_lower(c);
}

bool package_is_same(const struct package *a, const struct package *b)
{
	struct bytes left = a->name, right = b->name;

	if (a->ecosystem != b->ecosystem)
		return false;
	if (a->ecosystem == ECOSYSTEM_NPM)
		return bytes_equal(left, right);
	while (left.len && right.len)
		if (take_normalised(&left) != take_normalised(&right))
			return false;
	return !left.len && !right.len;
}

bool package_name_is_valid(struct bytes name)
{
	for (size_t i = 0; i < name.len; i++) {
		uint8_t c = name.p[i];
		bool starts_part = !i || name.p[i - 1] == '/';

		if (!ascii_is_letter(c) && !ascii_is_digit(c) && !(c == '@' && !i) &&
		    !(is_separator(c) && !starts_part) && !(c == '/' && name.p[0] == '@'))
			return false;
	}
	return name.len && name.len <= PACKAGE_MAX_NAME;
}

void package_list_add(struct buffer *list, const struct package *p)
{
	buffer_printf(list, "%s%s/%.*s@", list->len ? " " : "", ecosystems[p->ecosystem],
	              BYTES_ARG(p->name));
	if (version_is_valid(p->ecosystem, p->version))
		buffer_add(list, p->version);
}

bool package_list_next(struct bytes *list, struct package *out)
{
	while (list->len) {
		struct bytes item = bytes_split(list, ' ');

		if (!ecosystem_parse(bytes_split(&item, '/'), &out->ecosystem))
			continue;
		out->name = bytes_first(item, bytes_find_last(item, '@'));
		out->version = bytes_after(item, out->name.len + 1);
		if (!version_is_valid(out->ecosystem, out->version))
			out->version.len = 0;
		if (package_name_is_valid(out->name))
			return true;
	}
	return false;
}
