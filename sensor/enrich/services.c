#include "enrich/services.h"

#include "enrich/declared.h"

#define PROXY BYTES("proxy")
#define MODEL BYTES("model")

/* One event while it is judged. */
struct hearing {
	struct services *s;
	const struct knowledge *k;
	struct target *t;
	struct event *e;
	struct use use;
	struct bytes as_sent, as_parsed; /* the request, as "METHOD /path" */
	bool tidy;
	struct bytes kind, expected; /* of the service, once one is found */
};

static struct use use_of(const struct event *e)
{
	return (struct use){ .framework = event_text(e, FIELD_AGENT_FRAMEWORK),
		             .command_line = event_text(e, FIELD_AGENT_COMMAND_LINE) };
}

static bool has_any_of(struct bytes text, const char *characters)
{
	for (; *characters; characters++)
		if (bytes_find(text, (uint8_t)*characters) < text.len)
			return true;
	return false;
}

/* Servers disagree on what an untidy path means, so it has no shape and fits no list. */
static void read_request(struct hearing *h)
{
	const struct target *t = h->t;
	struct arena *arena = &h->e->arena;

	h->tidy = true;
	if (!t->method.len)
		return;
	struct bytes path = target_plain_path(t, arena);
	h->as_sent = arena_join(arena, (struct bytes[]){ t->method, BYTES(" "), t->path }, 3);
	h->as_parsed = arena_join(arena, (struct bytes[]){ t->method, BYTES(" "), path }, 3);
	if (has_any_of(path, ";#?\\") || has_any_of(t->path, ";#\\"))
		h->as_parsed = BYTES("?");
	h->tidy = bytes_equal(h->as_sent, h->as_parsed);
	h->use.request = h->tidy || !t->path.len ? h->as_parsed : BYTES("?");
}

/* A model's name in a path may hold escapes, so the path need not be tidy. */
static bool is_prompt(const struct hearing *h, const struct globs *prompts)
{
	return globs_match(prompts, h->as_sent) && globs_match(prompts, h->as_parsed);
}

/* What is sent here is encrypted. If it can be read, each request in it is judged by itself. */
static bool is_opaque(const struct hearing *h)
{
	if (h->t->method.len)
		return bytes_equal(h->t->method, BYTES("CONNECT"));
	return h->e->action == ACTION_TLS || event_text_is(h->e, FIELD_NETWORK_PROTOCOL, "tls") ||
	       event_text_is(h->e, FIELD_NETWORK_PROTOCOL, "quic") || !h->t->class.len;
}

static bool is_on_wire(const struct event *e)
{
	return e->action == ACTION_HTTP && e->stage == STAGE_REQUEST;
}

static bool has_passed(const struct hearing *h, const struct service_kind *kind,
                       const struct place *server)
{
	return kind && !kind->declared &&
	       inference_has_passed(&h->s->inference, kind, server, &h->e->arena);
}

/* Returns whether the server counts as expected for now. A connection leaves it to its request. */
static bool try_inference(struct hearing *h, const struct service_kind *kind,
                          const struct place *server)
{
	const struct claim claim = { kind, server, h->as_sent,
		                     .prompt = is_prompt(h, &kind->prompts) };

	if (is_on_wire(h->e)) {
		if (!(h->t->shape = inference_watch(&h->s->inference, &claim, h->e)))
			return false;
	} else if (h->e->action == ACTION_HTTP &&
	           !inference_judge_record(&h->s->inference, &claim, h->e)) {
		return false;
	}
	h->kind = kind->kind;
	h->expected = BYTES("inferred");
	return true;
}

/* A connection that says nothing, as a pool opens it or a restart refuses it, keeps its past. */
static const struct service_kind *kind_by_shape(const struct hearing *h)
{
	bool silent = !h->t->method.len && h->e->action == ACTION_CONNECTION &&
	              !event_has(h->e, FIELD_NETWORK_PROTOCOL);

	if (!h->tidy || h->t->odd_spelling || event_has(h->e, FIELD_REDIRECTED_BY))
		return NULL;
	EACH_ROW(kind, h->k->service_kinds)
		if (!kind->declared && h->t->method.len && globs_match(&kind->requests, h->as_sent))
			return kind;
	EACH_ROW(kind, h->k->service_kinds)
		if ((silent || (h->t->method.len && globs_match(&kind->also, h->as_sent))) &&
		    has_passed(h, kind, &h->t->place))
			return kind;
	return NULL;
}

static void infer_service(struct hearing *h)
{
	const struct service_kind *kind = kind_by_shape(h);
	struct target *t = h->t;

	if (kind && try_inference(h, kind, &t->place)) {
		if (h->e->action == ACTION_HTTP || has_passed(h, kind, &t->place))
			t->permission = MAY_GET_SERVICE_DATA;
	} else if (!kind && is_on_wire(h->e)) {
		/* Its answer is noted, to know a server that answers every path alike. */
		inference_watch(&h->s->inference, &(struct claim){ .server = &t->place }, h->e);
	}
}

static struct place with_name(const struct place *p, struct bytes name)
{
	return (struct place){
		.has_address = p->has_address, .address = p->address, .name = name, .port = p->port
	};
}

enum route {
	DIRECT,
	BY_DECLARED_PROXY,
	BY_INFERRED_PROXY,
	BY_STRANGER, /* the peer may be no proxy at all, and keep the request for itself */
};

static enum route find_route(const struct hearing *h)
{
	const struct target *t = h->t;
	const struct use use = use_of(h->e);

	if (!t->proxied)
		return DIRECT;
	struct place peer = with_name(&t->peer, names_at(&h->s->names, &t->peer, &h->e->arena));
	const struct service *declared = declared_service(h->k, &peer, &use);
	if (declared && bytes_equal(declared->kind, PROXY))
		return BY_DECLARED_PROXY;
	return has_passed(h, knowledge_service_kind(h->k, PROXY), &t->peer) ? BY_INFERRED_PROXY
	                                                                    : BY_STRANGER;
}

/* The target's place, with only so much of it as the agent cannot have made up. */
static struct place proven_place(const struct hearing *h, enum route route)
{
	const struct place *p = &h->t->place;

	if (route == BY_INFERRED_PROXY || route == BY_STRANGER)
		return (struct place){ 0 };
	if (place_is_socket(p))
		return *p;
	if (!names_agree(&h->s->names, p, h->e))
		return with_name(p, BYTES(""));
	/* A log with no address is a proxy's own, or names what the system connected to. */
	if (route == BY_DECLARED_PROXY || (h->e->format && !event_has(h->e, FIELD_DESTINATION_IP)))
		return *p;
	return with_name(p, names_at(&h->s->names, p, &h->e->arena));
}

static void grant_prompt(struct hearing *h, const struct globs *prompts)
{
	const struct claim claim = { knowledge_service_kind(h->k, MODEL), &h->t->place, h->as_sent,
		                     .declared = true, .prompt = true };

	if (!is_opaque(h) && !is_prompt(h, prompts))
		return;
	h->t->permission = MAY_GET_PROMPT;
	if (claim.kind && is_on_wire(h->e) && !is_opaque(h) && !h->t->shape)
		h->t->shape = inference_watch(&h->s->inference, &claim, h->e);
}

static void grant(struct hearing *h, const struct place *proven)
{
	const struct service *service = declared_service(h->k, proven, &h->use);
	const struct model_provider *provider = declared_provider(h->k, proven);

	/* A proxy passes data on, and so may the file store of a hosted model. */
	if (service && !bytes_equal(service->kind, PROXY) &&
	    (h->t->class.len || !bytes_equal(service->kind, MODEL)))
		h->t->permission = MAY_GET_SERVICE_DATA;
	if (service && bytes_equal(service->kind, MODEL))
		grant_prompt(h, &knowledge_service_kind(h->k, MODEL)->prompts);
	if (provider && !h->t->class.len)
		grant_prompt(h, &provider->prompts);
	if (declared_destination(h->k, proven, &h->use))
		h->t->permission = MAY_GET_DATA;
}

/* Returns whether the peer is expected. If not, it becomes the target. */
static bool judge_proxy(struct hearing *h, enum route route)
{
	const struct service_kind *kind = knowledge_service_kind(h->k, PROXY);
	struct target *t = h->t;
	struct bytes class = target_class_of(h->k, &t->peer);

	if (!class.len)
		return true;
	if (route != BY_STRANGER) {
		h->kind = PROXY;
		h->expected = route == BY_DECLARED_PROXY ? BYTES("declared") : BYTES("inferred");
		return true;
	}
	if (kind && !kind->declared && !t->tunnelled && try_inference(h, kind, &t->peer))
		return true;
	*t = (struct target){ t->peer, t->peer, .class = class, .method = t->method,
		              .path = t->path };
	return false;
}

static const struct service *find_service(const struct hearing *h, const struct place *proven,
                                          enum route route)
{
	/*
	 * An internal name is all there is to go by behind an inferred proxy, and in a log that has
	 * no address. It spares an alert, and permits nothing.
	 */
	bool by_name = h->t->class.len &&
	               (route == DIRECT ? !event_has(h->e, FIELD_DESTINATION_IP) : true);

	return declared_service(h->k, by_name ? &h->t->place : proven, &h->use);
}

static void judge(struct hearing *h)
{
	struct target *t = h->t;
	enum route route = find_route(h);
	struct place proven = proven_place(h, route);
	const struct service *service = find_service(h, &proven, route);

	/* An internal place that is not declared raises its alert, whoever the peer is. */
	if (t->proxied && (!t->class.len || service) && !judge_proxy(h, route)) {
		proven = proven_place(h, DIRECT);
		service = declared_service(h->k, &proven, &h->use);
	}
	if (service && !t->shape) {
		h->kind = service->kind;
		h->expected = BYTES("declared");
	} else if (!service && t->class.len && route != BY_STRANGER) {
		infer_service(h);
	}
	t->hearsay = t->proxied && route == BY_STRANGER;
	t->proven_name = proven.name;
	grant(h, &proven);
}

static bool judge_system_socket(const struct knowledge *k, struct target *t)
{
	const struct system_socket *row =
		place_is_socket(&t->place) ? declared_system_socket(k, &t->place) : NULL;

	if (!row)
		return false;
	t->class = BYTES("");
	if (bytes_equal(row->kind, BYTES("log")))
		t->permission = MAY_GET_SERVICE_DATA;
	return true;
}

void services_judge(struct services *s, const struct knowledge *k, struct target *t,
                    struct event *e)
{
	struct hearing h = { s, k, t, e, .use = use_of(e) };

	if (judge_system_socket(k, t))
		return;
	read_request(&h);
	judge(&h);
	if (e->action == ACTION_TLS)
		return;
	event_unset(e, FIELD_SERVICE_EXPECTED); /* which a stored event brings along */
	if (h.kind.len) {
		event_set_text(e, FIELD_SERVICE_KIND, h.kind);
		event_set_text(e, FIELD_SERVICE_EXPECTED, h.expected);
	} else if (t->class.len) {
		event_set_number(e, FIELD_INTERNAL_ACCESS, true);
	}
}

void services_judge_lookup(const struct knowledge *k, struct target *t, const struct event *e)
{
	const struct place asked = { .name = event_text(e, FIELD_DNS_NAME) };
	const struct use use = use_of(e);

	if (declared_destination(k, &asked, &use))
		t->permission = MAY_GET_DATA;
}
