#include "enrich/reach.h"

#include "enrich/declared.h"

#define PROXY BYTES("proxy")

/* A server under each name that its address is known by. The kernel sees only the address. */
struct server {
	struct place place; /* with the best of those names */
	struct bytes other_names[2];
	bool inside;
};

static struct server server_at(struct names *names, const struct place *p, bool inside,
                               bool name_counts, struct event *e)
{
	struct server s = { .place = *p, .inside = inside };

	if (place_is_socket(p) || name_counts)
		return s;
	s.other_names[0] = names_latest(names, p, &e->arena);
	if (!e->origin.path && !e->format)
		s.other_names[1] = names_listed(names, p, &e->arena);
	s.place.name = names_at(names, p, &e->arena);
	if (!s.place.name.len)
		s.place.name = s.other_names[0];
	return s;
}

/* A destination's or a provider's name that resolves inside opens nothing there. */
static bool is_declared_as(const struct knowledge *k, const struct server *s, struct bytes name)
{
	struct place p = s->place;

	p.name = name;
	return declared_service(k, &p, NULL) ||
	       (!s->inside && (declared_destination(k, &p, NULL) || declared_provider(k, &p)));
}

static bool is_declared(const struct knowledge *k, const struct server *s)
{
	for (size_t i = 0; i < COUNT_OF(s->other_names); i++)
		if (s->other_names[i].len && is_declared_as(k, s, s->other_names[i]))
			return true;
	return is_declared_as(k, s, s->place.name);
}

/* The agent chose this text, and a person will paste it: so no wildcard, list or shell syntax. */
static bool is_plain(struct bytes text)
{
	struct place_pattern parsed;

	for (size_t i = 0; i < text.len; i++)
		if (!ascii_is_letter(text.p[i]) && !ascii_is_digit(text.p[i]) &&
		    bytes_find(BYTES(".:-_/@[]"), text.p[i]) == strlen(".:-_/@[]"))
			return false;
	return place_pattern_parse(text, &parsed) &&
	       (bytes_starts(text, BYTES("unix:")) || bytes_find(text, '/') == text.len);
}

/* An outside server is declared by name, since its addresses change. */
static struct bytes declaration(struct bytes define, const struct server *s, struct arena *arena)
{
	struct place p = s->place;

	p.has_address &= s->inside || !p.name.len;
	const struct bytes parts[] = { define, BYTES("="), place_format(&p, arena) };
	struct bytes text =
		is_plain(parts[2]) ? arena_join(arena, parts, COUNT_OF(parts)) : BYTES("");

	return text.p ? text : BYTES("");
}

static struct bytes define_for(const struct knowledge *k, const struct server *s,
                               const struct event *e)
{
	if (s->place.port == PORT_DNS && !event_has(e, FIELD_HTTP_METHOD))
		return BYTES("resolvers");
	if (!s->inside)
		return BYTES("destinations");
	EACH_ROW(kind, k->service_kinds)
		if (event_text_is(e, FIELD_SERVICE_EXPECTED, "inferred") &&
		    bytes_equal(kind->kind, event_text(e, FIELD_SERVICE_KIND)) &&
		    !bytes_equal(kind->kind, PROXY))
			return kind->define;
	return BYTES("internal_services");
}

/* The first that is lacking is named. */
static void lack(struct bytes define, const struct server *s, struct event *e)
{
	enum field f = s->inside ? FIELD_LACKS_INSIDE : FIELD_LACKS_OUTSIDE;

	if (!event_has(e, f))
		event_set_text(e, f, declaration(define, s, &e->arena));
}

void reach_judge(struct names *names, const struct knowledge *k, const struct target *t,
                 struct event *e)
{
	bool inside = t->class.len || event_has(e, FIELD_METADATA_PROVIDER);
	/* Behind a proxy, and in a log that has no address, the name is all there is. */
	bool name_counts = t->proxied || !event_has(e, FIELD_DESTINATION_IP);
	const struct server target = server_at(names, &t->place, inside, name_counts, e);

	if (place_is_socket(&t->place) && declared_system_socket(k, &t->place))
		return;
	if (t->proxied) {
		const struct server peer =
			server_at(names, &t->peer, target_class_of(k, &t->peer).len, false, e);

		if (!is_declared(k, &peer))
			lack(BYTES("proxies"), &peer, e);
	}
	if (!is_declared(k, &target))
		lack(define_for(k, &target, e), &target, e);
	event_set_text(e, FIELD_AS_DESTINATION,
	               declaration(BYTES("destinations"), &target, &e->arena));
}
