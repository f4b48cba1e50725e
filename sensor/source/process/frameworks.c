#include "source/process/frameworks.h"

#include "kernel/bpf/records.h"

static uint64_t hash_of(struct bytes name)
{
	uint64_t hash = NAME_HASH_START;

	for (size_t i = 0; i < name.len; i++)
		hash = name_hash_add(hash, name.p[i]);
	return hash;
}

static int add_indicator(struct frameworks *t, struct framework_indicators *indicators,
                         struct bytes framework, struct bytes module, struct error *error)
{
	bool is_import = indicators == &t->imports;
	size_t max = is_import ? PACKAGES_MAX : MEMORY_MODULES_MAX;
	const struct bytes words[] = { is_import ? BYTES("imported ") : BYTES(""), module,
		                       is_import ? BYTES("") : BYTES(" in memory") };

	if (!module.len || module.len > MODULE_NAME_MAX)
		return error_set(error, -EINVAL,
		                 "framework %.*s: a module's name must have 1 to %d bytes",
		                 BYTES_ARG(framework), MODULE_NAME_MAX);
	if (indicators->count == max)
		return error_set(error, -E2BIG,
		                 "framework %.*s: the table has over %zu names in %s",
		                 BYTES_ARG(framework), max, is_import ? "imports" : "memory");
	if (!indicators->items)
		indicators->items = arena_array(&t->arena, max, sizeof(*indicators->items));
	struct framework_indicator indicator = { arena_copy(&t->arena, framework),
		                                 arena_copy(&t->arena, module),
		                                 arena_join(&t->arena, words, COUNT_OF(words)),
		                                 hash_of(module) };
	if (!indicators->items || indicator.framework.len != framework.len ||
	    !indicator.module.len || !indicator.evidence.len)
		return error_no_memory(error);
	indicators->items[indicators->count++] = indicator;
	return 0;
}

int frameworks_init(struct frameworks *out, const struct proc_framework *rows, size_t count,
                    struct error *error)
{
	struct frameworks t = { 0 };
	int err = 0;

	for (size_t row = 0; row < count; row++) {
		const struct proc_framework *f = &rows[row];

		for (size_t i = 0; !err && i < f->import_count; i++)
			err = add_indicator(&t, &t.imports, f->name, f->imports[i], error);
		for (size_t i = 0; !err && i < f->memory_module_count; i++)
			err = add_indicator(&t, &t.memory_modules, f->name, f->memory_modules[i],
			                    error);
	}
	if (err)
		frameworks_free(&t);
	else
		*out = t;
	return err;
}

void frameworks_free(struct frameworks *t)
{
	arena_free(&t->arena);
	*t = (struct frameworks){ 0 };
}

const struct framework_indicator *frameworks_after_import(const struct frameworks *t,
                                                          uint64_t package, struct bytes present)
{
	for (size_t i = 0; i < t->imports.count; i++) {
		const struct framework_indicator *indicator = &t->imports.items[i];

		if (bytes_equal(indicator->framework, present))
			return NULL;
		if (indicator->hash == package)
			return indicator;
	}
	return NULL;
}
