
#include "output/format/encoder_ecs.h"

#include <stdio.h>
#include <stdlib.h>

#include "output/format/encoder_ecs_columns.h"

#define MAX_ATTACK_TAGS 64
#define KEY_STRIDE 16

struct node {
	struct bytes key; /* as JSON, with its colon; a stride of padding follows */
	struct node *children, *next;
	bool same_key;    /* as the node before it: only the first with a value is written */
	enum scope scope; /* of the columns at or below it */
	uint64_t fields[EVENT_WORDS]; /* a bit for each field at or below it */
	const struct column *column;
	enum field field; /* if it has neither children nor a column */
};

struct ecs_encoder {
	struct encoder encoder;
	struct arena arena;
	struct node root;
};

static void write_members(struct document *d, const struct node *object);

/* Adds nothing if the node has no value. */
static void write_value(struct document *d, const struct node *node)
{
	struct buffer *out = d->json.out;

	if (node->children) {
		size_t start = out->len;

		json_begin_object(&d->json);
		write_members(d, node);
		if (d->json.after_value)
			json_end_object(&d->json);
		else
			out->len = start;
	} else if (!node->column) {
		encoder_json_field(&d->json, d->event, node->field);
	} else if (node->column->constant) {
		json_raw(&d->json, bytes_of(node->column->constant));
	} else {
		node->column->write(d, node->column->variant);
	}
}

static bool may_have_value(const struct document *d, const struct node *node)
{
	uint64_t any = node->scope & d->scope;

	for (size_t i = 0; i < EVENT_WORDS; i++)
		any |= node->fields[i] & d->event->present[i];
	return any;
}

/* Copies the key in blocks of a fixed size, which the compiler does without calling memcpy(). */
static void put_key(struct buffer *out, const struct node *node, bool after_value)
{
	if (!buffer_reserve(out, 1 + node->key.len + KEY_STRIDE))
		return;
	uint8_t *to = out->p + out->len;

	*to = ',';
	for (size_t at = 0; at < node->key.len; at += KEY_STRIDE)
		memcpy(to + after_value + at, node->key.p + at, KEY_STRIDE);
	out->len += after_value + node->key.len;
}

/* Each key is written first, and removed again if no value follows it. */
static void write_members(struct document *d, const struct node *object)
{
	struct buffer *out = d->json.out;
	bool any = false, key_used = false;

	for (const struct node *node = object->children; node; node = node->next) {
		key_used &= node->same_key;
		if (key_used || !may_have_value(d, node))
			continue;
		size_t start = out->len;

		put_key(out, node, any);
		d->json.after_value = false;
		write_value(d, node);
		key_used = d->json.after_value;
		any |= key_used;
		if (!key_used)
			out->len = start;
	}
	d->json.after_value = any;
}

static void ecs_encode(struct encoder *encoder, const struct output_record *record,
                       struct buffer *out)
{
	const struct alert_rule *rule = record->alert ? record->alert->rule : NULL;
	struct attack_tag attack[MAX_ATTACK_TAGS];
	struct document d = {
		.root = &CONTAINER_OF(encoder, struct ecs_encoder, encoder)->root,
		.write_members = write_members,
		.record = record,
		.event = record->event,
		.scope = rule ? IN_ALERT : IN_EVENT,
		.json = { .out = out },
		.attack = attack,
	};

	for (size_t i = 0; rule && i < rule->tag_count && d.attack_count < MAX_ATTACK_TAGS; i++)
		d.attack_count += attack_parse(rule->tags[i], &attack[d.attack_count]);
	if (d.attack_count)
		d.scope |= IN_ATTACK;
	if (rule && record->alert->correlation)
		d.scope |= IN_CORRELATION;
	write_value(&d, d.root);
}

/* The member of that name that is an object, or else a new member. */
static struct node *member(struct arena *arena, struct node *object, struct bytes name, bool leaf)
{
	char *key = arena_alloc(arena, name.len + sizeof("\"\":") + KEY_STRIDE);
	struct node **link = &object->children;
	bool same_key = false;

	if (!key)
		return NULL;
	snprintf(key, name.len + sizeof("\"\":"), "\"%.*s\":", BYTES_ARG(name));
	for (; *link && (!same_key || (*link)->same_key); link = &(*link)->next) {
		same_key = bytes_equal((*link)->key, bytes_of(key));
		if (same_key && !leaf && (*link)->children)
			return *link;
	}
	struct node *node = arena_alloc(arena, sizeof(*node));
	if (!node)
		return NULL;
	*node = (struct node){
		.key = bytes_of(key), .next = *link, .same_key = same_key, .field = FIELD_COUNT
	};
	return *link = node;
}

static bool add_path(struct ecs_encoder *e, const char *path, const struct column *column,
                     enum field field)
{
	struct node *node = &e->root;

	for (struct bytes rest = bytes_of(path); rest.len;) {
		struct bytes name = bytes_split(&rest, '.');

		if (!(node = member(&e->arena, node, name, !rest.len)))
			return false;
		if (column)
			node->scope |= column->scope;
		else
			node->fields[field / 64] |= UINT64_C(1) << (field % 64);
	}
	node->column = column;
	node->field = field;
	return true;
}

static void ecs_close(struct encoder *encoder)
{
	struct ecs_encoder *e = CONTAINER_OF(encoder, struct ecs_encoder, encoder);

	arena_free(&e->arena);
	free(e);
}

static struct encoder *ecs_open(struct terminal_style style)
{
	struct ecs_encoder *e = calloc(1, sizeof(*e));
	bool ok = true;

	(void)style;
	if (!e)
		return NULL;
	e->encoder.ops = &ecs_encoder_ops;
	for (size_t i = 0; ok && i < ecs_column_count; i++)
		ok = add_path(e, ecs_columns[i].path, &ecs_columns[i], FIELD_COUNT);
	for (enum field f = 0; ok && f < FIELD_COUNT; f++)
		ok = !*field_def(f)->ecs || add_path(e, field_def(f)->ecs, NULL, f);
	if (ok)
		return &e->encoder;
	ecs_close(&e->encoder);
	return NULL;
}

const struct encoder_ops ecs_encoder_ops = { ecs_open, ecs_encode, ecs_close };
