#include "packages/advisories.h"

#include "packages/cvss.h"
#include "packages/version.h"

static struct bytes text_at(const struct ytree *map, const char *key)
{
	return bytes_of(ytree_get_text(map, key));
}

/* A range of commits says nothing of a version. */
static const struct ytree *events_of(const struct ytree *range)
{
	return bytes_equal(text_at(range, "type"), BYTES("GIT")) ? NULL
	                                                         : ytree_get(range, "events");
}

static bool is_beginning(struct bytes version)
{
	return bytes_equal(version, BYTES("0"));
}

static int check_event(const struct advisory *a, const struct ytree *event, struct error *error)
{
	static const char *const keys[] = { "introduced", "fixed", "last_affected", "limit", NULL };
	int err = ytree_expect_keys(event, keys, error);

	if (err)
		return err;
	YTREE_EACH(bound, event) {
		struct bytes version = bytes_of(bound->text);

		if (!version_is_valid(a->package.ecosystem, version) &&
		    !(is_beginning(version) && strcmp(bound->key, "introduced") == 0) &&
		    !(bytes_equal(version, BYTES("*")) && strcmp(bound->key, "limit") == 0))
			return ytree_fail(bound, error, "%s: '%.*s' is no version", bound->key,
			                  BYTES_ARG(version));
	}
	return 0;
}

/* A record that could cover no version would pass for "not affected". */
static int check_versions(const struct advisory *a, const struct ytree *affected,
                          struct error *error)
{
	bool any = a->versions && a->versions->count;
	int err = a->versions ? ytree_expect(a->versions, YTREE_LIST, error) : 0;

	if (err || (a->ranges && (err = ytree_expect(a->ranges, YTREE_LIST, error))))
		return err;
	YTREE_EACH(range, a->ranges) {
		YTREE_EACH(event, events_of(range)) {
			if ((err = check_event(a, event, error)))
				return err;
			any |= ytree_get(event, "introduced") != NULL;
		}
	}
	return any ? 0
	           : ytree_fail(affected, error,
	                        "it needs 'versions', or a range of type ECOSYSTEM with an event "
	                        "'introduced'");
}

static struct bytes id_of(const struct ytree *record)
{
	if (!bytes_starts(text_at(record, "id"), BYTES("CVE-"))) {
		YTREE_EACH(alias, ytree_get(record, "aliases"))
			if (bytes_starts(bytes_of(alias->text), BYTES("CVE-")))
				return bytes_of(alias->text);
	}
	return text_at(record, "id");
}

/* One that nobody has rated is high, so that it does not slip through a gate. */
static enum level severity_of(const struct ytree *record, const struct ytree *affected)
{
	struct bytes word = text_at(ytree_get(record, "database_specific"), "severity");
	const struct ytree *scores = ytree_get(affected, "severity");
	enum level level;

	if (bytes_equal_nocase(word, BYTES("moderate")))
		return LEVEL_MEDIUM;
	for (level = LEVEL_LOW; level < LEVEL_COUNT; level++)
		if (bytes_equal_nocase(word, bytes_of(level_name(level))))
			return level;
	YTREE_EACH(score, scores ? scores : ytree_get(record, "severity"))
		if (cvss_rate(text_at(score, "score"), &level))
			return level;
	return LEVEL_HIGH;
}

static int add_affected(struct advisory **list, const struct ytree *record,
                        const struct ytree *affected, struct arena *arena, struct error *error)
{
	const struct ytree *package = ytree_get(affected, "package");
	struct advisory a = { .next = *list,
		              .package.name = text_at(package, "name"),
		              .id = id_of(record),
		              .summary = text_at(record, "summary"),
		              .severity = severity_of(record, affected),
		              .ranges = ytree_get(affected, "ranges"),
		              .versions = ytree_get(affected, "versions") };

	if (package && (!a.package.name.len || !text_at(package, "ecosystem").len))
		return ytree_fail(package, error, "a package needs an ecosystem and a name");
	if (!ecosystem_parse(text_at(package, "ecosystem"), &a.package.ecosystem))
		return 0;
	int err = check_versions(&a, affected, error);
	if (err)
		return err;
	struct advisory *kept = arena_alloc(arena, sizeof(*kept));
	if (!kept)
		return error_no_memory(error);
	*kept = a;
	*list = kept;
	return 0;
}

int advisories_add(struct advisory **list, const struct ytree *record, struct arena *arena,
                   struct error *error)
{
	const struct ytree *all = ytree_get(record, "affected");

	if (!text_at(record, "id").len || !all)
		return ytree_fail(record, error, "an advisory needs an 'id' and 'affected'");
	int err = ytree_expect(all, YTREE_LIST, error);
	if (err || text_at(record, "withdrawn").len)
		return err;
	YTREE_EACH(affected, all)
		if ((err = add_affected(list, record, affected, arena, error)))
			return err;
	return 0;
}

static int compare(const struct package *p, struct bytes a, struct bytes b)
{
	return is_beginning(a) ? -1 : version_compare(p->ecosystem, a, b);
}

/* Events may come in any order, so each beginning looks for an end between it and the version. */
static bool has_ended(const struct ytree *events, struct bytes introduced, const struct package *p)
{
	YTREE_EACH(event, events) {
		struct bytes fixed = text_at(event, "fixed"),
			     last = text_at(event, "last_affected");

		if (fixed.len && compare(p, introduced, fixed) < 0 &&
		    compare(p, fixed, p->version) <= 0)
			return true;
		if (last.len && compare(p, introduced, last) <= 0 &&
		    compare(p, last, p->version) < 0)
			return true;
	}
	return false;
}

static bool is_in_range(const struct ytree *events, const struct package *p)
{
	bool within = false, limited = false, below_limit = false;

	YTREE_EACH(event, events) {
		struct bytes introduced = text_at(event, "introduced"),
			     limit = text_at(event, "limit");

		within |= introduced.len && compare(p, introduced, p->version) <= 0 &&
		          !has_ended(events, introduced, p);
		limited |= limit.len > 0;
		below_limit |= limit.len && (bytes_equal(limit, BYTES("*")) ||
		                             compare(p, limit, p->version) > 0);
	}
	return within && (!limited || below_limit);
}

bool advisory_covers(const struct advisory *a, const struct package *p)
{
	if (!package_is_same(&a->package, p) || !version_is_valid(p->ecosystem, p->version))
		return false;
	YTREE_EACH(listed, a->versions)
		if (version_is_valid(p->ecosystem, bytes_of(listed->text)) &&
		    !version_compare(p->ecosystem, bytes_of(listed->text), p->version))
			return true;
	YTREE_EACH(range, a->ranges)
		if (is_in_range(events_of(range), p))
			return true;
	return false;
}

struct bytes advisory_fixed_in(const struct advisory *a, const struct package *p)
{
	struct bytes first = { 0 };

	YTREE_EACH(range, a->ranges) {
		YTREE_EACH(event, events_of(range)) {
			struct bytes fixed = text_at(event, "fixed");

			if (fixed.len && compare(p, fixed, p->version) > 0 &&
			    (!first.len || compare(p, fixed, first) < 0))
				first = fixed;
		}
	}
	return first;
}
