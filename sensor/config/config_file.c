#include "config/config_file.h"

#include "base/buffer.h"
#include "config/options.h"

static bool is_relative_path(const struct option_def *o, const char *value)
{
	if (strstr(value, "://") || (o->type == OPTION_OUTPUTS && strcmp(value, "-") == 0))
		return false;
	return (o->type == OPTION_PATH || o->type == OPTION_PATHS || o->type == OPTION_OUTPUTS) &&
	       value[0] && value[0] != '/';
}

/* A daemon's working directory means nothing to the person who edits its file. */
static const char *beside_file(struct config *c, const char *file, const char *path)
{
	struct bytes folder = bytes_of(file);
	struct buffer joined = { 0 };

	folder.len -= bytes_basename(folder).len;
	buffer_printf(&joined, "%.*s%s", BYTES_ARG(folder), path);
	path = joined.failed ? NULL : arena_text(&c->arena, buffer_bytes(&joined));
	buffer_free(&joined);
	return path;
}

static int set_value(struct config *c, const struct option_def *o, const struct ytree *node,
                     struct error *error)
{
	int err = ytree_expect(node, YTREE_SCALAR, error);

	if (err)
		return err;
	const char *value = is_relative_path(o, node->text) ? beside_file(c, node->path, node->text)
	                                                    : node->text;
	if (!value)
		return error_no_memory(error);
	err = option_set(c, o, value, error);
	return err == -EINVAL ? ytree_fail(node, error, "%s: %s", o->key, error->text) : err;
}

static int set_values(struct config *c, const struct option_def *o, const struct ytree *node,
                      struct error *error)
{
	if (node->kind == YTREE_SCALAR)
		return set_value(c, o, node, error);
	int err = ytree_expect(node, YTREE_LIST, error);
	YTREE_EACH(item, node) {
		if (err)
			break;
		/* YAML reads "- -" as a list in a list, where its writer means standard output. */
		bool dash = o->type == OPTION_OUTPUTS && item->kind == YTREE_LIST &&
		            item->count == 1 && item->first->kind == YTREE_NULL;
		err = dash ? option_set(c, o, "-", error) : set_value(c, o, item, error);
	}
	return err;
}

static int set_defines(struct config *c, const struct ytree *node, struct error *error)
{
	int err = ytree_expect(node, YTREE_MAP, error);

	YTREE_EACH(member, node) {
		struct ytree_texts values;

		if (err || (err = ytree_texts(member, &c->arena, &values, error)))
			break;
		if (!define_find(c->detection.rules.defines, member->key))
			err = option_define(c, member->key, values, error);
	}
	return err;
}

static int set_logsource(struct config *c, const struct ytree *node, struct error *error)
{
	static const char *const keys[] = { "category", "product", "service", NULL };
	int err = ytree_expect_keys(node, keys, error);

	YTREE_EACH(part, node) {
		if (err || (err = ytree_expect(part, YTREE_SCALAR, error)))
			break;
		if (option_logsource_part(c, bytes_of(part->key), bytes_of(part->text), error))
			err = ytree_fail(part, error, "logsource: %s", error->text);
	}
	return err;
}

/* --no-NAME for --NAME, or NULL. A key that is false stands for it. */
static const struct option_def *opposite_of(const struct option_def *flag)
{
	const struct option_def *o;

	for (size_t row = 0; (o = option_at(row)); row++)
		if (o->type == OPTION_NO_FLAG && !strcmp(o->name + strlen("no-"), flag->name))
			break;
	return o;
}

static int set_key(struct config *c, const struct option_def *o, const struct ytree *node,
                   struct error *error)
{
	bool on;
	int err;

	switch (o->type) {
	case OPTION_FLAG:
	case OPTION_NO_FLAG:
		if ((err = ytree_bool(node, &on, error)))
			return err;
		if (on != (o->type == OPTION_FLAG))
			o = opposite_of(o);
		return o ? option_set(c, o, NULL, error) : 0;
	case OPTION_PATHS:
	case OPTION_OUTPUTS:
	case OPTION_TEXTS:
		return set_values(c, o, node, error);
	case OPTION_DEFINE:
		return set_defines(c, node, error);
	case OPTION_LOGSOURCE:
		return node->kind == YTREE_SCALAR ? set_value(c, o, node, error)
		                                  : set_logsource(c, node, error);
	default:
		return set_value(c, o, node, error);
	}
}

/* The file adds to the list of defines, so that alone is not shared. */
static int copy_settings(struct config *to, const struct config *from, struct arena *arena,
                         struct error *error)
{
	struct define **next = &to->detection.rules.defines;

	*to = *from;
	to->arena = (struct arena){ 0 };
	for (const struct define *d = from->detection.rules.defines; d;
	     d = d->next, next = &(*next)->next) {
		if (!(*next = arena_alloc(arena, sizeof(*d))))
			return error_no_memory(error);
		**next = *d;
	}
	return 0;
}

static int keep_command_line(struct config *c, struct error *error)
{
	struct config *copy = arena_alloc(&c->arena, sizeof(*copy));

	c->command_line = copy;
	return copy ? copy_settings(copy, c, &c->arena, error) : error_no_memory(error);
}

int config_load_again(struct config *fresh, const struct config *first, struct error *error)
{
	const struct option_def *o;
	int err = copy_settings(fresh, first->file ? first->command_line : first, &fresh->arena,
	                        error);

	for (size_t row = 0; (o = option_at(row)); row++)
		fresh->given[row] |= o->type == OPTION_ZONE; /* it is the whole process's */
	return err ? err : config_load(fresh, error);
}

int config_load(struct config *c, struct error *error)
{
	const char *keys[CONFIG_MAX_OPTIONS + 1] = { 0 };
	const struct option_def *o;
	const struct ytree *file;
	size_t count = 0;
	int err;

	if (!c->file)
		return 0;
	for (size_t row = 0; (o = option_at(row)); row++)
		if (o->key)
			keys[count++] = o->key;
	if ((err = keep_command_line(c, error)) ||
	    (err = ytree_load(&file, &c->arena, c->file, error)) ||
	    (err = ytree_expect_keys(file, keys, error)))
		return err;
	c->tree = file;
	/* A key that an option overrides is still checked, on a copy that is thrown away. */
	struct config overridden = { 0 };
	for (size_t row = 0; !err && (o = option_at(row)); row++) {
		const struct ytree *node = o->key ? ytree_get(file, o->key) : NULL;

		if (node &&
		    !(c->given[row] && o->type == OPTION_ZONE)) /* checking that one sets it */
			err = set_key(c->given[row] && o->type != OPTION_DEFINE ? &overridden : c,
			              o, node, error);
	}
	config_free(&overridden);
	return err;
}
