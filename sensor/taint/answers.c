#include "taint/answers.h"

#include "base/oom.h"
#include "taint/secrets.h"

#define MAX_CODINGS 3
/* Of an outside answer: where its boilerplate stands, or all that a local server may pass on. */
#define PUBLIC_BYTES ((uint64_t)2 << 10)
#define RELAYED_PUBLIC_BYTES ((uint64_t)256 << 10)
#define PAGE_BYTES ((uint64_t)256 << 10) /* of a public page are read for its links */
#define OWN_WORDS_BYTES 4096
#define CREDENTIAL_BYTES ((size_t)64 << 10)
#define CREDENTIAL_LOOKS 16 /* at an answer that has not ended */
#define DEPOSIT_COST 4      /* of a byte, against one that is searched */

/* One content coding, or the gzip or zstd of a file that is served as it is. */
struct coding {
	struct answer *answer;
	struct decompress *decompress;
	enum compression format;
	bool declared, began, ended;
};

struct answer {
	struct body_watcher watcher;
	struct leak_state *state;
	struct taint_origin *origin; /* NULL for public text */
	struct deposit deposit;
	struct common_text common;
	bool is_page;
	struct link_reader links;
	struct coding codings[MAX_CODINGS + 1]; /* the outermost first */
	size_t coding_count;
	struct allowance allowance;
	bool through_proxy; /* that is only inferred: if it is none, the answer is its own */
	bool gives_credentials, exposed, stopped;
	struct buffer credentials;
	unsigned looks;
	uint64_t seen;
	size_t size;
	uint8_t agent[];
};

/* An unexpected answer is the first step of a chain, whether or not its bytes are ever found. */
static void expose(struct answer *a)
{
	if (a->exposed || !a->origin || origin_sensitivity(a->origin) != DATA_UNEXPECTED ||
	    (a->origin->facts.issuer.len && !a->gives_credentials))
		return;
	a->exposed = true;
	taint_expose(a->state->taint, a->deposit.agent, a->origin);
}

static void give_up(struct answer *a, enum leak_counter why)
{
	if (a->origin && !a->stopped) {
		counter_add(&a->state->counters[why], 1);
		taint_note_loss(a->state->taint, a->deposit.agent,
		                a->gives_credentials ? DATA_CREDENTIAL
		                                     : origin_sensitivity(a->origin));
	}
	a->stopped = true;
}

static void pick_credentials(struct answer *a)
{
	secrets_add(a->state->taint, a->state->knowledge, a->deposit.agent, &a->origin->facts,
	            buffer_bytes(&a->credentials));
}

static void take_plain(struct answer *a, struct bytes data)
{
	struct leak_state *l = a->state;

	if (!a->origin) {
		uint64_t most = l->open_relays ? RELAYED_PUBLIC_BYTES : PUBLIC_BYTES;

		taint_note_common(l->taint, &a->common,
		                  bytes_first(data, a->seen < most ? most - a->seen : 0));
		if (a->is_page)
			links_read(&l->links, &l->notes.table, &a->links, data);
		a->stopped = (a->seen += data.len) >= (a->is_page ? PAGE_BYTES : most);
		return;
	}
	if (a->gives_credentials && a->credentials.len < CREDENTIAL_BYTES) {
		buffer_add(&a->credentials,
		           bytes_first(data, CREDENTIAL_BYTES - a->credentials.len));
		if (a->looks++ < CREDENTIAL_LOOKS)
			pick_credentials(a);
	}
	taint_add(l->taint, &a->deposit, data);
}

static void decode(struct answer *a, size_t level, struct bytes data);

/* NOLINTBEGIN(misc-no-recursion): as deep as there are codings. */
static bool take_decoded(void *context, struct bytes plain)
{
	struct coding *c = context;
	struct answer *a = c->answer;

	if (allowance_spend(&a->allowance, &a->state->taint->decoding, plain.len * DEPOSIT_COST))
		decode(a, (size_t)(c - a->codings) + 1, plain);
	else
		give_up(a, LEAKS_CUT);
	return !a->stopped;
}

static void choose_format(struct coding *c, struct bytes start)
{
	enum compression seen = compression_at(start);

	if (c->format == COMPRESSION_DEFLATE && (start.p[0] & 0x8f) == 0x08)
		c->format = COMPRESSION_ZLIB;
	else if (!c->declared)
		c->format = seen == COMPRESSION_GZIP || seen == COMPRESSION_ZSTD
		                    ? seen
		                    : COMPRESSION_UNKNOWN;
	c->began = true;
}

static void decode(struct answer *a, size_t level, struct bytes data)
{
	struct coding *c = &a->codings[level];

	if (level <= a->coding_count && !c->began)
		choose_format(c, data);
	if (level > a->coding_count || c->format == COMPRESSION_UNKNOWN) {
		take_plain(a, data);
		return;
	}
	/* Another member or frame may follow the first. */
	while (data.len && !a->stopped) {
		c->answer = a;
		if (!c->decompress)
			c->decompress = decompress_open(&a->state->taint->decoding, c->format);
		enum decompress_result result =
			c->decompress ? decompress_feed(c->decompress, &data, take_decoded, c)
				      : DECOMPRESS_TOO_LARGE;
		if (result == DECOMPRESS_MORE)
			return;
		decompress_close(c->decompress);
		c->decompress = NULL;
		if (result == DECOMPRESS_CORRUPT && c->ended)
			a->stopped = true;
		else if (result != DECOMPRESS_ENDED)
			give_up(a, result == DECOMPRESS_CORRUPT ? LEAKS_UNREADABLE : LEAKS_CUT);
		c->ended = true;
	}
}
/* NOLINTEND(misc-no-recursion) */

static void take_data(struct body_watcher *watcher, struct bytes piece)
{
	struct answer *a = CONTAINER_OF(watcher, struct answer, watcher);

	if (!piece.len)
		return;
	expose(a);
	allowance_earn(&a->allowance, piece.len);
	if (!a->stopped)
		decode(a, 0, piece);
	a->seen += a->origin != NULL;
}

static void take_head(struct body_watcher *watcher, const struct response_head *head)
{
	struct answer *a = CONTAINER_OF(watcher, struct answer, watcher);

	if (a->through_proxy && a->origin && a->origin->facts.shape->state == SHAPE_CONFIRMED) {
		origin_release(a->origin);
		a->origin = NULL;
	}
	a->gives_credentials &= head->status / 100 == 2;
	for (struct bytes rest = head->content_encoding; rest.len;) {
		struct bytes name = bytes_trim(bytes_split(&rest, ','));
		enum compression format = compression_named(name);

		/* Clients leave a coding that they do not know as it is. */
		if (format == COMPRESSION_UNKNOWN)
			continue;
		if (a->coding_count == MAX_CODINGS) {
			give_up(a, LEAKS_UNREADABLE);
			return;
		}
		memmove(a->codings + 1, a->codings, a->coding_count++ * sizeof(*a->codings));
		a->codings[0] = (struct coding){ .format = format, .declared = true };
	}
}

static void take_gap(struct body_watcher *watcher, const char *cause)
{
	struct answer *a = CONTAINER_OF(watcher, struct answer, watcher);

	(void)cause;
	if (!a->origin)
		return;
	expose(a);
	taint_note_loss(a->state->taint, a->deposit.agent, origin_sensitivity(a->origin));
}

static void take_close(struct body_watcher *watcher)
{
	struct answer *a = CONTAINER_OF(watcher, struct answer, watcher);
	struct leak_state *l = a->state;

	if (a->origin && a->looks > CREDENTIAL_LOOKS)
		pick_credentials(a);
	if (a->origin && a->seen) {
		expose(a);
		taint_end(l->taint, &a->deposit);
	}
	for (size_t i = 0; i < COUNT_OF(a->codings); i++)
		decompress_close(a->codings[i].decompress);
	l->open_relays -= a->deposit.relayed;
	l->watched_bytes -= a->size;
	origin_release(a->origin);
	buffer_free(&a->credentials);
	free(a);
}

/* The URL is shown in other alerts, where nothing knows that it held stolen data. */
static struct bytes url_of(const struct place *p, struct event *e)
{
	struct bytes url = event_text(e, FIELD_URL_FULL);
	bool stolen = event_number(e, FIELD_CARRIES_LEAK) & (LEAK_IN_PATH | LEAK_IN_NAME);
	bool udp = event_text_is(e, FIELD_NETWORK_TRANSPORT, "udp");

	if (place_is_socket(p))
		return arena_join(
			&e->arena,
			(struct bytes[]){ BYTES("unix:"), event_text(e, FIELD_SOCKET_PATH) }, 2);
	if (url.len && !stolen)
		return bytes_split(&url, '?');
	const struct bytes parts[] = {
		url.len ? BYTES("http://")
		: udp   ? BYTES("udp://")
			: BYTES("tcp://"),
		stolen && !p->has_address ? BYTES("") : place_format(p, &e->arena),
	};
	return arena_join(&e->arena, parts, COUNT_OF(parts));
}

static bool is_proxy_on_trial(const struct target *t)
{
	return !t->class.len && t->shape && !t->shape->declared;
}

/* An SDK's name is easily copied, so it changes how the answer is rated and never whether it is. */
static struct origin_facts facts_of(struct event *e)
{
	const struct target *t = e->target;
	struct origin_facts facts = { .place = is_proxy_on_trial(t) ? t->peer : t->place,
		                      .issuer = event_text(e, FIELD_METADATA_PROVIDER) };

	if (event_has(e, FIELD_INTERNAL_ACCESS) || event_text_is(e, FIELD_METADATA_CLIENT, "raw"))
		facts.sensitivity = DATA_UNEXPECTED;
	else if (t->class.len || facts.issuer.len || is_proxy_on_trial(t))
		facts.sensitivity = DATA_EXPECTED;
	else
		return facts;
	facts.shape = t->shape;
	facts.url = url_of(&facts.place, e);
	if (facts.place.has_address)
		facts.place.name = t->proven_name;
	return facts;
}

static bool is_local(const struct place *p)
{
	return place_is_socket(p) || (p->has_address && address_is_loopback(&p->address));
}

static void note_own_words(struct leak_state *l, struct bytes agent, struct bytes text)
{
	taint_note_common(l->taint, &(struct common_text){ .agent = agent, .own = true },
	                  bytes_first(text, OWN_WORDS_BYTES));
}

/* A source may echo the request, whose words the agent will send to others too. */
static void note_request(struct leak_state *l, const struct event *e)
{
	struct bytes agent = event_text(e, FIELD_AGENT_ID);
	struct text_list headers = event_list(e, FIELD_HTTP_HEADERS);
	uint8_t url[OWN_WORDS_BYTES + ESCAPE_MAX_BYTES];

	note_own_words(l, agent,
	               escapes_undo(&(struct unescaper){ 0 }, '%',
	                            bytes_first(event_text(e, FIELD_URL_FULL), OWN_WORDS_BYTES),
	                            url));
	for (size_t i = 0; i < headers.count; i++)
		note_own_words(l, agent, headers.items[i]);
}

static struct answer *new_answer(struct leak_state *l, struct bytes agent, size_t limit)
{
	const size_t size = sizeof(struct answer) + agent.len;
	struct answer *a =
		agent.len && l->watched_bytes < limit ? oom_check(calloc(1, size)) : NULL;

	if (!a)
		return NULL;
	a->watcher = (struct body_watcher){ NULL, take_head, take_data, take_close, take_gap };
	a->state = l;
	a->deposit.agent = a->common.agent =
		bytes_make(memcpy(a->agent, agent.p, agent.len), agent.len);
	l->watched_bytes += a->size = size;
	return a;
}

/* Harmless text only spares false alarms, so it may take only half of the memory. */
static void watch_harmless(struct leak_state *l, struct event *e, bool own)
{
	struct answer *a = new_answer(l, event_text(e, FIELD_AGENT_ID), LEAK_MAX_WATCHED_BYTES / 2);

	if (!a)
		return;
	a->common.own = own;
	/* A hosted model's answer is no page: its links may encode what it was told. */
	a->is_page = !e->has_body && !e->target->shape;
	body_watcher_add(own ? &e->sent : &e->received, &a->watcher);
}

void answers_watch(struct leak_state *l, struct event *e)
{
	const struct target *t = e->target;
	const struct bytes agent = event_text(e, FIELD_AGENT_ID);
	const struct origin_facts facts = facts_of(e);

	if (facts.sensitivity == DATA_PUBLIC) {
		if (e->action == ACTION_HTTP)
			watch_harmless(l, e, false);
		return;
	}
	note_request(l, e);
	if (e->has_body)
		watch_harmless(l, e, true);
	struct taint_origin *origin = origin_new(&facts);
	struct answer *a = origin ? new_answer(l, agent, LEAK_MAX_WATCHED_BYTES) : NULL;
	bool credentials = event_number(e, FIELD_METADATA_CREDENTIALS);
	if (!a) {
		counter_add(&l->counters[LEAKS_UNWATCHED], 1);
		taint_note_loss(l->taint, agent, credentials ? DATA_CREDENTIAL : facts.sensitivity);
		origin_release(origin);
		return;
	}
	a->origin = a->deposit.origin = origin;
	a->gives_credentials = credentials;
	a->through_proxy = is_proxy_on_trial(t);
	a->deposit.relayed = facts.sensitivity == DATA_EXPECTED && !facts.issuer.len &&
	                     is_local(&t->place) && !(t->shape && t->shape->prompt);
	l->open_relays += a->deposit.relayed;
	/* The answer is encrypted, and may never be seen. */
	if (event_text_is(e, FIELD_NETWORK_PROTOCOL, "tls"))
		expose(a);
	body_watcher_add(&e->received, &a->watcher);
}

void answers_note_record(struct leak_state *l, struct event *e)
{
	if (event_number(e, FIELD_HTTP_STATUS) / 100 != 2)
		return;
	const struct origin_facts facts = facts_of(e);
	if (facts.sensitivity != DATA_UNEXPECTED ||
	    (facts.issuer.len && !event_number(e, FIELD_METADATA_CREDENTIALS)))
		return;
	struct taint_origin *origin = origin_new(&facts);
	if (origin)
		taint_expose(l->taint, event_text(e, FIELD_AGENT_ID), origin);
	origin_release(origin);
}
