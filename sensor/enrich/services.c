#include "enrich/services.h"

#define PROXY BYTES("proxy")

static void set_service(struct event *e, struct bytes kind, struct bytes expected)
{
	event_set_text(e, FIELD_SERVICE_KIND, kind);
	event_set_text(e, FIELD_SERVICE_EXPECTED, expected);
}

/* 853 is DNS over TLS; 5353 and 5355 are mDNS and LLMNR. HTTP is no look-up on any port. */
bool services_judge_resolver(const struct target *t, struct event *e)
{
	uint16_t port = t->peer.port;
	bool udp = event_text_is(e, FIELD_NETWORK_TRANSPORT, "udp");

	struct bytes protocol = event_text(e, FIELD_NETWORK_PROTOCOL);
	bool by_port = port == 853 || (!protocol.len && port == 53) ||
	               (udp && (port == 5353 || port == 5355));

	if (t->method.len || !(by_port || bytes_starts(protocol, BYTES("dns"))))
		return false;
	set_service(e, BYTES("resolver"), BYTES("inferred"));
	return true;
}

static struct bytes resolved_key(struct bytes pattern, const struct address *address,
                                 struct arena *arena)
{
	return arena_join(arena, (struct bytes[]){ bytes_make(address, sizeof(*address)), pattern },
	                  2);
}

static void note_addresses(struct services *s, struct bytes pattern, struct event *e)
{
	struct text_list answers = event_list(e, FIELD_DNS_RESOLVED_IP);
	struct address address;

	for (size_t i = 0; i < answers.count; i++) {
		struct bytes key = address_parse(answers.items[i], &address)
		                           ? resolved_key(pattern, &address, &e->arena)
		                           : BYTES("");
		if (key.len && !lru_get(&s->resolved, key))
			lru_put(&s->resolved, key, 0);
	}
}

static void note_inside(struct services *s, const struct knowledge *k, const struct event *e)
{
	struct text_list answers = event_list(e, FIELD_DNS_RESOLVED_IP);
	struct bytes name = event_text(e, FIELD_DNS_NAME);
	struct place place = { .has_address = true };

	for (size_t i = 0; name.len && i < answers.count; i++) {
		/* Blocklists answer with 0.0.0.0, which says nothing of where a proxy will go. */
		if (!address_parse(answers.items[i], &place.address) ||
		    address_is_unspecified(&place.address) || !target_class_of(k, &place).len)
			continue;
		struct address *kept = lru_put(&s->inside, name, sizeof(*kept));
		if (kept)
			*kept = place.address;
		return;
	}
}

void services_resolve(struct services *s, const struct knowledge *k, struct target *t)
{
	const struct address *address =
		t->place.has_address ? NULL : lru_get(&s->inside, t->place.name);

	if (!address)
		return;
	t->place.has_address = true;
	t->place.address = *address;
	t->class = target_class_of(k, &t->place);
}

void services_note_answer(struct services *s, const struct knowledge *k, struct event *e)
{
	struct bytes name = event_text(e, FIELD_DNS_NAME);

	/* On the wire, only an answer to a question counts: anyone can send another. */
	if (!e->format && e->stage != STAGE_RESPONSE)
		return;
	note_inside(s, k, e);
	EACH_ROW(service, k->services) {
		for (size_t i = 0; i < service->places.count; i++) {
			struct bytes pattern = service->places.items[i].name;

			if (pattern.len && bytes_glob(pattern, name))
				note_addresses(s, pattern, e);
		}
	}
}

/* A Host header is the client's word, so a declared name counts where DNS has put it. */
static bool is_at(struct services *s, const struct place_pattern *pattern, const struct place *p,
                  struct arena *arena)
{
	const struct place same = place_canonical(p);

	if (!pattern->name.len || !p->has_address)
		return place_fits(pattern, p) || place_fits(pattern, &same);
	if (pattern->port && pattern->port != p->port)
		return false;
	if (bytes_equal_nocase(pattern->name, BYTES("localhost")))
		return address_is_loopback(&p->address);
	return lru_get(&s->resolved, resolved_key(pattern->name, &p->address, arena));
}

/* `request` is "METHOD /path", or empty if the event has none. */
static const struct service *find_declared(struct services *s, const struct knowledge *k,
                                           const struct place *p, struct bytes request,
                                           struct event *e)
{
	EACH_ROW(service, k->services) {
		if (!globs_allow(&service->frameworks, event_text(e, FIELD_AGENT_FRAMEWORK)) ||
		    !globs_allow(&service->command_lines,
		                 event_text(e, FIELD_AGENT_COMMAND_LINE)) ||
		    (request.len && !globs_allow(&service->requests, request)))
			continue;
		for (size_t i = 0; i < service->places.count; i++)
			if (is_at(s, &service->places.items[i], p, &e->arena))
				return service;
	}
	return NULL;
}

static struct bytes endpoint_of(const struct place *p, struct event *e)
{
	const struct place same = place_canonical(p);

	return place_format(&same, &e->arena);
}

/* The first time, the event says how to declare the service. A connection leaves that to its
 * request. */
static void infer(struct services *s, const struct service_kind *kind, const struct place *p,
                  struct event *e)
{
	struct bytes endpoint = endpoint_of(p, e);

	set_service(e, kind->kind, BYTES("inferred"));
	if (e->action != ACTION_HTTP || !endpoint.len || lru_get(&s->inferred, endpoint))
		return;
	uint8_t *name = lru_put(&s->inferred, endpoint, kind->kind.len + 1);
	if (name)
		memcpy(name, kind->kind.p, kind->kind.len);
	event_set_text(e, FIELD_SERVICE_DECLARE,
	               arena_join(&e->arena,
	                          (struct bytes[]){ BYTES("--define "), kind->define, BYTES("="),
	                                            endpoint },
	                          4));
}

static const struct service_kind *inferable(const struct knowledge *k, struct bytes name)
{
	EACH_ROW(kind, k->service_kinds)
		if (!kind->declared && bytes_equal(kind->kind, name))
			return kind;
	return NULL;
}

/* A connection that says nothing, as a pool opens it or a restart refuses it, keeps its past. */
static const struct service_kind *kind_by_shape(struct services *s, const struct knowledge *k,
                                                const struct place *p, struct bytes request,
                                                struct event *e)
{
	const struct service_kind *known =
		inferable(k, bytes_of(lru_get(&s->inferred, endpoint_of(p, e))));

	if (!request.len)
		return event_has(e, FIELD_NETWORK_PROTOCOL) ? NULL : known;
	if (known && globs_match(&known->also, request))
		return known;
	EACH_ROW(kind, k->service_kinds)
		if (!kind->declared && globs_match(&kind->requests, request))
			return kind;
	return NULL;
}

static bool is_expected_proxy(struct services *s, const struct knowledge *k, const struct target *t,
                              struct event *e)
{
	const struct service *declared = find_declared(s, k, &t->peer, BYTES(""), e);
	const struct service_kind *kind = inferable(k, PROXY);

	if (declared && bytes_equal(declared->kind, PROXY))
		set_service(e, PROXY, BYTES("declared"));
	else if (kind)
		infer(s, kind, &t->peer, e);
	return event_has(e, FIELD_SERVICE_KIND);
}

void services_judge(struct services *s, const struct knowledge *k, struct target *t,
                    struct event *e)
{
	if (!t->class.len) {
		struct bytes class = t->proxied ? target_class_of(k, &t->peer) : BYTES("");

		if (!class.len || is_expected_proxy(s, k, t, e))
			return;
		*t = (struct target){ t->peer, t->peer, .class = class, .method = t->method,
			              .path = t->path };
	}
	struct bytes path = t->method.len ? target_plain_path(t, &e->arena) : BYTES("");
	struct bytes request = arena_join(
		&e->arena, (struct bytes[]){ t->method, BYTES(" "), path }, t->method.len ? 3 : 0);
	/* Servers disagree on what an untidy path means, so it has no shape and fits no list. */
	bool tidy = bytes_equal(path, t->path) && bytes_find(path, ';') == path.len;
	const struct service *declared =
		find_declared(s, k, &t->place, tidy || !t->path.len ? request : BYTES("?"), e);
	const struct service_kind *kind = NULL;

	if (!declared && tidy && !t->odd_spelling && !event_has(e, FIELD_REDIRECTED_BY))
		kind = kind_by_shape(s, k, &t->place, request, e);
	if (declared)
		set_service(e, declared->kind, BYTES("declared"));
	else if (kind)
		infer(s, kind, &t->place, e);
	else
		event_set_number(e, FIELD_INTERNAL_ACCESS, true);
}
