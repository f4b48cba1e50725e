#include "taint/send.h"

#include "enrich/declared.h"

static bool forbids(struct scan_listener *listener, const struct match *m)
{
	struct send *s = CONTAINER_OF(listener, struct send, listener);
	const struct service_shape *shape = s->to.shape;
	const struct knowledge *k = s->state->knowledge;
	bool pending = shape && !shape->declared && shape->state == SHAPE_PENDING;

	s->verdicts[0] =
		policy_judge(k, &s->to, &s->at, m, !shape || shape->state != SHAPE_REFUTED);
	s->verdicts[1] = pending ? policy_judge(k, &s->to, &s->at, m, false) : s->verdicts[0];
	return s->verdicts[0] || s->verdicts[1];
}

static void keep_worse(struct finding *f, enum verdict verdict, const struct send *s,
                       const struct match *m)
{
	if (!verdict || verdict < f->verdict ||
	    (verdict == f->verdict && (m->sensitivity < f->sensitivity ||
	                               (m->sensitivity == f->sensitivity && m->bytes <= f->bytes))))
		return;
	struct taint_origin *old = f->origin;
	*f = (struct finding){ verdict,   m->sensitivity, s->at.part,
		               m->hidden, m->bytes,       .origin = origin_hold(m->origin) };
	match_name_encoding(m, f->encoding);
	origin_release(old);
}

/* Even one piece of a secret is withheld. So is data that may go where it goes, if it is secret. */
static bool must_withhold(const struct send *s, const struct match *m)
{
	if (policy_is_link_use(&s->at, m) || (s->at.part == PART_HEADER && s->at.authenticates &&
	                                      s->verdicts[1] <= VERDICT_NEW_HOME))
		return false;
	return m->sensitivity > DATA_EXPECTED ||
	       ((m->proves || m->hidden) && (s->verdicts[1] || s->at.part == PART_RECORD));
}

static void found(struct scan_listener *listener, const struct match *m)
{
	struct send *s = CONTAINER_OF(listener, struct send, listener);
	const struct wrapping *w = m->reading->wrapping;

	if (must_withhold(s, m)) {
		s->withhold = true;
		s->beyond_hex |= !w->name || w->outer->name || strcmp(w->name, "hex") != 0;
	}
	if (!m->proves)
		return;
	if (s->verdicts[0] == VERDICT_NEW_HOME)
		policy_adopt_home(&s->to, &s->at, m->origin);
	keep_worse(&s->finding, s->verdicts[0], s, m);
	keep_worse(&s->if_refuted, s->verdicts[1], s, m);
}

static struct recipient client_of(const struct knowledge *k, const struct event *e)
{
	const struct address *address = event_address(e, FIELD_SOURCE_IP);
	const struct use use = { .framework = event_text(e, FIELD_AGENT_FRAMEWORK),
		                 .command_line = event_text(e, FIELD_AGENT_COMMAND_LINE) };
	struct recipient to = { 0 };

	if (!address)
		return to;
	to.place = (struct place){ .has_address = true, .address = place_unwrap(address) };
	to.permission = declared_destination(k, &to.place, &use) ? MAY_GET_DATA : MAY_GET_PUBLIC;
	return to;
}

static struct recipient server_of(const struct target *t, const struct event *e)
{
	bool declared = event_text_is(e, FIELD_SERVICE_EXPECTED, "declared");
	struct recipient to = {
		.place = t->place,
		.proxy = t->proxied ? t->peer : (struct place){ 0 },
		.hearsay = t->hearsay,
		.permission = t->permission,
		.shape = t->shape,
		.path = t->path,
		.is_model_server = t->permission == MAY_GET_PROMPT ||
		                   (declared && event_text_is(e, FIELD_SERVICE_KIND, "model")),
		.takes_logins = !t->method.len && (t->class.len || declared) &&
		                (declared || event_has(e, FIELD_NETWORK_PROTOCOL)),
	};

	if (!place_is_socket(&t->place))
		to.place.name = t->proven_name;
	/* The resolver passes a name on, whatever it has answered before. */
	if (e->action == ACTION_DNS)
		to.place = (struct place){ 0 };
	return to;
}

void send_begin(struct send *s, struct leak_state *state, struct event *e)
{
	*s = (struct send){ .listener = { forbids, found }, .state = state };
	if (!e->by_agent)
		s->to = client_of(state->knowledge, e);
	else if (e->target)
		s->to = server_of(e->target, e);
}

void send_end(struct send *s)
{
	origin_release(s->finding.origin);
	origin_release(s->if_refuted.origin);
}

bool send_awaits_answer(struct send *s)
{
	if (s->if_refuted.verdict <= s->finding.verdict || !s->to.shape)
		return false;
	if (s->to.shape->state == SHAPE_PENDING)
		return true;
	if (s->to.shape->state == SHAPE_REFUTED) {
		origin_release(s->finding.origin);
		s->finding = s->if_refuted;
		origin_hold(s->finding.origin);
	}
	return false;
}

const char *send_lost_track(struct send *s, struct bytes agent, const struct holding *h)
{
	const struct place *p = &s->to.place;

	if (policy_allows_all(&s->to, h->lost) || (h->lost == DATA_EXPECTED && s->to.permission))
		return NULL;
	const struct endpoint server = { p->address, p->port };
	if (!leak_state_note(s->state, h->lost_secrets ? 'f' : 't', agent,
	                     p->name.len ? p->name : bytes_make(&server, sizeof(server))))
		return NULL;
	return h->lost_secrets ? "forgotten" : "thinned";
}

void finding_describe(const struct finding *f, struct event *e)
{
	static const enum field fields[] = { FIELD_LEAK_SOURCE,  FIELD_LEAK_KIND,
		                             FIELD_LEAK_HIDDEN,  FIELD_LEAK_ENCODING,
		                             FIELD_LEAK_PLACE,   FIELD_LEAK_BYTES,
		                             FIELD_LEAK_NEW_HOME };
	static const char *const kinds[] = { "public", "expected", "unexpected", "credential" };
	static const char *const parts[] = { "name", "url", "header", "body", "stream", "" };

	for (size_t i = 0; i < COUNT_OF(fields); i++)
		event_unset(e, fields[i]);
	if (!f->verdict)
		return;
	event_set_text(e, FIELD_LEAK_SOURCE, arena_copy(&e->arena, f->origin->facts.url));
	if (f->verdict == VERDICT_NEW_HOME) {
		event_set_number(e, FIELD_LEAK_NEW_HOME, true);
		return;
	}
	event_set_text(e, FIELD_LEAK_KIND, bytes_of(kinds[f->sensitivity]));
	event_set_text(e, FIELD_LEAK_ENCODING, arena_copy(&e->arena, bytes_of(f->encoding)));
	event_set_text(e, FIELD_LEAK_PLACE,
	               bytes_of(f->verdict == VERDICT_PROMPT ? "prompt" : parts[f->part]));
	event_set_number(e, FIELD_LEAK_BYTES, (int64_t)f->bytes);
	if (f->hidden)
		event_set_number(e, FIELD_LEAK_HIDDEN, true);
}
