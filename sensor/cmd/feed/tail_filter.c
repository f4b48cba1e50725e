#include "cmd/feed/tail_filter.h"

struct condition {
	struct bytes path, pattern;
	bool negated;
};

/* FIELD=PATTERN or FIELD!=PATTERN */
static struct condition condition_of(const char *text)
{
	struct condition c = { .pattern = bytes_of(text) };

	c.path = bytes_split(&c.pattern, '=');
	c.negated = bytes_ends(c.path, BYTES("!"));
	c.path.len -= c.negated;
	return c;
}

int tail_filter_check(const struct feed_options *o, struct error *error)
{
	for (size_t i = 0; i < o->where.count; i++) {
		const char *text = o->where.items[i];

		if (!strchr(text, '=') || !condition_of(text).path.len)
			return error_set(error, -EINVAL,
			                 "--where: '%s' is not FIELD=PATTERN, as in process.pid=42",
			                 text);
	}
	return 0;
}

bool tail_filter_is_set(const struct feed_options *o)
{
	return o->min_level || o->since || o->hosts.count || o->rules.count || o->tags.count ||
	       o->agents.count || o->where.count;
}

/* The value itself, or any below it. */
static bool fits(const struct json_node *node, struct bytes pattern)
{
	for (const struct json_node *n = node; node && n < node + node->size; n++)
		if (n->type < JSON_ARRAY && bytes_glob(pattern, n->text))
			return true;
	return false;
}

/* True with no patterns. The paths are parted by spaces. */
static bool any_fits(const struct stored *document, struct bytes paths, struct ytree_texts patterns)
{
	while (patterns.count && paths.len) {
		const struct json_node *node =
			stored_node(document->root, bytes_split(&paths, ' '));

		for (size_t i = 0; i < patterns.count; i++)
			if (fits(node, bytes_of(patterns.items[i])))
				return true;
	}
	return !patterns.count;
}

/* What has no level, such as a plain event, ranks lowest. */
static enum level level_of(const struct stored *document)
{
	enum level level = LEVEL_INFORMATIONAL;
	uint64_t ocsf = 0;

	if (bytes_to_number(stored_text(document->root, "severity_id"), LEVEL_COUNT, &ocsf) && ocsf)
		return (enum level)(ocsf - 1);
	level_parse(stored_text(document->root, "strayflow.level"), &level);
	return level;
}

bool tail_filter_passes(const struct feed_options *o, const struct stored *document,
                        int64_t started)
{
	for (size_t i = 0; i < o->where.count; i++) {
		struct condition c = condition_of(o->where.items[i]);

		if (fits(stored_node(document->root, c.path), c.pattern) == c.negated)
			return false;
	}
	return level_of(document) >= o->min_level &&
	       (!o->since || stored_time(document) >= started - o->since) &&
	       any_fits(document, BYTES("host.name device.hostname"), o->hosts) &&
	       any_fits(document,
	                BYTES("rule.name rule.id finding_info.title finding_info.analytic.uid"),
	                o->rules) &&
	       any_fits(document, BYTES("tags"), o->tags) &&
	       any_fits(document, BYTES("strayflow.agent.framework strayflow.agent.id"), o->agents);
}
