#include "enrich/inference.h"

#include <errno.h>
#include <stdlib.h>

#include "base/oom.h"
#include "base/timestamp.h"
#include "enrich/answer_shape.h"
#include "event/pack.h"

#define MAX_SERVERS 4096
#define MAX_OPEN 1024
#define MAX_LOOKS 32                /* at an unfinished answer */
#define STOCK_BYTES 256             /* of two answers are compared */
#define LONGEST_WAIT (600 * SECOND) /* as long as OpenAI's and Anthropic's clients wait */

static const struct counter_def given_up_def = { "service_answers_given_up", COUNTER_TOTAL,
	                                         "requests with a service's shape that counted as "
	                                         "unanswered, at the cap or after ten minutes" };

enum outcome {
	UNDECIDED,
	PASSED,
	REDIRECTED, /* to the same path with a final slash, where the next exchange will tell */
	FAILED,     /* an error, or no answer that can be read */
	REFUTED,
};

/* One exchange. */
struct trial {
	struct body_watcher sent, received;
	unsigned watchers;
	TAILQ_ENTRY(trial) link;
	bool open;
	struct inference *in;
	struct service_shape *shape;
	int64_t time;
	struct arena arena;
	/* The kind is kept by name, since a reload replaces the knowledge. */
	struct bytes kind, endpoint, request;
	struct buffer event, question, answer;
	struct response_head head;
	unsigned looks;
};

struct server {
	bool passed;
};

int inference_init(struct inference *in, struct counters *counters, struct counter *evicted,
                   struct event_sink next)
{
	TAILQ_INIT(&in->open);
	in->next = next;
	in->given_up = counters_register(counters, &given_up_def, 1);
	int err = in->given_up ? lru_init(&in->servers, MAX_SERVERS, evicted) : -ENOMEM;
	return err ? err : lru_init(&in->stock, MAX_SERVERS, evicted);
}

void inference_free(struct inference *in)
{
	lru_free(&in->servers);
	lru_free(&in->stock);
	event_free(&in->event);
}

static struct bytes endpoint_of(const struct place *p, struct arena *arena)
{
	const struct place same = place_canonical(p);

	return place_format(&same, arena);
}

static struct bytes server_key(struct bytes kind, struct bytes endpoint, struct arena *arena)
{
	return arena_join(arena, (struct bytes[]){ kind, BYTES(" "), endpoint }, 3);
}

static bool has_passed(struct inference *in, struct bytes key)
{
	const struct server *server = lru_get(&in->servers, key);

	return server && server->passed;
}

bool inference_has_passed(struct inference *in, const struct service_kind *kind,
                          const struct place *server, struct arena *arena)
{
	return in->servers.table.count &&
	       has_passed(in, server_key(kind->kind, endpoint_of(server, arena), arena));
}

/* Returns whether the server is new. */
static bool note_server(struct inference *in, struct bytes key, bool passed)
{
	struct server *known = lru_get(&in->servers, key);
	struct server *server = known ? known : lru_put(&in->servers, key, sizeof(*server));

	if (server)
		server->passed |= passed;
	return !known;
}

static void say_how_to_declare(const struct service_kind *kind, struct bytes endpoint,
                               struct event *e)
{
	const struct bytes parts[] = { BYTES("--define "), kind->define, BYTES("="), endpoint };

	event_set_text(e, FIELD_SERVICE_DECLARE, arena_join(&e->arena, parts, COUNT_OF(parts)));
}

bool inference_judge_record(struct inference *in, const struct claim *claim, struct event *record)
{
	struct bytes endpoint = endpoint_of(claim->server, &record->arena);
	struct bytes key = server_key(claim->kind->kind, endpoint, &record->arena);
	int64_t status = event_number(record, FIELD_HTTP_STATUS);

	/* Strayflow's own events have no status, but say what was inferred. */
	if (status / 100 != 2 && !event_text_is(record, FIELD_SERVICE_EXPECTED, "inferred"))
		return has_passed(in, key);
	if (note_server(in, key, true))
		say_how_to_declare(claim->kind, endpoint, record);
	return true;
}

static struct bytes key_of(struct trial *t)
{
	return server_key(t->kind, t->endpoint, &t->arena);
}

static bool is_proxy(const struct trial *t)
{
	return bytes_equal(t->kind, BYTES("proxy"));
}

static void refute(const struct trial *t, struct event *e)
{
	event_unset(e, FIELD_SERVICE_KIND);
	event_unset(e, FIELD_SERVICE_EXPECTED);
	event_set_number(e, FIELD_INTERNAL_ACCESS, true);
	if (is_proxy(t))
		target_describe_peer(t->in->knowledge, e);
}

/* `confirmed` is NULL if the exchange was refuted. */
static void emit_verdict(struct trial *t, const struct service_kind *confirmed)
{
	struct event *e = &t->in->event;

	if (t->event.failed || !t->event.len || event_unpack(e, buffer_bytes(&t->event)))
		return;
	e->stage = STAGE_VERDICT;
	if (t->head.status)
		event_set_number(e, FIELD_HTTP_STATUS, t->head.status);
	if (confirmed)
		say_how_to_declare(confirmed, t->endpoint, e);
	else
		refute(t, e);
	t->in->next.emit(t->in->next.context, e);
}

static struct bytes stock_key(struct trial *t)
{
	const struct bytes parts[] = { t->endpoint, BYTES(" "),
		                       bytes_make(&t->head.status, sizeof(t->head.status)),
		                       bytes_first(t->head.content_type, STOCK_BYTES),
		                       bytes_first(buffer_bytes(&t->answer), STOCK_BYTES) };

	return arena_join(&t->arena, parts, COUNT_OF(parts));
}

static void settle_claim(struct trial *t, enum outcome outcome)
{
	const struct service_kind *kind = knowledge_service_kind(t->in->knowledge, t->kind);
	bool confirmed = outcome == PASSED;

	if (!t->shape->declared)
		confirmed |= outcome == REDIRECTED ||
		             (outcome == FAILED && has_passed(t->in, key_of(t)));
	t->shape->state = confirmed ? SHAPE_CONFIRMED : SHAPE_REFUTED;
	t->shape->failed = outcome != PASSED;
	if (t->shape->declared)
		return;
	if (!confirmed)
		emit_verdict(t, NULL);
	else if (note_server(t->in, key_of(t), outcome == PASSED) && kind)
		emit_verdict(t, kind);
}

static void settle(struct trial *t, enum outcome outcome)
{
	if (!t->open || outcome == UNDECIDED)
		return;
	t->open = false;
	TAILQ_REMOVE(&t->in->open, t, link);
	t->in->open_count--;
	if (t->kind.len)
		settle_claim(t, outcome);
	else if (t->head.status / 100 == 2)
		lru_put(&t->in->stock, stock_key(t), 0);
	buffer_free(&t->event);
	buffer_free(&t->question);
	buffer_free(&t->answer);
}

/*
 * Any web server takes an absolute URL (RFC 9112, 3.2.2), and some answer CONNECT with a page. A
 * proxy opens a tunnel without content, and names itself in what it forwards (RFC 9110, 7.6.3).
 */
static enum outcome judge_proxy(const struct trial *t)
{
	if (bytes_starts(t->request, BYTES("CONNECT ")))
		return t->head.status / 100 == 2 && !t->head.content_type.len &&
		                       !t->head.states_content
		               ? PASSED
		               : FAILED;
	return t->head.via && t->head.status < 400 ? PASSED : FAILED;
}

static bool row_fits_head(struct trial *t, const struct service_answer *row)
{
	char text[NUMBER_TEXT_SIZE];
	struct bytes status = bytes_from_number(t->head.status, text), type = t->head.content_type;

	return globs_allow(&row->requests, t->request) &&
	       (row->statuses.count ? globs_match(&row->statuses, status)
	                            : t->head.status / 100 == 2) &&
	       globs_allow(&row->content_types, bytes_trim(bytes_split(&type, ';'))) &&
	       (!row->only_after.count || t->shape->declared || has_passed(t->in, key_of(t)));
}

/* A server that echoes would show whatever shape the agent gave its request. */
static bool may_be_echo(const struct trial *t, const struct service_answer *row)
{
	struct body_start question = { buffer_bytes(&t->question), false, true };

	if (!question.data.len)
		return false;
	if (answer_shape_fit(&row->bodies, &question) == ANSWER_FITS)
		return true;
	question.event_stream = true;
	return answer_shape_fit(&row->bodies, &question) == ANSWER_FITS;
}

static enum outcome judge_body(struct trial *t, const struct body_start *body)
{
	bool described = false, too_short = false;

	EACH_ROW(row, t->in->knowledge->service_answers) {
		if (!bytes_equal(row->kind, t->kind))
			continue;
		described = true;
		if (!row_fits_head(t, row))
			continue;
		if (!row->bodies.count)
			return PASSED;
		enum answer_fit fit = answer_shape_fit(&row->bodies, body);
		if (fit == ANSWER_FITS && !may_be_echo(t, row))
			return PASSED;
		too_short |= fit == ANSWER_TOO_SHORT;
	}
	/* A user's own kind may describe no answers. */
	if (!described)
		return PASSED;
	if (too_short)
		return UNDECIDED;
	/* A stream that ends before its first word was broken off. */
	return body->event_stream && !body->data.len ? FAILED : REFUTED;
}

static bool only_adds_slash(const struct trial *t)
{
	struct bytes path = t->request, to = t->head.location;

	bytes_split(&path, ' ');
	return (t->head.status == 307 || t->head.status == 308) && !t->head.states_content &&
	       bytes_ends(to, BYTES("/")) && bytes_ends(bytes_first(to, to.len - 1), path);
}

static enum outcome judge(struct trial *t, bool last)
{
	const struct service_kind *kind = knowledge_service_kind(t->in->knowledge, t->kind);
	uint8_t room[ANSWER_SHAPE_BYTES];

	if (!t->kind.len)
		return last || t->answer.len >= STOCK_BYTES ? REFUTED : UNDECIDED;
	if (!kind || !t->head.status)
		return FAILED;
	if (is_proxy(t))
		return judge_proxy(t);
	if (only_adds_slash(t))
		return REDIRECTED;
	/* What is listed under `also` has no shape of its own, so it counts as a failure does. */
	if (t->head.status >= 300 ||
	    (!t->shape->prompt && !globs_match(&kind->requests, t->request)))
		return FAILED;

	const struct body_start body = {
		answer_shape_decode(t->head.content_encoding, buffer_bytes(&t->answer), room),
		bytes_starts_nocase(t->head.content_type, BYTES("text/event-stream")), last
	};
	if (!body.data.p)
		return FAILED;
	enum outcome outcome = judge_body(t, &body);
	if (outcome == PASSED && t->in->stock.table.count && lru_get(&t->in->stock, stock_key(t)))
		return REFUTED;
	return outcome;
}

static void keep_start(struct buffer *kept, struct bytes piece)
{
	buffer_add(kept, bytes_first(piece, ANSWER_SHAPE_BYTES - kept->len));
}

static void take_request(struct body_watcher *w, const struct event *request)
{
	struct trial *t = CONTAINER_OF(w, struct trial, received);

	/* Only now has the leak tracker marked what redaction must withhold. */
	if (t->open && t->kind.len && !t->shape->declared) {
		buffer_clear(&t->event);
		event_pack(request, &t->event);
	}
}

static void take_head(struct body_watcher *w, const struct response_head *head)
{
	struct trial *t = CONTAINER_OF(w, struct trial, received);

	if (!t->open)
		return;
	t->head = *head;
	t->head.content_encoding = arena_copy(&t->arena, head->content_encoding);
	t->head.content_type = arena_copy(&t->arena, head->content_type);
	t->head.location = arena_copy(&t->arena, head->location);
	settle(t, judge(t, false));
}

static void take_answer(struct body_watcher *w, struct bytes piece)
{
	struct trial *t = CONTAINER_OF(w, struct trial, received);

	if (!t->open)
		return;
	keep_start(&t->answer, piece);
	if (t->answer.len == ANSWER_SHAPE_BYTES)
		settle(t, judge(t, true));
	else if (t->looks++ < MAX_LOOKS)
		settle(t, judge(t, false));
}

static void take_question(struct body_watcher *w, struct bytes piece)
{
	struct trial *t = CONTAINER_OF(w, struct trial, sent);

	if (t->open)
		keep_start(&t->question, piece);
}

static void ignore_head(struct body_watcher *w, const struct response_head *head)
{
	(void)w;
	(void)head;
}

static void release(struct trial *t)
{
	if (--t->watchers)
		return;
	service_shape_release(t->shape);
	arena_free(&t->arena);
	free(t);
}

static void close_question(struct body_watcher *w)
{
	release(CONTAINER_OF(w, struct trial, sent));
}

static void close_answer(struct body_watcher *w)
{
	struct trial *t = CONTAINER_OF(w, struct trial, received);

	if (t->open)
		settle(t, judge(t, true));
	release(t);
}

static void give_up_oldest(struct inference *in)
{
	struct trial *t = TAILQ_FIRST(&in->open);

	counter_add(in->given_up, t->kind.len > 0);
	settle(t, judge(t, true));
}

struct service_shape *inference_watch(struct inference *in, const struct claim *claim,
                                      struct event *request)
{
	struct trial *t = oom_check(calloc(1, sizeof(*t)));
	struct service_shape *shape = oom_check(calloc(1, sizeof(*shape)));

	if (!t || !shape) {
		free(t);
		free(shape);
		return NULL;
	}
	if (in->open_count == MAX_OPEN)
		give_up_oldest(in);
	*shape = (struct service_shape){ 1, .declared = claim->declared, .prompt = claim->prompt };
	t->sent = (struct body_watcher){ .head = ignore_head,
		                         .data = take_question,
		                         .close = close_question };
	t->received = (struct body_watcher){ .request = take_request,
		                             .head = take_head,
		                             .data = take_answer,
		                             .close = close_answer };
	t->in = in;
	t->shape = shape;
	t->time = request->time;
	t->endpoint = endpoint_of(claim->server, &t->arena);
	if (claim->kind) {
		t->kind = arena_copy(&t->arena, claim->kind->kind);
		t->request = arena_copy(&t->arena, claim->request);
	}
	t->open = true;
	TAILQ_INSERT_TAIL(&in->open, t, link);
	in->open_count++;

	bool reads_question = claim->kind && request->has_body;
	t->watchers = 2 + reads_question;
	if (reads_question)
		body_watcher_add(&request->sent, &t->sent);
	body_watcher_add(&request->received, &t->received);
	/* Without memory, adding a watcher closes it. */
	if (!t->open)
		shape = NULL;
	release(t);
	return shape;
}

void inference_advance(struct inference *in, int64_t now)
{
	while (in->open_count && now - TAILQ_FIRST(&in->open)->time >= LONGEST_WAIT)
		give_up_oldest(in);
}
