#include "daemon/framework_list.h"

#include <stdlib.h>

#include "source/process/loaded_packages.h"

#define MAX_PACKAGE_LIST 2048 /* bytes; the table's packages fit, each in two versions */

struct proc_framework *framework_list(const struct knowledge *k, size_t *count)
{
	struct proc_framework *list = calloc(k->frameworks.count + 1, sizeof(*list));

	for (*count = 0; list && *count < k->frameworks.count; ++*count) {
		const struct framework *f = &k->frameworks.rows[*count];

		list[*count] = (struct proc_framework){ f->name, f->imports.items, f->imports.count,
			                                f->memory.items, f->memory.count };
	}
	return list;
}

static bool is_listed(struct bytes list, const struct package *p)
{
	struct package listed;

	while (package_list_next(&list, &listed))
		if (package_is_same(&listed, p) &&
		    (!p->version.len || bytes_equal(listed.version, p->version)))
			return true;
	return false;
}

/* Node's packages are found on disk, not in memory, so only the framework's own are sought. */
int framework_list_packages(const struct knowledge *k, struct bytes framework,
                            const struct process *p, struct buffer *list)
{
	struct buffer question = { 0 }, loaded = { 0 };
	struct package one;

	EACH_ROW(row, k->packages)
		if (row->imports.count)
			loaded_packages_seek(&question, &row->package, row->imports.items[0]);
		else if (bytes_equal(row->framework, framework) ||
		         bytes_equal(row->framework, p->facts.framework))
			loaded_packages_seek(&question, &row->package, BYTES(""));
	int err = question.failed ? -ENOMEM
	                          : loaded_packages_find(p->facts.pid, p->facts.start,
	                                                 buffer_bytes(&question), &loaded);
	for (struct bytes rest = buffer_bytes(&loaded); package_list_next(&rest, &one);)
		if (list->len < MAX_PACKAGE_LIST && !is_listed(buffer_bytes(list), &one))
			package_list_add(list, &one);
	buffer_free(&question);
	buffer_free(&loaded);
	return err;
}
