#include "enrich/exposure.h"

#include "packages/advisories.h"

static void add_once(struct bytes *items, size_t *count, struct bytes text, struct arena *arena)
{
	for (size_t i = 0; i < *count; i++)
		if (bytes_equal(items[i], text))
			return;
	if (*count < EVENT_MAX_LIST)
		items[(*count)++] = arena_copy(arena, text);
}

/* That of the framework's first package in the table that is loaded. */
static struct bytes framework_version(const struct knowledge *k, struct bytes framework,
                                      struct bytes packages, bool *has_packages)
{
	struct package p;

	EACH_ROW(row, k->packages) {
		if (!bytes_equal(row->framework, framework))
			continue;
		*has_packages = true;
		for (struct bytes rest = packages; package_list_next(&rest, &p);)
			if (package_is_same(&p, &row->package))
				return p.version;
	}
	return BYTES("");
}

void exposure_judge(struct exposure *x, const struct knowledge *k, struct bytes framework,
                    struct bytes packages)
{
	bool has_packages = false;
	struct package p;

	exposure_free(x);
	struct bytes *listed = arena_array(&x->arena, EVENT_MAX_LIST, sizeof(*listed));
	struct bytes *ids = arena_array(&x->arena, EVENT_MAX_LIST, sizeof(*ids));
	if (!listed || !ids)
		return;
	x->packages.items = listed;
	x->ids.items = ids;
	x->version =
		arena_copy(&x->arena, framework_version(k, framework, packages, &has_packages));
	x->is_complete = x->version.len || (!has_packages && packages.len);
	while (packages.len) {
		struct bytes item = bytes_split(&packages, ' '), rest = item;

		if (!package_list_next(&rest, &p))
			continue;
		x->is_complete &= p.version.len > 0;
		add_once(listed, &x->packages.count, bytes_first(item, item.len - !p.version.len),
		         &x->arena);
		for (const struct advisory *a = k->advisories; a; a = a->next) {
			if (!advisory_covers(a, &p))
				continue;
			add_once(ids, &x->ids.count, a->id, &x->arena);
			x->severity = a->severity > x->severity ? a->severity : x->severity;
		}
	}
}

void exposure_free(struct exposure *x)
{
	arena_free(&x->arena);
	*x = (struct exposure){ 0 };
}

void exposure_mark(const struct exposure *x, struct event *e)
{
	if (x->version.len)
		event_set_text(e, FIELD_AGENT_VERSION, x->version);
	event_set_list(e, FIELD_VULNERABILITY_ID, x->ids.items, x->ids.count);
}

void exposure_describe(const struct exposure *x, struct event *e)
{
	exposure_mark(x, e);
	event_set_list(e, FIELD_AGENT_PACKAGES, x->packages.items, x->packages.count);
	if (x->ids.count)
		event_set_text(e, FIELD_VULNERABILITY_SEVERITY, bytes_of(level_name(x->severity)));
	event_set_text(e, FIELD_AGENT_AFFECTED,
	               bytes_of(x->ids.count     ? "yes"
	                        : x->is_complete ? "no"
	                                         : "unknown"));
}
