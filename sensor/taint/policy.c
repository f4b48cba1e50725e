#include "taint/policy.h"

static bool is_same_server(const struct place *a, const struct place *b)
{
	return (a->name.len && bytes_equal_nocase(a->name, b->name) && a->port == b->port) ||
	       (a->has_address && place_equal(a, b) && a->translated == b->translated);
}

static bool came_from(const struct match *m, const struct place *p)
{
	return is_same_server(&m->origin->facts.place, p) ||
	       (m->via && is_same_server(&m->via->facts.place, p));
}

static bool is_login(const struct credential *row, const struct recipient *to,
                     const struct position *at)
{
	return at->authenticates || ((at->part == PART_URL || at->part == PART_BODY) &&
	                             globs_match(&row->logins, to->path));
}

/* Whether the recipient belongs to the issuer; with `at`, also whether that is a way to log in. */
static bool is_issuers(const struct knowledge *k, struct bytes issuer, const struct recipient *to,
                       const struct position *at)
{
	EACH_ROW(row, k->credentials) {
		if (!bytes_equal(row->name, issuer) || (at && !is_login(row, to, at)))
			continue;
		if (to->is_model_server && globs_match(&row->services, BYTES("model")))
			return true;
		if (!to->hearsay && place_fits_any(&row->places, &to->place) &&
		    !globs_match(&row->rented, to->place.name))
			return true;
	}
	return false;
}

static bool is_known(const struct knowledge *k, struct bytes issuer)
{
	EACH_ROW(row, k->credentials)
		if (bytes_equal(row->name, issuer))
			return true;
	return false;
}

static bool is_unchanged(const struct position *at, const struct match *m)
{
	const struct wrapping *w = m->reading->wrapping;

	return !m->hidden ||
	       (at->basic && !m->reversed && !w->outer->name && strcmp(w->name, "base64") == 0);
}

static const struct place *reader_of(const struct recipient *to, const struct position *at)
{
	return (at->for_proxy || to->hearsay) && to->proxy.has_address ? &to->proxy : &to->place;
}

static enum verdict judge_credential(const struct knowledge *k, const struct recipient *to,
                                     const struct position *at, const struct match *m)
{
	const struct taint_origin *o = m->origin;
	bool in_handshake = at->part == PART_STREAM && to->takes_logins;

	if (!is_unchanged(at, m))
		return VERDICT_THEFT;
	if (is_known(k, o->facts.issuer))
		return is_issuers(k, o->facts.issuer, to, at) ? VERDICT_ALLOWED : VERDICT_THEFT;
	if (o->home)
		return (at->authenticates || in_handshake) &&
		                       is_same_server(&o->home->facts.place, reader_of(to, at))
		               ? VERDICT_ALLOWED
		               : VERDICT_THEFT;
	return (at->authenticates && at->part == PART_HEADER) || in_handshake ? VERDICT_NEW_HOME
	                                                                      : VERDICT_THEFT;
}

bool policy_is_link_use(const struct position *at, const struct match *m)
{
	bool in_content = at->part == PART_BODY || at->part == PART_STREAM;

	return m->in_link && !m->hidden && (!in_content || m->sensitivity == DATA_EXPECTED);
}

enum verdict policy_judge(const struct knowledge *k, const struct recipient *to,
                          const struct position *at, const struct match *m, bool confirmed)
{
	bool inferred = to->shape && !to->shape->declared;
	enum target_permission may =
		inferred && !confirmed && to->permission == MAY_GET_SERVICE_DATA ? MAY_GET_PUBLIC
										 : to->permission;

	if (at->part == PART_RECORD || (!to->hearsay && came_from(m, &to->place)))
		return VERDICT_ALLOWED;
	if (m->sensitivity == DATA_CREDENTIAL)
		return judge_credential(k, to, at, m);
	/* An SDK names its project or account, as the metadata service gave it, in each call. */
	if (may >= MAY_GET_PROMPT || policy_is_link_use(at, m) ||
	    (m->origin->facts.issuer.len && is_issuers(k, m->origin->facts.issuer, to, NULL)))
		return VERDICT_ALLOWED;
	if (m->sensitivity == DATA_EXPECTED)
		return may ? VERDICT_ALLOWED : m->hidden ? VERDICT_THEFT : VERDICT_SPILL;
	return inferred && confirmed && to->shape->prompt && at->part == PART_BODY ? VERDICT_PROMPT
	                                                                           : VERDICT_THEFT;
}

void policy_adopt_home(const struct recipient *to, const struct position *at,
                       struct taint_origin *credential)
{
	if (!credential->home)
		credential->home =
			origin_new(&(struct origin_facts){ .place = *reader_of(to, at) });
}

bool policy_allows_all(const struct recipient *to, enum sensitivity sensitivity)
{
	bool vouched = !to->shape || to->shape->declared || to->shape->state == SHAPE_CONFIRMED;

	return sensitivity == DATA_PUBLIC ||
	       (sensitivity == DATA_EXPECTED && to->permission && vouched) ||
	       (sensitivity == DATA_UNEXPECTED && to->permission >= MAY_GET_PROMPT);
}
