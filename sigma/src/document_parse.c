/* Builds a document's tree from libyaml's events. */
#include <string.h>
#include <yaml.h>

#include "compiler.h"
#include "scalar.h"
#include "unicode.h"

/* Maps with more keys than this find their duplicates by hashing. */
#define FEW_KEYS 16

struct loader {
	struct sigma_compiler *c;
	yaml_parser_t parser;
	yaml_event_t event;
	struct sigma_text text;
	unsigned first_line;
	size_t nodes;
	struct sigma_names anchor_ids;
	const struct yaml **anchors;
	size_t anchor_count;
	bool in_prose; /* in a title, a description or the like, where any character is text */
};

static unsigned line_of(const struct loader *l, yaml_mark_t mark)
{
	return l->first_line + (unsigned)mark.line;
}

/* What a word processor or a web page puts in place of YAML's own marks. NULL if there is none. */
static const char *find_lookalike(const char *text, size_t len)
{
	static const struct {
		const char *bytes, *advice;
		bool only_first; /* elsewhere it is ordinary text */
	} lookalikes[] = {
		{ "\u00a0", "a no-break space (U+00A0); type a plain space", false },
		{ "\u202f", "a narrow no-break space (U+202F); type a plain space", false },
		{ "\u3000", "an ideographic space (U+3000); type a plain space", false },
		{ "\u200b", "a zero-width space (U+200B); delete it", false },
		{ "\u201c", "a curly quote (U+201C); type a straight one", true },
		{ "\u201d", "a curly quote (U+201D); type a straight one", true },
		{ "\u201e", "a curly quote (U+201E); type a straight one", true },
		{ "\u2018", "a curly quote (U+2018); type a straight one", true },
		{ "\u2019", "a curly quote (U+2019); type a straight one", true },
		{ "\u2013 ", "a long dash (U+2013); type a hyphen", true },
	};

	for (size_t i = 0; i < SIGMA_COUNT(lookalikes); i++) {
		const char *at =
			memmem(text, len, lookalikes[i].bytes, strlen(lookalikes[i].bytes));

		if (at && (at == text || !lookalikes[i].only_first))
			return lookalikes[i].advice;
	}
	return NULL;
}

static const char *syntax_hint(const char *problem)
{
	static const struct {
		const char *problem;
		const char *hint;
	} hints[] = {
		{ "escape", "; put a value with backslashes in single quotes" },
		{ "hexdecimal", "; put a value with backslashes in single quotes" },
		{ "tab character", "; indent with spaces" },
		{ "cannot start any token", "; quote a value that starts with % or @" },
		{ "alphabetic or numeric", "; quote a value that starts with * or &" },
		{ "mapping values", "; check the indentation, and quote a value that holds ': '" },
		{ "UTF-8", "; save the file as UTF-8" },
	};

	for (size_t i = 0; i < SIGMA_COUNT(hints); i++)
		if (strstr(problem, hints[i].problem))
			return hints[i].hint;
	return "";
}

/* The line that a mark lies in. libyaml counts characters there, and not bytes. */
static struct sigma_text line_at(const struct loader *l, yaml_mark_t mark)
{
	const char *at = l->text.data, *end = at + l->text.len, *next;

	for (size_t n = 0; (next = memchr(at, '\n', (size_t)(end - at))) && n < mark.line; n++)
		at = next + 1;
	return (struct sigma_text){ at, (size_t)((next ? next : end) - at) };
}

/* A cause that cannot be seen on the line, or that libyaml does not name. Or NULL. */
static const char *find_hidden_cause(const struct loader *l, yaml_mark_t mark)
{
	struct sigma_text line = line_at(l, mark);
	size_t indent = 0;

	while (indent < line.len && line.data[indent] == ' ')
		indent++;
	if ((indent < line.len && line.data[indent] == '\t') ||
	    (mark.column < line.len && line.data[mark.column] == '\t'))
		return "a tab; indent with spaces";
	if (line.len >= 3 && !memcmp(line.data, "```", 3))
		return "a Markdown code fence; delete that line and the closing one";
	const char *quote = memmem(line.data, line.len, " \xe2\x80", 3);
	const char *cause = find_lookalike(line.data, line.len);

	if (!cause && quote)
		cause = find_lookalike(quote + 1, line.len - (size_t)(quote + 1 - line.data));
	return cause;
}

static int refuse_syntax(struct loader *l)
{
	const yaml_parser_t *parser = &l->parser;
	const char *problem = parser->problem ? parser->problem : "unknown error";
	unsigned line = line_of(l, parser->problem_mark);

	if (parser->error == YAML_MEMORY_ERROR)
		return -ENOMEM;
	if (parser->error == YAML_READER_ERROR) {
		line = l->first_line;
		for (size_t at = 0; at < parser->problem_offset && at < l->text.len; at++)
			line += l->text.data[at] == '\n';
	}
	const yaml_mark_t marks[] = { parser->problem_mark, parser->context_mark };
	for (size_t i = 0; parser->error != YAML_READER_ERROR && i < 1u + !!parser->context; i++) {
		const char *cause = find_hidden_cause(l, marks[i]);

		if (cause)
			return sigma_refuse(l->c, line_of(l, marks[i]),
			                    "invalid YAML: the line holds %s", cause);
	}
	if (!parser->context)
		return sigma_refuse(l->c, line, "invalid YAML: %s%s", problem,
		                    syntax_hint(problem));
	return sigma_refuse(l->c, line, "invalid YAML: %s %s from line %u%s", problem,
	                    parser->context, line_of(l, parser->context_mark),
	                    syntax_hint(problem));
}

static int next_event(struct loader *l)
{
	yaml_event_delete(&l->event);
	return yaml_parser_parse(&l->parser, &l->event) ? 0 : refuse_syntax(l);
}

static enum yaml_kind plain_kind(const struct yaml *node)
{
	static const struct {
		const char *word;
		enum yaml_kind kind;
	} words[] = {
		{ "", YAML_IS_NULL },         { "~", YAML_IS_NULL },
		{ "null", YAML_IS_NULL },     { "Null", YAML_IS_NULL },
		{ "NULL", YAML_IS_NULL },     { "true", YAML_IS_BOOLEAN },
		{ "True", YAML_IS_BOOLEAN },  { "TRUE", YAML_IS_BOOLEAN },
		{ "false", YAML_IS_BOOLEAN }, { "False", YAML_IS_BOOLEAN },
		{ "FALSE", YAML_IS_BOOLEAN },
	};
	const char *text = node->text;
	long double number;

	for (size_t i = 0; node->len <= 5 && i < SIGMA_COUNT(words); i++)
		if (text[0] == words[i].word[0] && !strcmp(text, words[i].word))
			return words[i].kind;
	if (sigma_is_letter(text[0]) || !sigma_parse_number(sigma_yaml_text(node), &number))
		return YAML_IS_STRING;
	/* In a rule, 12e34 is far more often a piece of a hash than a number. */
	return strpbrk(text, "eE") && !strpbrk(text, ".x") ? YAML_IS_STRING : YAML_IS_NUMBER;
}

static int load_scalar(struct loader *l, struct yaml *node)
{
	const char *tag = (const char *)l->event.data.scalar.tag;
	bool typed = l->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;

	if (tag) {
		if (strncmp(tag, "tag:yaml.org,2002:", strlen("tag:yaml.org,2002:")) != 0)
			return sigma_refuse(
				l->c, node->line,
				"'%.80s' is a YAML tag; quote a value that starts with !", tag);
		typed = strcmp(tag, YAML_STR_TAG) != 0;
	}
	node->len = l->event.data.scalar.length;
	node->text = sigma_arena_copy(&l->c->scratch, l->event.data.scalar.value, node->len);
	if (!node->text)
		return -ENOMEM;
	const char *lookalike =
		l->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE && !l->in_prose
			? find_lookalike(node->text, node->len)
			: NULL;
	if (lookalike)
		return sigma_refuse(l->c, node->line,
		                    "'%.80s' holds %s, or put it in straight quotes if it is meant",
		                    node->text, lookalike);
	node->kind = typed ? plain_kind(node) : YAML_IS_STRING;
	node->weight += node->len;
	node->hash = sigma_hash(node->kind, node->text, node->len);
	return 0;
}

static int add_child(struct loader *l, struct yaml *node, const struct yaml *child)
{
	node->children =
		sigma_arena_extend(&l->c->scratch, node->children, node->count, sizeof(child));
	if (!node->children)
		return -ENOMEM;
	node->children[node->count++] = child;
	node->weight += child->weight;
	node->hash = sigma_hash_mix(node->hash + 1, child->hash);
	if (node->height <= child->height)
		node->height = child->height + 1;
	return 0;
}

static bool is_merge_key(const struct yaml *key)
{
	return !strcmp(key->text, "<<");
}

/* Whether there is nothing to refuse or merge, if that is quick to see. */
static bool has_plain_keys(const struct yaml *map)
{
	if (map->count > 2 * FEW_KEYS)
		return false;
	for (size_t i = 0; i < map->count; i += 2) {
		const struct yaml *key = map->children[i];
		if (!sigma_yaml_is_scalar(key) || is_merge_key(key))
			return false;
		for (size_t j = 0; j < i; j += 2)
			if (map->children[j]->len == key->len &&
			    !memcmp(map->children[j]->text, key->text, key->len))
				return false;
	}
	return true;
}

/* Copies the entries of `from` whose keys are new. A repeat is refused, unless `merging`. */
static int copy_entries(struct loader *l, struct yaml *to, const struct yaml *from,
                        struct sigma_names *seen, bool merging)
{
	for (size_t i = 0; i < from->count; i += 2) {
		const struct yaml *key = from->children[i];
		if (!sigma_yaml_is_scalar(key))
			return sigma_refuse(
				l->c, key->line,
				"a key must be text; quote one that starts with [ or {");
		uint32_t line = sigma_names_get(seen, key->text, key->len);
		if (line != SIGMA_NAME_ABSENT && !merging)
			return sigma_refuse(l->c, key->line,
			                    "duplicate key '%.80s', first on line %u; join the "
			                    "values in one list",
			                    key->text, line);
		if (line != SIGMA_NAME_ABSENT)
			continue;
		if (sigma_names_put(seen, key->text, key->len, key->line))
			return -ENOMEM;
		if (!is_merge_key(key) &&
		    (add_child(l, to, key) || add_child(l, to, from->children[i + 1])))
			return -ENOMEM;
	}
	return 0;
}

/* Refuses duplicate keys, and resolves `<<`: own keys win, then those of earlier maps. */
static int finish_map(struct loader *l, struct yaml *map)
{
	if (has_plain_keys(map))
		return 0;
	const struct yaml written = *map;
	const struct yaml *merged = sigma_yaml_get(map, "<<");
	struct sigma_names seen = { 0 };

	map->count = 0;
	map->weight = sizeof(*map);
	map->hash = YAML_IS_MAP;
	int err = copy_entries(l, map, &written, &seen, false);
	for (size_t i = 0; !err && merged && i < sigma_yaml_length(merged); i++) {
		const struct yaml *from = sigma_yaml_at(merged, i);
		err = from->kind == YAML_IS_MAP
		              ? copy_entries(l, map, from, &seen, true)
		              : sigma_refuse(l->c, from->line, "'<<' merges only maps");
	}
	sigma_names_free(&seen);
	return err;
}

static int refuse_depth(struct loader *l)
{
	return sigma_refuse(l->c, line_of(l, l->event.start_mark),
	                    "YAML is nested more than %d deep", SIGMA_MAX_YAML_DEPTH);
}

/* An anchor is known only once its node is complete, so an alias cannot make a cycle. */
static int load_alias(struct loader *l, unsigned depth, const struct yaml **out)
{
	const char *name = (const char *)l->event.data.alias.anchor;
	uint32_t id = sigma_names_get(&l->anchor_ids, name, strlen(name));
	unsigned line = line_of(l, l->event.start_mark);

	if (id >= l->anchor_count)
		return sigma_refuse(l->c, line,
		                    "the YAML alias *%.80s has no complete anchor before it; quote "
		                    "a value that starts with *",
		                    name);
	const struct yaml *node = l->anchors[id];
	if (depth + node->height > SIGMA_MAX_YAML_DEPTH)
		return refuse_depth(l);
	if (node->weight > SIGMA_MAX_ALIAS_BYTES - l->c->alias_bytes)
		return sigma_refuse(l->c, line,
		                    "this file's YAML aliases stand for more than %u MiB",
		                    SIGMA_MAX_ALIAS_BYTES >> 20);
	l->c->alias_bytes += node->weight;
	*out = node;
	return 0;
}

static int add_anchor(struct loader *l, const char *name, const struct yaml *node)
{
	l->anchors = sigma_arena_extend(&l->c->scratch, l->anchors, l->anchor_count, sizeof(node));
	if (!l->anchors)
		return -ENOMEM;
	l->anchors[l->anchor_count] = node;
	return sigma_names_put(&l->anchor_ids, name, strlen(name), (uint32_t)l->anchor_count++);
}

static int load_node(struct loader *l, unsigned depth, const struct yaml **out);

/* Whether the value of this key of a document decides what the rule matches. */
static bool is_exact(const struct yaml *key)
{
	static const char *const keys[] = { "detection", "logsource", "correlation", "filter",
		                            "level",     "status",    "id",          "name" };

	for (size_t i = 0; i < SIGMA_COUNT(keys); i++)
		if (!strcmp(key->text, keys[i]))
			return true;
	return false;
}

static int load_collection(struct loader *l, unsigned depth, struct yaml *node)
{
	if (depth >= SIGMA_MAX_YAML_DEPTH)
		return refuse_depth(l);
	node->kind = l->event.type == YAML_MAPPING_START_EVENT ? YAML_IS_MAP : YAML_IS_LIST;
	node->hash = node->kind;
	for (;;) {
		const struct yaml *child;
		int err = next_event(l);
		if (err)
			return err;
		if (l->event.type == YAML_SEQUENCE_END_EVENT)
			return 0;
		if (l->event.type == YAML_MAPPING_END_EVENT)
			return finish_map(l, node);
		if (!depth)
			l->in_prose = node->kind == YAML_IS_MAP && node->count % 2 &&
			              !is_exact(node->children[node->count - 1]);
		err = load_node(l, depth + 1, &child);
		if (!err)
			err = add_child(l, node, child);
		if (err)
			return err;
	}
}

static const char *anchor_of(const yaml_event_t *event)
{
	if (event->type == YAML_SCALAR_EVENT)
		return (const char *)event->data.scalar.anchor;
	if (event->type == YAML_MAPPING_START_EVENT)
		return (const char *)event->data.mapping_start.anchor;
	return (const char *)event->data.sequence_start.anchor;
}

/* Loads the node that the current event starts. */
static int load_node(struct loader *l, unsigned depth, const struct yaml **out)
{
	unsigned line = line_of(l, l->event.start_mark);

	if (++l->nodes > SIGMA_MAX_YAML_NODES)
		return sigma_refuse(l->c, line,
		                    "the document has more than %d YAML nodes; split it",
		                    SIGMA_MAX_YAML_NODES);
	if (l->event.type == YAML_ALIAS_EVENT)
		return load_alias(l, depth, out);

	const char *written = anchor_of(&l->event);
	char *anchor = written ? sigma_arena_copy(&l->c->scratch, written, strlen(written)) : NULL;
	struct yaml *node = sigma_arena_alloc(&l->c->scratch, 1, sizeof(*node));
	if (!node || (written && !anchor))
		return -ENOMEM;
	node->line = line;
	node->text = "";
	node->weight = sizeof(*node);
	int err = l->event.type == YAML_SCALAR_EVENT ? load_scalar(l, node)
	                                             : load_collection(l, depth, node);
	*out = node;
	return !err && anchor ? add_anchor(l, anchor, node) : err;
}

static int load_stream(struct loader *l, const struct yaml **out)
{
	for (;;) {
		int err = next_event(l);
		if (err || l->event.type == YAML_STREAM_END_EVENT)
			return err;
		if (l->event.type != YAML_DOCUMENT_START_EVENT)
			continue;
		if (*out)
			return sigma_refuse(l->c, line_of(l, l->event.start_mark),
			                    "start each document with --- on a line of its own");
		err = next_event(l);
		if (!err)
			err = load_node(l, 0, out);
		if (err)
			return err;
	}
}

/*
 * libyaml compares each %TAG directive with all before it, and copies its prefix at each use.
 * No rule needs one. Besides CR and LF, a line may start after U+0085, U+2028, U+2029 or a BOM.
 */
static int refuse_tag_directive(struct sigma_compiler *c, struct sigma_text text, unsigned line)
{
	const char *end = text.data + text.len;

	for (const char *at = text.data; (at = memmem(at, (size_t)(end - at), "%TAG", 4)); at++) {
		bool starts_line = at == text.data || strchr("\r\n\x85\xa8\xa9\xbf", at[-1]);
		if (!starts_line || end - at < 5 || (at[4] != ' ' && at[4] != '\t'))
			continue;
		for (const char *before = text.data; before < at; before++)
			line += *before == '\n';
		return sigma_refuse(c, line, "a rule cannot have a %%TAG directive; remove it");
	}
	return 0;
}

int sigma_yaml_parse(struct sigma_compiler *c, struct sigma_text text, unsigned line,
                     const struct yaml **out)
{
	struct loader l = { .c = c, .text = text, .first_line = line };

	*out = NULL;
	if (refuse_tag_directive(c, text, line))
		return -EINVAL;
	if (!yaml_parser_initialize(&l.parser))
		return -ENOMEM;
	yaml_parser_set_encoding(&l.parser, YAML_UTF8_ENCODING);
	yaml_parser_set_input_string(&l.parser, (const unsigned char *)text.data, text.len);
	int err = load_stream(&l, out);
	yaml_event_delete(&l.event);
	yaml_parser_delete(&l.parser);
	sigma_names_free(&l.anchor_ids);
	return err;
}
