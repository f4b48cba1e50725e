#include "source/process/frameworks.h"

#include "kernel/bpf/records.h"

static uint64_t hash_of(struct bytes name)
{
	uint64_t hash = NAME_HASH_START;

	for (size_t i = 0; i < name.len; i++)
		hash = name_hash_add(hash, name.p[i]);
	return hash;
}

static int add_sign(struct frameworks *t, struct framework_signs *signs, struct bytes framework,
                    struct bytes module, struct error *error)
{
	bool is_import = signs == &t->imports;
	size_t max = is_import ? PACKAGES_MAX : MARKERS_MAX;
	const struct bytes words[] = { is_import ? BYTES("imported ") : BYTES(""), module,
		                       is_import ? BYTES("") : BYTES(" in memory") };

	if (!module.len || module.len > MODULE_NAME_MAX)
		return error_set(error, -EINVAL,
		                 "framework %.*s: a module's name must have 1 to %d bytes",
		                 BYTES_ARG(framework), MODULE_NAME_MAX);
	if (signs->count == max)
		return error_set(error, -E2BIG,
		                 "framework %.*s: the table has over %zu names in %s",
		                 BYTES_ARG(framework), max, is_import ? "imports" : "memory");
	if (!signs->items)
		signs->items = arena_array(&t->arena, max, sizeof(*signs->items));
	struct framework_sign sign = { arena_copy(&t->arena, framework),
		                       arena_copy(&t->arena, module),
		                       arena_join(&t->arena, words, COUNT_OF(words)),
		                       hash_of(module) };
	if (!signs->items || sign.framework.len != framework.len || !sign.module.len ||
	    !sign.evidence.len)
		return error_no_memory(error);
	signs->items[signs->count++] = sign;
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
			err = add_sign(&t, &t.imports, f->name, f->imports[i], error);
		for (size_t i = 0; !err && i < f->marker_count; i++)
			err = add_sign(&t, &t.markers, f->name, f->markers[i], error);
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

const struct framework_sign *frameworks_after_import(const struct frameworks *t, uint64_t package,
                                                     struct bytes present)
{
	for (size_t i = 0; i < t->imports.count; i++) {
		const struct framework_sign *sign = &t->imports.items[i];

		if (bytes_equal(sign->framework, present))
			return NULL;
		if (sign->hash == package)
			return sign;
	}
	return NULL;
}
