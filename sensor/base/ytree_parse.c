/* Builds a ytree from libyaml's events. */
#include <yaml.h>

#include "base/file.h"
#include "base/ytree.h"

#define MAX_ANCHORS 1024
#define MAX_KEYS 4096 /* in one map: each is compared with the others */

struct anchor {
	struct anchor *next;
	const char *name;
	const struct ytree *node;
	size_t nodes; /* that it expands to */
};

struct builder {
	yaml_parser_t parser;
	yaml_event_t event; /* the present one */
	struct bytes text;
	struct arena *arena;
	const char *path;
	struct error *error;
	struct anchor *anchors;
	size_t anchor_count, nodes;
};

static int fail(struct builder *b, const char *why)
{
	return error_set(b->error, -EINVAL, "%s:%zu: %s", b->path, b->event.start_mark.line + 1,
	                 why);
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

	for (size_t i = 0; i < COUNT_OF(lookalikes); i++) {
		const char *at =
			memmem(text, len, lookalikes[i].bytes, strlen(lookalikes[i].bytes));

		if (at && (at == text || !lookalikes[i].only_first))
			return lookalikes[i].advice;
	}
	return NULL;
}

static struct bytes line_at(const struct builder *b, yaml_mark_t mark)
{
	struct bytes rest = b->text, line = bytes_split(&rest, '\n');

	for (size_t n = 0; n < mark.line; n++)
		line = bytes_split(&rest, '\n');
	return line;
}

/* A cause that libyaml does not name, or NULL. */
static const char *find_hidden_cause(const struct builder *b, yaml_mark_t mark)
{
	struct bytes line = line_at(b, mark);
	const char *cause = NULL;

	if (bytes_starts(line, BYTES("```")))
		return "a Markdown code fence; delete that line and the closing one";
	while (line.len && !cause) {
		struct bytes word = bytes_split(&line, ' ');

		cause = find_lookalike((const char *)word.p, word.len);
	}
	return cause;
}

static int syntax_error(struct builder *b)
{
	const yaml_parser_t *p = &b->parser;
	size_t line = p->problem_mark.line + 1;

	if (p->error == YAML_MEMORY_ERROR)
		return error_no_memory(b->error);
	if (p->error == YAML_READER_ERROR) { /* it has an offset, and no mark */
		struct bytes before = bytes_first(b->text, p->problem_offset);
		for (size_t i = 0; i < before.len; i++)
			line += before.p[i] == '\n';
		return error_set(b->error, -EINVAL, "%s:%zu: %s; save the file as UTF-8 text",
		                 b->path, line, p->problem);
	}
	const yaml_mark_t marks[] = { p->problem_mark, p->context_mark };
	for (size_t i = 0; i < 1u + !!p->context; i++) {
		const char *cause = find_hidden_cause(b, marks[i]);

		if (cause)
			return error_set(b->error, -EINVAL,
			                 "%s:%zu: not valid YAML: the line holds %s", b->path,
			                 marks[i].line + 1, cause);
	}
	if (strstr(p->problem, "block sequence entries are not allowed"))
		return error_set(b->error, -EINVAL,
		                 "%s:%zu: a dash starts a list here; write it in quotes: '-'",
		                 b->path, line);
	bool tab = p->buffer.pointer && p->buffer.pointer < p->buffer.last &&
	           *p->buffer.pointer == '\t';
	return error_set(b->error, -EINVAL, "%s:%zu: not valid YAML: %s%s%s", b->path, line,
	                 tab ? "a tab, where YAML indents with spaces," : p->problem,
	                 p->context ? " " : "", p->context ? p->context : "");
}

static int advance(struct builder *b)
{
	yaml_event_delete(&b->event);
	if (!yaml_parser_parse(&b->parser, &b->event))
		return syntax_error(b);
	if (b->event.type != YAML_SCALAR_EVENT ||
	    b->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
		return 0;
	const char *text = (const char *)b->event.data.scalar.value;
	const char *lookalike = find_lookalike(text, b->event.data.scalar.length);
	if (!lookalike)
		return 0;
	return error_set(b->error, -EINVAL,
	                 "%s:%zu: '%.80s' holds %s, or put it in straight quotes if it is meant",
	                 b->path, b->event.start_mark.line + 1, text, lookalike);
}

static int read_scalar(struct builder *b, struct ytree *node)
{
	struct bytes text = bytes_make(b->event.data.scalar.value, b->event.data.scalar.length);

	if (bytes_find(text, 0) < text.len)
		return fail(b, "a value holds a NUL character");
	bool quoted = b->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
	if (!quoted &&
	    (!text.len || bytes_equal(text, BYTES("~")) || bytes_equal_nocase(text, BYTES("null"))))
		return 0;
	node->kind = YTREE_SCALAR;
	node->text = arena_text(b->arena, text);
	return node->text ? 0 : error_no_memory(b->error);
}

static int read_alias(struct builder *b, struct ytree *node)
{
	for (const struct anchor *a = b->anchors; a; a = a->next) {
		if (strcmp(a->name, (const char *)b->event.data.alias.anchor) != 0)
			continue;
		*node = (struct ytree){ .kind = a->node->kind,
			                .path = node->path,
			                .line = node->line,
			                .text = a->node->text,
			                .count = a->node->count,
			                .first = a->node->first };
		b->nodes += a->nodes;
		return 0;
	}
	return fail(b, "this alias has no anchor; quote a value that starts with *");
}

static int read_node(struct builder *b, struct ytree **out, unsigned depth);

/* Reads a map's key, and moves on to its value. */
static int read_key(struct builder *b, const struct ytree *map, const char **key)
{
	if (b->event.type != YAML_SCALAR_EVENT)
		return fail(b, "a key must be plain text");
	if (map->count == MAX_KEYS)
		return fail(b, "too many keys in one map");
	*key = arena_text(b->arena,
	                  bytes_make(b->event.data.scalar.value, b->event.data.scalar.length));
	if (!*key)
		return error_no_memory(b->error);
	const struct ytree *earlier = ytree_get(map, *key);
	if (earlier)
		return error_set(b->error, -EINVAL, "%s:%zu: '%s' is already set on line %u",
		                 b->path, b->event.start_mark.line + 1, *key, earlier->line);
	return advance(b);
}

static int read_children(struct builder *b, struct ytree *node, unsigned depth)
{
	for (struct ytree **tail = &node->first;; tail = &(*tail)->next) {
		int err = advance(b);
		if (err || b->event.type == YAML_SEQUENCE_END_EVENT ||
		    b->event.type == YAML_MAPPING_END_EVENT)
			return err;
		unsigned line = (unsigned)b->event.start_mark.line + 1;
		const char *key = NULL;
		if (node->kind == YTREE_MAP)
			err = read_key(b, node, &key);
		if (!err)
			err = read_node(b, tail, depth + 1);
		if (err)
			return err;
		(*tail)->key = key;
		(*tail)->line = line;
		node->count++;
	}
}

static const yaml_char_t *anchor_of(const yaml_event_t *event)
{
	switch (event->type) {
	case YAML_SCALAR_EVENT:
		return event->data.scalar.anchor;
	case YAML_SEQUENCE_START_EVENT:
		return event->data.sequence_start.anchor;
	case YAML_MAPPING_START_EVENT:
		return event->data.mapping_start.anchor;
	default:
		return NULL;
	}
}

static int read_content(struct builder *b, struct ytree *node, unsigned depth)
{
	if (b->event.type == YAML_SCALAR_EVENT)
		return read_scalar(b, node);
	if (b->event.type == YAML_ALIAS_EVENT)
		return read_alias(b, node);
	node->kind = b->event.type == YAML_MAPPING_START_EVENT ? YTREE_MAP : YTREE_LIST;
	return read_children(b, node, depth);
}

/* An anchor is known only once its node has ended, so a node cannot hold itself. */
static int read_anchored(struct builder *b, struct ytree *node, unsigned depth)
{
	struct anchor *anchor = arena_alloc(b->arena, sizeof(*anchor));
	const char *name = arena_text(b->arena, bytes_of((const char *)anchor_of(&b->event)));
	size_t before = b->nodes;

	if (!anchor || !name)
		return error_no_memory(b->error);
	if (++b->anchor_count > MAX_ANCHORS)
		return fail(b, "too many anchors");
	int err = read_content(b, node, depth);
	*anchor = (struct anchor){ b->anchors, name, node, b->nodes - before };
	b->anchors = anchor;
	return err;
}

static int read_node(struct builder *b, struct ytree **out, unsigned depth)
{
	if (depth > YTREE_MAX_DEPTH)
		return fail(b, "nested too deeply");
	struct ytree *node = arena_array(b->arena, 1, sizeof(*node));
	if (!node)
		return error_no_memory(b->error);
	node->path = b->path;
	node->line = (unsigned)b->event.start_mark.line + 1;
	int err =
		anchor_of(&b->event) ? read_anchored(b, node, depth) : read_content(b, node, depth);
	if (!err && ++b->nodes > YTREE_MAX_NODES)
		err = fail(b, "too many values, with aliases expanded");
	*out = node;
	return err;
}

/* Empty documents, as a stray "---" makes them, are passed over. */
static int read_stream(struct builder *b, struct ytree *root)
{
	int err;

	while (!(err = advance(b)) && b->event.type != YAML_STREAM_END_EVENT) {
		struct ytree *node;

		if (b->event.type != YAML_DOCUMENT_START_EVENT)
			continue;
		if ((err = advance(b)) || (err = read_node(b, &node, 0)))
			return err;
		if (node->kind == YTREE_NULL)
			continue;
		if (root->kind != YTREE_NULL)
			return ytree_fail(node, b->error,
			                  "a second document; remove the '---' above");
		*root = *node;
	}
	return err;
}

int ytree_parse(const struct ytree **out, struct arena *arena, const char *path, struct bytes text,
                struct error *error)
{
	struct builder b = { .text = text, .arena = arena, .error = error };
	struct ytree *root = arena_alloc(arena, sizeof(*root));

	b.path = arena_text(arena, bytes_of(path));
	if (!root || !b.path || !yaml_parser_initialize(&b.parser))
		return error_no_memory(error);
	*root = (struct ytree){ .path = b.path, .line = 1 };
	yaml_parser_set_input_string(&b.parser, text.p ? text.p : (const uint8_t *)"", text.len);
	int err = read_stream(&b, root);
	yaml_event_delete(&b.event);
	yaml_parser_delete(&b.parser);
	if (!err)
		*out = root;
	return err;
}

int ytree_load(const struct ytree **out, struct arena *arena, const char *path, struct error *error)
{
	struct buffer text = { 0 };
	int err = file_read(path, YTREE_MAX_FILE, &text, error);

	if (!err)
		err = ytree_parse(out, arena, path, buffer_bytes(&text), error);
	buffer_free(&text);
	return err;
}
