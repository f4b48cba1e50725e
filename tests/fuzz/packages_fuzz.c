/* Lock files, package metadata, advisories, and the paths in a Python process's memory. */
#include "fuzz.h"
#include "packages/advisories.h"
#include "packages/installed.h"
#include "packages/lock_file.h"
#include "packages/version.h"
#include "source/process/import_roots.h"

/* It must come back from a list as it went in, and its version must have a place in the order. */
static void check_package(void *count, const struct package *p)
{
	const struct bytes other = BYTES("1.2.3-a.1");
	struct buffer list = { 0 };
	struct package back;

	package_list_add(&list, p);
	struct bytes rest = buffer_bytes(&list);
	FUZZ_CHECK(package_list_next(&rest, &back) && !rest.len);
	FUZZ_CHECK(package_is_same(p, &back) && bytes_equal(p->version, back.version));
	if (p->version.len) {
		FUZZ_CHECK(!version_compare(p->ecosystem, p->version, back.version));
		FUZZ_CHECK((version_compare(p->ecosystem, p->version, other) < 0) ==
		           (version_compare(p->ecosystem, other, p->version) > 0));
	}
	buffer_free(&list);
	++*(size_t *)count;
}

static void count_include(void *count, struct bytes path)
{
	*(size_t *)count += path.len > 0;
}

static size_t lock_files(struct bytes input)
{
	struct error error;
	size_t count = 0;

	lock_file_parse(input, &(struct lock_visitor){ check_package, count_include, &count },
	                &error);
	return count;
}
FUZZ_TARGET("lock-files", lock_files, "sensor/packages/lock_file.c sensor/packages/version.c")

static size_t metadata(struct bytes input)
{
	struct package p = { .name = BYTES("a"), .version = installed_parse_metadata(input) };
	size_t count = 0;

	if ((p.version.len || installed_parse_entry(input, &p)) &&
	    version_is_valid(ECOSYSTEM_PYPI, p.version))
		check_package(&count, &p);
	return count;
}
FUZZ_TARGET("package-metadata", metadata, "sensor/packages/installed.c sensor/packages/version.c")

static size_t advisories(struct bytes input)
{
	struct advisory *list = NULL;
	const struct ytree *record;
	struct arena arena = { 0 };
	struct error error;
	size_t count = 0;

	if (!ytree_parse(&record, &arena, "advisory", input, &error))
		advisories_add(&list, record, &arena, &error);
	for (const struct advisory *a = list; a; a = a->next) {
		struct package p = a->package;

		FUZZ_CHECK(!advisory_covers(a, &p) && a->severity < LEVEL_COUNT);
		p.version = BYTES("1.2.3");
		count += advisory_covers(a, &p);
		struct bytes fixed = advisory_fixed_in(a, &p);
		FUZZ_CHECK(!fixed.len || version_compare(p.ecosystem, fixed, p.version) > 0);
	}
	arena_free(&arena);
	return count;
}
FUZZ_TARGET("advisories", advisories, "sensor/packages/advisories.c sensor/packages/cvss.c")

static size_t import_roots(struct bytes input)
{
	struct sought_import sought = { .module = BYTES("b") };
	struct import_roots roots = { .imports = &sought, .count = 1 };

	import_roots_search(&roots, input);
	for (size_t i = 0; i < sought.count; i++)
		FUZZ_CHECK(bytes_find(sought.roots[i].folder, 0) == sought.roots[i].folder.len);
	arena_free(&roots.arena);
	return sought.count;
}
FUZZ_TARGET("import-roots", import_roots, "sensor/source/process/import_roots.c")
