#include "privsep/grants.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

/* A path, taken a name at a time. */
struct names {
	struct bytes rest;
	char name[NAME_MAX + 1];
	bool too_long;
};

static bool at_end(struct names *n)
{
	while (bytes_starts(n->rest, BYTES("/")) || bytes_starts(n->rest, BYTES("./")) ||
	       bytes_equal(n->rest, BYTES(".")))
		n->rest = bytes_after(n->rest, 1);
	return !n->rest.len;
}

static bool next(struct names *n)
{
	if (at_end(n))
		return false;
	struct bytes name = bytes_split(&n->rest, '/');
	n->too_long |= name.len > NAME_MAX;
	snprintf(n->name, sizeof(n->name), "%.*s", BYTES_ARG(name));
	return true;
}

static bool allows_settings(const struct grants *g, struct names *granted, struct names *asked,
                            enum grant_use use)
{
	bool below = false;

	while (next(granted))
		if (!next(asked) || strcmp(granted->name, asked->name) != 0)
			return false;
	for (; next(asked); below = true)
		if (asked->name[0] == '.')
			return false;
	return use == USE_READ ? !below || (g->is_settings_file && g->is_settings_file(asked->name))
	                       : use != USE_WRITE;
}

static bool allows_output(struct names *granted, struct names *asked, enum grant_use use)
{
	uint64_t age;

	while (next(granted) && next(asked)) {
		bool same = strcmp(granted->name, asked->name) == 0;

		if (!at_end(granted) && same)
			continue;
		if (!at_end(granted) || !at_end(asked) || use == USE_LIST)
			return false;
		struct bytes suffix = bytes_of(asked->name);
		if (same || !bytes_starts(suffix, bytes_of(granted->name)))
			return same;
		suffix = bytes_after(suffix, strlen(granted->name));
		return use != USE_READ && bytes_starts(suffix, BYTES(".")) &&
		       bytes_to_number(bytes_after(suffix, 1), UINT16_MAX, &age);
	}
	return false;
}

/* No wildcard leads out of a folder. */
static bool fits(const char *pattern, const char *name)
{
	return !strcmp(pattern, name) ||
	       (strcmp(name, "..") != 0 && !fnmatch(pattern, name, FNM_PERIOD));
}

/* For auth.log: auth.log.1, auth.log-20260310.gz and auth-2026-03-10.log. */
static bool is_rotated(const char *pattern, const char *name)
{
	const char *dot = strrchr(pattern, '.');
	char wider[NAME_MAX + 32];

	snprintf(wider, sizeof(wider), "%s[._-]*", pattern);
	if (fits(wider, name))
		return true;
	if (!dot)
		return false;
	snprintf(wider, sizeof(wider), "%.*s[._-][0-9]*%s*", (int)(dot - pattern), pattern, dot);
	return fits(wider, name);
}

static bool allows_log(struct names *granted, struct names *asked, enum grant_use use)
{
	while (use != USE_WRITE && next(granted)) {
		bool last = at_end(granted);

		if (!next(asked)) /* a folder on the way */
			return use == USE_STAT ||
			       (use == USE_LIST && (last || strpbrk(granted->name, "*?[")));
		if (last && (!at_end(asked) || use == USE_LIST))
			return false;
		if (last)
			return (use == USE_STAT && strcmp(asked->name, "..") != 0) ||
			       fits(granted->name, asked->name) ||
			       is_rotated(granted->name, asked->name);
		if (!fits(granted->name, asked->name))
			return false;
	}
	return false;
}

static bool allows(const struct grants *g, enum grant_kind kind, struct names *granted,
                   struct names *asked, enum grant_use use)
{
	switch (kind) {
	case GRANT_SETTINGS:
		return allows_settings(g, granted, asked, use);
	case GRANT_LOG:
		return allows_log(granted, asked, use);
	case GRANT_OUTPUT:
		return allows_output(granted, asked, use);
	}
	return false;
}

bool grants_allow(const struct grants *g, const char *path, enum grant_use use)
{
	for (struct bytes rest = buffer_bytes(&g->paths); *path && rest.len;) {
		uint8_t kind = rest.p[0];

		rest = bytes_after(rest, 1);
		struct names granted = { .rest = bytes_split(&rest, 0) };
		struct names asked = { .rest = bytes_of(path) };
		if ((granted.rest.p[0] == '/') == (path[0] == '/') &&
		    allows(g, kind, &granted, &asked, use) && !granted.too_long && !asked.too_long)
			return true;
	}
	return false;
}

void grants_add(struct grants *g, enum grant_kind kind, const char *path)
{
	if (!path || !*path || !buffer_reserve(&g->paths, strlen(path) + 2))
		return;
	buffer_add_byte(&g->paths, (uint8_t)kind);
	buffer_add(&g->paths, bytes_make(path, strlen(path) + 1));
}

void grants_free(struct grants *g)
{
	buffer_free(&g->paths);
}
