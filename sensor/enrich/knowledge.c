#include "enrich/knowledge.h"

#include <stdlib.h>

#define MAX_COLUMNS 7
#define PLACE_HINT                                                                                 \
	"write an address, network or name, and perhaps a port, as in 10.0.0.8:8000; or "          \
	"unix:/PATH"

enum column_type {
	COLUMN_TEXT,
	COLUMN_GLOBS,
	COLUMN_PLACES
};

/* Only a column of globs may be left out. */
struct column {
	const char *key;
	enum column_type type;
	size_t offset;
};

struct table_def {
	const char *key;
	size_t rows_at, count_at, row_size;
	struct column columns[MAX_COLUMNS];
};

/* NOLINTBEGIN(bugprone-macro-parentheses): offsetof() takes no parentheses around a member. */
#define TABLE(member, type)                                                                        \
#member, offsetof(struct knowledge, member.rows),                                          \
		offsetof(struct knowledge, member.count), sizeof(struct type)
/* NOLINTEND(bugprone-macro-parentheses) */
#define TEXT(key, type, member)                                                                    \
	{                                                                                          \
		key, COLUMN_TEXT, offsetof(struct type, member)                                    \
	}
#define GLOBS(key, type, member)                                                                   \
	{                                                                                          \
		key, COLUMN_GLOBS, offsetof(struct type, member)                                   \
	}
#define PLACES(type)                                                                               \
	{                                                                                          \
		"at", COLUMN_PLACES, offsetof(struct type, places)                                 \
	}

/* clang-format off */
static const struct table_def tables[] = {
	{ TABLE(frameworks, framework), {
		TEXT("name", framework, name), GLOBS("imports", framework, imports),
		GLOBS("memory", framework, memory), GLOBS("modules", framework, modules),
		GLOBS("scripts", framework, scripts), GLOBS("programs", framework, programs),
		GLOBS("launchers", framework, launchers) } },
	{ TABLE(packages, known_package), {
		TEXT("framework", known_package, framework), TEXT("ecosystem", known_package, ecosystem),
		TEXT("name", known_package, package.name), GLOBS("import", known_package, imports) } },
	{ TABLE(agents, declared_agent), {
		TEXT("name", declared_agent, name), GLOBS("cgroup", declared_agent, cgroups),
		GLOBS("container", declared_agent, containers), GLOBS("user", declared_agent, users),
		GLOBS("command_line", declared_agent, command_lines) } },
	{ TABLE(networks, network), { TEXT("class", network, class), PLACES(network) } },
	{ TABLE(metadata_endpoints, metadata_endpoint), {
		TEXT("provider", metadata_endpoint, provider), PLACES(metadata_endpoint) } },
	{ TABLE(metadata_layouts, metadata_layout), {
		TEXT("provider", metadata_layout, provider), GLOBS("paths", metadata_layout, paths),
		GLOBS("credentials", metadata_layout, credentials) } },
	{ TABLE(metadata_clients, metadata_client), {
		TEXT("kind", metadata_client, kind), GLOBS("user_agent", metadata_client, user_agents),
		GLOBS("header", metadata_client, headers), GLOBS("paths", metadata_client, paths),
		GLOBS("command_line", metadata_client, command_lines) } },
	{ TABLE(service_kinds, service_kind), {
		TEXT("kind", service_kind, kind), TEXT("define", service_kind, define),
		GLOBS("requests", service_kind, requests), GLOBS("also", service_kind, also),
		GLOBS("prompts", service_kind, prompts) } },
	{ TABLE(service_answers, service_answer), {
		TEXT("kind", service_answer, kind), GLOBS("requests", service_answer, requests),
		GLOBS("status", service_answer, statuses),
		GLOBS("content_type", service_answer, content_types), GLOBS("body", service_answer, bodies),
		GLOBS("only_after", service_answer, only_after) } },
	{ TABLE(destinations, service), {
		PLACES(service), GLOBS("framework", service, frameworks),
		GLOBS("command_line", service, command_lines), GLOBS("requests", service, requests) } },
	{ TABLE(model_providers, model_provider), {
		TEXT("name", model_provider, name), PLACES(model_provider),
		GLOBS("prompts", model_provider, prompts) } },
	{ TABLE(system_sockets, system_socket), {
		TEXT("kind", system_socket, kind), PLACES(system_socket) } },
	{ TABLE(resolvers, resolver), { PLACES(resolver) } },
	{ TABLE(services, service), {
		TEXT("kind", service, kind), PLACES(service), GLOBS("framework", service, frameworks),
		GLOBS("command_line", service, command_lines), GLOBS("requests", service, requests) } },
	{ TABLE(secret_files, secret_file), {
		GLOBS("paths", secret_file, paths), GLOBS("except", secret_file, exceptions) } },
	{ TABLE(secret_variables, secret_variable), {
		GLOBS("names", secret_variable, names), GLOBS("except", secret_variable, exceptions) } },
	{ TABLE(credentials, credential), {
		TEXT("name", credential, name), PLACES(credential), GLOBS("rented", credential, rented),
		GLOBS("values", credential, values), GLOBS("names", credential, names),
		GLOBS("logins", credential, logins), GLOBS("services", credential, services) } },
	{ TABLE(code, code_row), {
		TEXT("role", code_row, role), GLOBS("files", code_row, files),
		GLOBS("functions", code_row, functions), GLOBS("name", code_row, names) } },
	{ TABLE(boilerplate, boilerplate), { TEXT("text", boilerplate, text) } },
};
/* clang-format on */

bool globs_match(const struct globs *globs, struct bytes text)
{
	for (size_t i = 0; i < globs->count; i++)
		if (bytes_glob(globs->items[i], text))
			return true;
	return false;
}

/* A message does not say where the texts stand. */
static int read_places(struct place_patterns *out, struct ytree_texts texts, struct arena *arena,
                       struct error *error)
{
	out->items = arena_array(arena, texts.count, sizeof(*out->items));
	if (!out->items)
		return error_no_memory(error);
	for (out->count = 0; out->count < texts.count; out->count++)
		if (!place_pattern_parse(bytes_of(texts.items[out->count]),
		                         &out->items[out->count]))
			return error_set(error, -EINVAL, "'%s' is no place; " PLACE_HINT,
			                 texts.items[out->count]);
	return 0;
}

static int read_globs(struct globs *out, struct ytree_texts texts, struct arena *arena,
                      struct error *error)
{
	out->items = arena_array(arena, texts.count, sizeof(*out->items));
	if (!out->items)
		return error_no_memory(error);
	for (out->count = 0; out->count < texts.count; out->count++)
		out->items[out->count] = bytes_of(texts.items[out->count]);
	return 0;
}

static int read_cell(void *cell, const struct column *column, const struct ytree *row,
                     struct arena *arena, struct error *error)
{
	const struct ytree *node = ytree_get(row, column->key);
	struct ytree_texts texts;
	int err = ytree_texts(node, arena, &texts, error);

	if (err)
		return err;
	/* An empty condition would read as no condition, and so cover everything. */
	if (!texts.count && (node || column->type != COLUMN_GLOBS))
		return ytree_fail(node ? node : row, error, "'%s' needs a value", column->key);
	if (column->type == COLUMN_GLOBS)
		return read_globs(cell, texts, arena, error);
	if (column->type == COLUMN_PLACES) {
		err = read_places(cell, texts, arena, error);
		return err == -EINVAL ? ytree_fail(node, error, "%s", error->text) : err;
	}
	*(struct bytes *)cell = bytes_of(texts.items[0]);
	return ytree_expect(node, YTREE_SCALAR, error);
}

struct service_kind *knowledge_service_kind(const struct knowledge *k, struct bytes name)
{
	EACH_ROW(kind, k->service_kinds)
		if (bytes_equal(kind->kind, name))
			return kind;
	return NULL;
}

static int check_code(const struct code_row *row, const struct ytree *node, struct error *error)
{
	static const char *const roles[] = { "generated", "tool",   "tool-caller", "model-client",
		                             "sdk",       "agent",  "event-loop",  "worker",
		                             "thread",    "library" };

	if (!row->files.count && !row->functions.count)
		return ytree_fail(node, error, "a row of code needs files or functions");
	for (size_t i = 0; i < COUNT_OF(roles); i++)
		if (bytes_equal(row->role, bytes_of(roles[i])))
			return 0;
	return ytree_fail(node, error,
	                  "the role of code is generated, tool, tool-caller, model-client, sdk, "
	                  "agent, event-loop, worker, thread or library");
}

static int check_package(struct known_package *row, const struct ytree *node, struct error *error)
{
	if (!ecosystem_parse(row->ecosystem, &row->package.ecosystem))
		return ytree_fail(node, error, "the ecosystem of a package is PyPI or npm");
	if (!package_name_is_valid(row->package.name))
		return ytree_fail(node, error, "'%.*s' is no package's name",
		                  BYTES_ARG(row->package.name));
	if (row->imports.count != (row->package.ecosystem == ECOSYSTEM_PYPI) ||
	    (row->imports.count && !package_name_is_valid(row->imports.items[0])))
		return ytree_fail(
			node, error,
			"a package of PyPI needs one module as its 'import', and one of npm none");
	return 0;
}

static int check_row(const struct knowledge *k, const struct table_def *table, void *row,
                     const struct ytree *node, struct error *error)
{
	if (strcmp(table->key, "packages") == 0)
		return check_package(row, node, error);
	if (strcmp(table->key, "code") == 0)
		return check_code(row, node, error);
	if (strcmp(table->key, "services") == 0 &&
	    !knowledge_service_kind(k, ((const struct service *)row)->kind))
		return ytree_fail(
			node, error,
			"the kind of a service is model, mcp, executor, telemetry, proxy or other");
	if (strcmp(table->key, "agents") == 0 && node->count < 2)
		return ytree_fail(node, error,
		                  "an agent needs a cgroup, container, user or command_line");
	return 0;
}

static int read_row(struct knowledge *k, const struct table_def *table, void *row,
                    const struct ytree *node, struct error *error)
{
	const char *keys[MAX_COLUMNS + 1] = { 0 };

	for (size_t i = 0; i < MAX_COLUMNS; i++)
		keys[i] = table->columns[i].key;
	int err = ytree_expect_keys(node, keys, error);
	for (size_t i = 0; !err && keys[i]; i++)
		err = read_cell((char *)row + table->columns[i].offset, &table->columns[i], node,
		                &k->arena, error);
	return err ? err : check_row(k, table, row, node, error);
}

/* `spare` rows are left for what --define adds. */
static int read_table(struct knowledge *k, const struct table_def *table,
                      const struct ytree *const *files, size_t file_count, size_t spare,
                      struct error *error)
{
	size_t *count = (size_t *)(void *)((char *)k + table->count_at), most = spare;
	int err = 0;

	for (size_t i = 0; !err && i < file_count; i++) {
		const struct ytree *list = ytree_get(files[i], table->key);

		err = list ? ytree_expect(list, YTREE_LIST, error) : 0;
		most += list ? list->count : 0;
	}
	char *rows = err ? NULL : arena_array(&k->arena, most, table->row_size);
	if (!rows)
		return err ? err : error_no_memory(error);
	memcpy((char *)k + table->rows_at, &rows, sizeof(rows));
	for (size_t i = 0; i < file_count; i++)
		YTREE_EACH(node, ytree_get(files[i], table->key))
			if ((err = read_row(k, table, rows + (*count)++ * table->row_size, node,
			                    error)))
				return err;
	return 0;
}

static struct service_kind *kind_defined_by(const struct knowledge *k, const char *name)
{
	EACH_ROW(kind, k->service_kinds)
		if (bytes_equal(kind->define, bytes_of(name)))
			return kind;
	return NULL;
}

bool knowledge_has_table(const struct knowledge *k, const char *name)
{
	return strcmp(name, "metadata_endpoints") == 0 || strcmp(name, "secret_files") == 0 ||
	       strcmp(name, "internal_networks") == 0 || strcmp(name, "destinations") == 0 ||
	       strcmp(name, "resolvers") == 0 || kind_defined_by(k, name);
}

static int apply_define(struct knowledge *k, const struct define *d, struct error *error)
{
	const struct service_kind *kind = kind_defined_by(k, d->name);
	struct place_patterns places;

	if (!knowledge_has_table(k, d->name))
		return 0;
	if (strcmp(d->name, "secret_files") == 0)
		return read_globs(&k->secret_files.rows[k->secret_files.count++].paths, d->values,
		                  &k->arena, error);
	int err = read_places(&places, d->values, &k->arena, error);
	if (err)
		return error_set(error, err == -EINVAL ? KNOWLEDGE_BAD_DEFINE : err,
		                 "--define %s: %s", d->name, error->text);
	if (kind) {
		k->services.rows[k->services.count++] =
			(struct service){ .kind = kind->kind, .places = places };
	} else if (strcmp(d->name, "destinations") == 0) {
		k->destinations.rows[k->destinations.count++] =
			(struct service){ .places = places };
	} else if (strcmp(d->name, "resolvers") == 0) {
		k->resolvers.rows[k->resolvers.count++] = (struct resolver){ places };
	} else if (strcmp(d->name, "internal_networks") == 0) {
		k->networks.rows[k->networks.count++] =
			(struct network){ BYTES("declared"), places };
	} else {
		k->metadata_endpoints.rows[0] =
			(struct metadata_endpoint){ BYTES("unknown"), places };
		k->metadata_endpoints.count = 1;
	}
	return 0;
}

static int read_all(struct knowledge *k, const struct ytree *const *files, size_t file_count,
                    const struct define *defines, struct error *error)
{
	const char *keys[COUNT_OF(tables) + 3] = { "strayflow_knowledge", "placeholders" };
	size_t define_count = 0;
	int err = 0;

	for (size_t i = 0; i < COUNT_OF(tables); i++)
		keys[i + 2] = tables[i].key;
	for (const struct define *d = defines; d; d = d->next)
		define_count++;
	for (size_t i = 0; !err && i < file_count; i++)
		err = ytree_expect_keys(files[i], keys, error);
	for (size_t i = 0; !err && i < COUNT_OF(tables); i++)
		err = read_table(k, &tables[i], files, file_count, define_count, error);
	for (const struct define *d = defines; !err && d; d = d->next)
		err = apply_define(k, d, error);
	if (err)
		return err;
	EACH_ROW(service, k->services)
		knowledge_service_kind(k, service->kind)->declared = true;
	return 0;
}

int knowledge_open(struct knowledge **out, const struct ytree *const *files, size_t file_count,
                   const struct define *defines, struct error *error)
{
	struct knowledge *k = calloc(1, sizeof(*k));
	int err = k ? read_all(k, files, file_count, defines, error) : error_no_memory(error);

	if (err) {
		knowledge_close(k);
		return err;
	}
	*out = k;
	return 0;
}

void knowledge_close(struct knowledge *k)
{
	if (k)
		arena_free(&k->arena);
	free(k);
}
