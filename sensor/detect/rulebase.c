#include "detect/rulebase.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/log.h"
#include "base/spelling.h"
#include "base/table.h"
#include "detect/rulefile.h"
#include "privsep/privsep_files.h"

_Static_assert((int)LEVEL_INFORMATIONAL == SIGMA_LEVEL_INFORMATIONAL &&
                       (int)LEVEL_CRITICAL == SIGMA_LEVEL_CRITICAL,
               "levels convert by value");

struct seen_file {
	struct table_node node;
	uint64_t identity[2];
};

struct loader {
	struct rulebase *rules;
	const struct define *defines;
	struct sigma_compiler *compiler;
	struct buffer text;
	struct table seen;
	struct arena scratch;
	size_t visited;
	const char *named; /* the path that is being walked */
	bool knowledge_only;
};

static void note_refusal(struct rulebase *rules, const char *file, const char *title)
{
	buffer_printf(&rules->refusals, "%s\n%s", file, title ? title : "");
	buffer_add_byte(&rules->refusals, 0);
}

static void report(void *context, const struct sigma_diagnostic *d)
{
	if (d->severity != SIGMA_WARNING)
		note_refusal(((struct loader *)context)->rules, d->file, d->title);
	if (d->severity == SIGMA_WARNING)
		log_warning("%s:%u: %s", d->file, d->line, d->reason);
	else if (d->title)
		log_error("%s:%u: rule '%s' is refused: %s", d->file, d->line, d->title, d->reason);
	else
		log_error("%s:%u: the rule is refused: %s", d->file, d->line, d->reason);
}

/* Paths may overlap, and a rule that is loaded twice would alert twice. */
static bool is_repeat(struct loader *l, const char *path)
{
	struct stat info;

	if (privsep_stat(path, &info) || !S_ISREG(info.st_mode))
		return false;
	const uint64_t identity[2] = { info.st_dev, info.st_ino };
	uint64_t hash = table_hash(&l->seen, bytes_make(identity, sizeof(identity)));
	for (struct table_node *n = table_find(&l->seen, hash); n; n = table_find_next(n))
		if (!memcmp(CONTAINER_OF(n, struct seen_file, node)->identity, identity,
		            sizeof(identity)))
			return true;
	struct seen_file *file = arena_alloc(&l->scratch, sizeof(*file));
	if (file) {
		memcpy(file->identity, identity, sizeof(identity));
		table_insert(&l->seen, &file->node, hash);
	}
	return false;
}

static int remember(struct rulebase *rules, struct rulebase_file **list, const char *path,
                    const struct ytree *tree, struct error *error)
{
	struct rulebase_file *file = arena_alloc(&rules->arena, sizeof(*file));

	path = arena_text(&rules->arena, bytes_of(path));
	if (!file || !path)
		return error_no_memory(error);
	*file = (struct rulebase_file){ .path = path, .tree = tree };
	while (*list)
		list = &(*list)->next;
	*list = file;
	return 0;
}

/* A knowledge file's placeholders serve the rules that follow, unless the user defined them. */
static int define_placeholders(struct loader *l, const struct ytree *file, struct error *error)
{
	const struct ytree *placeholders = ytree_get(file, "placeholders");
	int err = placeholders ? ytree_expect(placeholders, YTREE_MAP, error) : 0;

	if (err)
		return err;
	YTREE_EACH(node, placeholders) {
		struct ytree_texts values;

		if ((err = ytree_texts(node, &l->scratch, &values, error)))
			return err;
		if (!define_find(l->defines, node->key) &&
		    (err = sigma_compiler_define(l->compiler, node->key, values.items,
		                                 values.count)))
			return ytree_fail(node, error, "placeholder '%s': %s", node->key,
			                  strerror(-err));
	}
	return 0;
}

static int load_sigma(struct loader *l, const char *path, struct error *error)
{
	struct bytes text = buffer_bytes(&l->text);
	size_t position = 0;

	for (const struct define *d = l->defines; d; d = d->next, position++) {
		struct bytes use = arena_join(
			&l->scratch, (struct bytes[]){ BYTES("%"), bytes_of(d->name), BYTES("%") },
			3);

		l->rules->defines_used[position] |= bytes_search(text, use) < text.len;
	}
	int err = sigma_compiler_add(l->compiler, path, buffer_text(&l->text), text.len);
	return err ? error_no_memory(error) : 0;
}

/* Sigma documents may follow the tables. They keep their line numbers. */
static int load_knowledge(struct loader *l, const char *path, struct error *error)
{
	struct rulebase *rules = l->rules;
	struct bytes tables = rulefile_first_document(buffer_bytes(&l->text));
	bool more = bytes_search(bytes_after(buffer_bytes(&l->text), tables.len), BYTES(":")) <
	            l->text.len - tables.len;
	const struct ytree *tree;
	int err;

	if ((err = rulefile_parse(&tree, RULEFILE_KNOWLEDGE, &rules->arena, path, tables, error)) ||
	    (err = define_placeholders(l, tree, error)) ||
	    (err = remember(rules, &rules->knowledge, path, tree, error)) || !more ||
	    l->knowledge_only)
		return err;
	for (size_t i = 0; i < tables.len; i++)
		l->text.p[i] = l->text.p[i] == '\n' ? '\n' : ' ';
	return load_sigma(l, path, error);
}

static int load_advisory(struct loader *l, const char *path, struct error *error)
{
	const struct ytree *tree;
	int err = ytree_parse(&tree, &l->rules->arena, path, buffer_bytes(&l->text), error);

	return err ? err : remember(l->rules, &l->rules->advisories, path, tree, error);
}

static int load_own_kind(struct loader *l, enum rulefile_kind kind, const char *path,
                         struct error *error)
{
	struct rulebase *rules = l->rules;
	const struct ytree *tree;

	if (kind == RULEFILE_TESTS)
		return remember(rules, &rules->tests, path, NULL, error);
	if (kind == RULEFILE_ADVISORY)
		return load_advisory(l, path, error);
	if (kind == RULEFILE_KNOWLEDGE)
		return load_knowledge(l, path, error);
	int err = rulefile_parse(&tree, kind, &rules->arena, path, buffer_bytes(&l->text), error);
	return err ? err : mappings_add(&rules->mappings, tree, &rules->arena, error);
}

static int load_file(void *context, const char *path, struct error *error)
{
	struct loader *l = context;

	l->visited++;
	if (is_repeat(l, path))
		return 0;
	int err = file_read(path, SIGMA_MAX_TEXT_BYTES, &l->text, error);
	if (!err)
		err = encoding_convert_file(&l->text, path, error);
	if (err == -ENOMEM)
		return err;
	/* Collections of rules also hold samples and schemas in JSON. */
	if (rulefile_is_json(path) && strcmp(path, l->named) != 0 &&
	    (err ? err == -EFBIG : rulefile_kind(buffer_bytes(&l->text)) != RULEFILE_ADVISORY)) {
		l->visited--;
		return 0;
	}
	if (err) {
		log_error("%s; its rules are refused", error->text);
		l->rules->refused++;
		note_refusal(l->rules, path, NULL);
		return 0;
	}
	enum rulefile_kind kind = rulefile_kind(buffer_bytes(&l->text));
	return kind == RULEFILE_SIGMA ? load_sigma(l, path, error)
	                              : load_own_kind(l, kind, path, error);
}

/* What is read from a pipe would be missing when the rules are loaded. */
static int load_if_knowledge(void *context, const char *path, struct error *error)
{
	struct loader *l = context;
	struct stat info;

	if (privsep_stat(path, &info) || !S_ISREG(info.st_mode) || is_repeat(l, path) ||
	    file_read(path, SIGMA_MAX_TEXT_BYTES, &l->text, error) ||
	    encoding_convert_file(&l->text, path, error) ||
	    rulefile_kind(buffer_bytes(&l->text)) != RULEFILE_KNOWLEDGE)
		return 0;
	return load_knowledge(l, path, error);
}

static int load_path(struct loader *l, const char *path, struct error *error)
{
	size_t before = l->visited;
	struct stat info;

	if (privsep_stat(path, &info)) {
		int cause = errno;
		return error_set(error, -cause,
		                 "%s: %s; name a Sigma rule file or a folder of them", path,
		                 strerror(cause));
	}
	if (l->knowledge_only)
		return file_walk(path, rulefile_wanted, load_if_knowledge, l, error);
	l->named = path;
	int err = file_walk(path, rulefile_wanted, load_file, l, error);
	/* A drop-in folder, such as rules.d, may well be empty. */
	if (!err && l->visited == before && !bytes_ends(bytes_of(path), BYTES(".d")))
		log_warning("%s: the folder holds no .yml or .yaml file", path);
	return err;
}

static int load_shipped(struct loader *l, const char *shipped, const char *folder,
                        struct error *error)
{
	struct buffer path = { 0 };

	buffer_printf(&path, "%s/%s", shipped, folder);
	int err = path.failed ? error_no_memory(error) : load_path(l, buffer_text(&path), error);
	buffer_free(&path);
	return err;
}

static int load_all(struct loader *l, const struct rulebase_options *o, struct error *error)
{
	size_t defines = 0;
	int err;

	for (const struct define *d = o->defines; d; d = d->next, defines++)
		if ((err = sigma_compiler_define(l->compiler, d->name, d->values.items,
		                                 d->values.count)))
			return error_set(error, err, "--define %s: %s", d->name, strerror(-err));
	l->rules->defines_used = arena_array(&l->rules->arena, defines, sizeof(bool));
	if (!l->rules->defines_used)
		return error_no_memory(error);
	if ((err = load_shipped(l, o->shipped, "mappings", error)) ||
	    (err = load_shipped(l, o->shipped, "knowledge", error)) ||
	    (err = load_shipped(l, o->shipped, "advisories", error)))
		return err;
	l->visited = 0;
	if (!o->paths.count)
		err = load_path(l, o->shipped, error);
	for (size_t i = 0; !err && i < o->paths.count; i++)
		err = load_path(l, o->paths.items[i], error);
	for (size_t i = 0; !err && i < o->added.count; i++)
		err = load_path(l, o->added.items[i], error);
	l->rules->user_files = l->visited;
	if (!err && sigma_compiler_finish(l->compiler, &l->rules->sigma))
		err = error_no_memory(error);
	return err;
}

static bool reads(const struct rulebase *rules, const struct sigma_rule *rule,
                  bool (*wanted)(enum field field))
{
	for (size_t i = 0; i < rule->field_count; i++)
		if (wanted(rules->field_of[rule->fields[i].field]))
			return true;
	return false;
}

/* A chunked request's size, too, is known only when the exchange ends. */
static bool comes_with_response(enum field f)
{
	return f == FIELD_HTTP_STATUS || f == FIELD_HTTP_RESPONSE_BYTES ||
	       f == FIELD_HTTP_REQUEST_BYTES || f == FIELD_DNS_RESPONSE_CODE ||
	       f == FIELD_DNS_ANSWERS || f == FIELD_DNS_RESOLVED_IP;
}

static bool tells_stages_apart(enum field f)
{
	return f == FIELD_DNS_TYPE;
}

static bool is_refusal(enum field f)
{
	return f == FIELD_ENFORCEMENT || f == FIELD_REFUSAL || f == FIELD_ALLOW_WITH;
}

static bool comes_with_body(enum field f)
{
	return f == FIELD_LEAK_SOURCE || f == FIELD_LEAK_ENCODING || f == FIELD_LEAK_PLACE ||
	       f == FIELD_LEAK_BYTES || f == FIELD_LEAK_KIND || f == FIELD_LEAK_HIDDEN ||
	       f == FIELD_LEAK_NEW_HOME || f == FIELD_LEAK_UNSEARCHED || is_refusal(f);
}

static bool comes_with_verdict(enum field f)
{
	return f == FIELD_INTERNAL_ACCESS || f == FIELD_SERVICE_DECLARE || f == FIELD_TLS_UNREAD ||
	       f == FIELD_TLS_UNREAD_FIRST || is_refusal(f);
}

static void wait_for_response(struct rule_facts *facts)
{
	facts->at_request = false;
	facts->at_response = true;
}

static void choose_stages(struct rulebase *rules, const struct sigma_rule *rule)
{
	rules->facts[rule->index].at_verdict = reads(rules, rule, comes_with_verdict);
	rules->facts[rule->index].at_body = reads(rules, rule, comes_with_body);
	rules->reads_leaks |= rules->facts[rule->index].at_body;
	rules->reports_refusals |= rules->facts[rule->index].reports_refusals;
	if (!reads(rules, rule, comes_with_response)) {
		if (reads(rules, rule, tells_stages_apart))
			rules->facts[rule->index].at_response = true;
		return;
	}
	wait_for_response(&rules->facts[rule->index]);
	for (size_t i = 0; rule->correlation && i < rule->correlation->rule_count; i++)
		wait_for_response(&rules->facts[rule->correlation->rules[i]->index]);
}

static struct rule_facts facts_of(const struct mappings *mappings, const struct sigma_rule *rule)
{
	struct rule_facts facts = {
		.alert = { .title = rule->title,
		           .id = rule->id,
		           .author = rule->author,
		           .description = rule->description,
		           .tags = rule->tags.items,
		           .tag_count = rule->tags.count,
		           .references = rule->references.items,
		           .reference_count = rule->references.count,
		           .level = (enum level)rule->level,
		           .number = rule->index },
		.at_request = true,
	};

	for (size_t i = 0; i < rule->tags.count; i++)
		facts.reports_refusals |= strcmp(rule->tags.items[i], RULEBASE_REFUSAL_TAG) == 0;
	for (const struct mapping_override *o = mappings->overrides; o && !facts.also; o = o->next)
		if (bytes_equal_nocase(bytes_of(o->rule_id), bytes_of(rule->id)))
			facts.also = &o->products;
	return facts;
}

static int compare_spellings(const void *a, const void *b, void *hashes)
{
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
	const uint32_t *hash = hashes;

	if (hash[left] == hash[right])
		return (left > right) - (left < right);
	return hash[left] > hash[right] ? 1 : -1;
}

static bool sort_spellings(struct rulebase *rules, size_t count)
{
	rules->spelling_of = arena_array(&rules->arena, count, sizeof(*rules->spelling_of));
	rules->by_spelling = arena_array(&rules->arena, count, sizeof(*rules->by_spelling));
	if (!rules->spelling_of || !rules->by_spelling)
		return false;
	for (uint32_t id = 0; id < count; id++) {
		rules->spelling_of[id] =
			spelling_hash(bytes_of(sigma_ruleset_field_name(rules->sigma, id)));
		rules->by_spelling[id] = id;
	}
	qsort_r(rules->by_spelling, count, sizeof(uint32_t), compare_spellings, rules->spelling_of);
	rules->field_count = count;
	return true;
}

static int describe_rules(struct rulebase *rules, struct error *error)
{
	const struct sigma_ruleset_counts *counts = sigma_ruleset_counts(rules->sigma);

	rules->refused += counts->refused;
	rules->facts = arena_array(&rules->arena, counts->loaded, sizeof(*rules->facts));
	rules->field_of = arena_array(&rules->arena, counts->fields, sizeof(*rules->field_of));
	if (!rules->facts || !rules->field_of || !sort_spellings(rules, counts->fields))
		return error_no_memory(error);
	for (uint32_t id = 0; id < counts->fields; id++)
		rules->field_of[id] =
			field_named(bytes_of(sigma_ruleset_field_name(rules->sigma, id)));
	for (size_t i = 0; i < counts->loaded; i++)
		rules->facts[i] = facts_of(&rules->mappings, sigma_ruleset_rule(rules->sigma, i));
	for (size_t i = 0; i < counts->loaded; i++)
		choose_stages(rules, sigma_ruleset_rule(rules->sigma, i));
	return 0;
}

int rulebase_open(struct rulebase **out, const struct rulebase_options *options,
                  struct error *error)
{
	struct loader l = { .rules = calloc(1, sizeof(*l.rules)),
		            .defines = options->defines,
		            .knowledge_only = options->knowledge_only };
	const struct sigma_compiler_options compiler = { sizeof(compiler), report, &l };
	int err;

	if (!l.rules || table_init(&l.seen, SIZE_MAX) ||
	    sigma_compiler_open(&l.compiler, &compiler))
		err = error_no_memory(error);
	else if (!(err = load_all(&l, options, error)))
		err = describe_rules(l.rules, error);
	sigma_compiler_close(l.compiler);
	table_free(&l.seen, NULL);
	arena_free(&l.scratch);
	buffer_free(&l.text);
	if (err) {
		rulebase_close(l.rules);
		return err;
	}
	*out = l.rules;
	return 0;
}

void rulebase_close(struct rulebase *rules)
{
	if (!rules)
		return;
	sigma_ruleset_close(rules->sigma);
	buffer_free(&rules->refusals);
	arena_free(&rules->arena);
	free(rules);
}

static bool lists(struct bytes list, struct bytes item)
{
	while (list.len)
		if (bytes_equal(bytes_split(&list, 0), item))
			return true;
	return false;
}

bool rulebase_refuses_anew(const struct rulebase *rules, const struct rulebase *old)
{
	for (struct bytes rest = buffer_bytes(&rules->refusals); rest.len;)
		if (!lists(buffer_bytes(&old->refusals), bytes_split(&rest, 0)))
			return true;
	return rules->refused > old->refused;
}

const struct sigma_rule *rulebase_find(const struct rulebase *rules, const char *handle)
{
	const struct sigma_rule *rule = sigma_ruleset_find(rules->sigma, handle);

	for (size_t i = 0; !rule && i < sigma_ruleset_counts(rules->sigma)->loaded; i++)
		if (bytes_equal_nocase(bytes_of(sigma_ruleset_rule(rules->sigma, i)->title),
		                       bytes_of(handle)))
			rule = sigma_ruleset_rule(rules->sigma, i);
	return rule;
}

void rulebase_add_logsource(struct buffer *out, const struct sigma_logsource *source)
{
	const char *const names[] = { "category", "product", "service" };
	const char *const parts[] = { source->category, source->product, source->service };
	size_t start = out->len;

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		if (parts[i])
			buffer_printf(out, "%s%s=%s", out->len > start ? "," : "", names[i],
			              parts[i]);
}
