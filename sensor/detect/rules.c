#include "detect/rules.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "privsep/privsep_files.h"

/* Above the binary: PREFIX/share/strayflow/rules when installed, rules/ in a checkout. */
int rules_find_shipped(char path[PATH_MAX], struct error *error)
{
	static const struct {
		int up;
		const char *folder;
	} places[] = { { 2, "share/strayflow/rules" }, { 2, "rules" }, { 3, "rules" } };
	char self[PATH_MAX];
	struct stat info;
	ssize_t len = readlink("/proc/self/exe", self, sizeof(self));

	for (size_t i = 0; len > 0 && i < COUNT_OF(places); i++) {
		struct bytes above = bytes_make(self, (size_t)len);

		for (int up = 0; up < places[i].up; up++)
			above.len = bytes_find_last(above, '/');
		int n = snprintf(path, PATH_MAX, "%.*s/%s/mappings/sensor.yml", BYTES_ARG(above),
		                 places[i].folder);
		if (n < PATH_MAX && privsep_stat(path, &info) == 0) {
			path[(size_t)n - strlen("/mappings/sensor.yml")] = 0;
			return 0;
		}
	}
	return error_set(
		error, -ENOENT,
		"the shipped rules are in neither ../rules nor ../share/strayflow/rules, seen "
		"from the program; run it from its checkout, or use 'make install'");
}

int rules_load(struct rulebase **out, const struct rules_settings *settings, struct error *error)
{
	char shipped[PATH_MAX];
	const struct rulebase_options options = { .shipped = shipped,
		                                  .paths = settings->paths,
		                                  .added = settings->added,
		                                  .defines = settings->defines };
	int err = rules_find_shipped(shipped, error);

	return err ? err : rulebase_open(out, &options, error);
}

static void warn_of_unused(const struct knowledge *k, const struct define *d)
{
	struct text_suggestion near = { .word = bytes_of(d->name) };

	text_suggest(&near, BYTES("metadata_endpoints"));
	text_suggest(&near, BYTES("internal_networks"));
	EACH_ROW(kind, k->service_kinds)
		text_suggest(&near, kind->define);
	log_warning("--define %s: no rule or table has this name%s%.*s%s", d->name,
	            near.best.len ? "; did you mean " : "", BYTES_ARG(near.best),
	            near.best.len ? "?" : "");
}

static int add_advisories(struct knowledge *k, const struct rulebase *rules, struct error *error)
{
	int err = 0;

	for (const struct rulebase_file *f = rules->advisories; !err && f; f = f->next)
		err = advisories_add(&k->advisories, f->tree, &k->arena, error);
	return err;
}

int rules_load_knowledge(struct knowledge **out, const struct rulebase *rules,
                         const struct rules_settings *settings, struct error *error)
{
	struct buffer trees = { 0 };
	size_t position = 0;

	for (const struct rulebase_file *file = rules->knowledge; file; file = file->next)
		buffer_add(&trees, bytes_make(&file->tree, sizeof(file->tree)));
	int err = trees.failed ? error_no_memory(error)
	                       : knowledge_open(out, (const struct ytree *const *)(void *)trees.p,
	                                        trees.len / sizeof(struct ytree *),
	                                        settings->defines, error);
	buffer_free(&trees);
	if (!err && (err = add_advisories(*out, rules, error))) {
		knowledge_close(*out);
		*out = NULL;
	}
	for (const struct define *d = settings->defines; !err && d; d = d->next)
		if (!rules->defines_used[position++] && !knowledge_has_table(*out, d->name))
			warn_of_unused(*out, d);
	return err;
}

struct rulebase *rules_load_paths(struct rules_settings *settings, struct ytree_texts paths,
                                  struct knowledge **knowledge)
{
	struct rulebase *rules = NULL;
	struct error error;

	if (paths.count)
		settings->paths = paths;
	if (!rules_load(&rules, settings, &error) &&
	    (!knowledge || !rules_load_knowledge(knowledge, rules, settings, &error)))
		return rules;
	log_error("%s", error.text);
	rulebase_close(rules);
	return NULL;
}
