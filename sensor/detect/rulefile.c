#include "detect/rulefile.h"

#define MARK_WITHIN 4096

static const char *const marks[] = {
	[RULEFILE_MAPPINGS] = "strayflow_mappings",
	[RULEFILE_KNOWLEDGE] = "strayflow_knowledge",
	[RULEFILE_TESTS] = "strayflow_tests",
};

bool rulefile_is_json(const char *name)
{
	return bytes_ends_nocase(bytes_of(name), BYTES(".json"));
}

bool rulefile_wanted(const char *name)
{
	return rulefile_is_json(name) || bytes_ends_nocase(bytes_of(name), BYTES(".yml")) ||
	       bytes_ends_nocase(bytes_of(name), BYTES(".yaml"));
}

/* YAML lets a carriage return alone end a line. */
static struct bytes next_line(struct bytes *rest)
{
	struct bytes line = bytes_first(*rest, bytes_find(*rest, '\n'));

	line.len = bytes_find(line, '\r');
	*rest = bytes_after(*rest, line.len + 1);
	return line;
}

static bool is_advisory(struct bytes text)
{
	if (bytes_starts(bytes_trim(text), BYTES("{")))
		return bytes_search(text, BYTES("\"affected\"")) < text.len &&
		       bytes_search(text, BYTES("\"detection\"")) == text.len;
	return (bytes_starts(text, BYTES("affected:")) ||
	        bytes_search(text, BYTES("\naffected:")) < text.len) &&
	       bytes_search(text, BYTES("\ndetection:")) == text.len;
}

enum rulefile_kind rulefile_kind(struct bytes text)
{
	for (struct bytes rest = bytes_first(text, MARK_WITHIN); rest.len;) {
		struct bytes line = next_line(&rest), key = bytes_split(&line, ':');

		if (bytes_equal(key, BYTES("title")))
			break;
		for (enum rulefile_kind kind = RULEFILE_MAPPINGS; kind < COUNT_OF(marks); kind++)
			if (bytes_equal(key, bytes_of(marks[kind])))
				return kind;
	}
	return is_advisory(text) ? RULEFILE_ADVISORY : RULEFILE_SIGMA;
}

struct bytes rulefile_first_document(struct bytes text)
{
	size_t mark = bytes_search(text, bytes_of(marks[RULEFILE_KNOWLEDGE]));
	size_t end = mark + bytes_search(bytes_after(text, mark), BYTES("\n---"));

	return bytes_first(text, end + 1);
}

int rulefile_parse(const struct ytree **out, enum rulefile_kind kind, struct arena *arena,
                   const char *path, struct bytes text, struct error *error)
{
	const struct ytree *file;
	int err = ytree_parse(&file, arena, path, text, error);

	if (err)
		return err;
	const struct ytree *mark = ytree_get(file, marks[kind]);
	if (!mark || !bytes_equal(bytes_of(mark->text), BYTES("1")))
		return ytree_fail(mark ? mark : file, error, "this release reads only '%s: 1'",
		                  marks[kind]);
	*out = file;
	return 0;
}
