#include "daemon/framework_list.h"

#include <stdlib.h>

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
