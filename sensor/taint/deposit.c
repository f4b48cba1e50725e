#include "taint/deposit.h"

#define STEP 4096
#define ROOM (DEPOSIT_CONTEXT + STEP + ESCAPE_MAX_BYTES)
#define DENSE_BYTES ((uint64_t)128 << 10) /* of an answer; after them, bulk keeps only anchors */
#define LONGEST_KEY 512                   /* a longer run of random characters is bulk */
#define SHORT_VALUE 16
#define SHORT_ANSWER 64
#define FEWEST_SWITCHES 3
#define FEWEST_DISTINCT 5
#define MAX_RELAYS 8

/* Beside a texture and SLOT_IN_LINK, in the mark of a window. */
#define MARK_BULK 0x80

/* A step of a deposit: its context and its new bytes, with a mark for the window at each. */
struct batch {
	struct taint *taint;
	struct deposit *deposit;
	struct account *account;
	const struct account *relays[MAX_RELAYS];
	size_t relay_count;
	uint64_t salt;
	size_t len, first; /* windows before `first` were added by the last step */
	uint8_t text[ROOM], marks[ROOM];
	uint8_t decoded[ROOM]; /* the text that its base64 stands for */
	size_t decoded_len;
};

/* The place needs no key, so that every replay forgets the same. `salt` is 0 for public text. */
static uint32_t *common_slot(const struct taint *t, struct window w, uint64_t salt)
{
	uint64_t mixed = (w.front * UINT64_C(0x9e3779b97f4a7c15) + w.back) ^ salt;

	return &t->common[mixed * UINT64_C(0xc2b2ae3d27d4eb4f) >> (64 - TAINT_COMMON_BITS)];
}

static uint32_t common_mark(uint64_t print, uint64_t salt)
{
	return (uint32_t)((print ^ salt) >> 32) | 1;
}

static uint64_t salt_of(struct bytes agent)
{
	return hash_bytes(&(struct hash_key){ 0 }, agent) | 1;
}

void taint_note_common(struct taint *t, struct common_text *c, struct bytes data)
{
	const struct account *a = accounts_find(&t->accounts, c->agent);
	const uint64_t salt = c->own ? salt_of(c->agent) : 0;
	uint8_t text[ROOM];

	/* An echo of a secret is known by the agent holding it, and a lost one would pass. */
	for (; data.len && !(a && a->lost_secrets); data = bytes_after(data, STEP)) {
		size_t len = c->tail_len;

		memcpy(text, c->tail, len);
		len += escapes_undo(&c->unescaper, '\\', bytes_first(data, STEP), text + len).len;
		window_level_spaces(text, len);
		for (size_t at = 0; at + WINDOW_BYTES <= len; at++) {
			struct window w = window_at(text + at);
			uint64_t print = window_print(w, &t->key);

			if (!a || !prints_find(&a->prints, print))
				*common_slot(t, w, salt) = common_mark(print, salt);
		}
		c->tail_len = (uint8_t)(len < sizeof(c->tail) ? len : sizeof(c->tail));
		memcpy(c->tail, text + len - c->tail_len, c->tail_len);
	}
}

void taint_add_boilerplate(struct taint *t, struct bytes text)
{
	uint8_t window[WINDOW_BYTES];

	for (; text.len >= WINDOW_BYTES; text = bytes_after(text, 1)) {
		memcpy(window, text.p, WINDOW_BYTES);
		window_level_spaces(window, WINDOW_BYTES);
		prints_put(&t->boilerplate,
		           (struct print_slot){ .word = window_print(window_at(window), &t->key) });
	}
}

/* Stores such as Consul and Kubernetes give their values in base64, which the agent decodes. */
static void decode_text(struct batch *b, struct bytes token)
{
	uint8_t *out = b->decoded + b->decoded_len;
	size_t len = 0;

	if (token.len >= sizeof(b->decoded) - b->decoded_len)
		return;
	for (uint32_t at = 0, held = 0, bits = 0; at < token.len && token.p[at] != '='; at++) {
		int value = alphabet_value(ALPHABET_BASE64, token.p[at]);

		if (value < 0)
			return;
		held = held << 6 | (uint32_t)value;
		if ((bits += 6) < 8)
			continue;
		uint8_t c = out[len++] = (uint8_t)(held >> (bits -= 8));
		if (c >= 0x7f || (c < ' ' && c != '\n' && c != '\r' && c != '\t'))
			return;
	}
	out[len] = '\n';
	b->decoded_len += len < WINDOW_BYTES ? 0 : len + 1;
}

/* A value may have a part that reads like words, such as a prefix. That alone proves less. */
static enum texture texture_of_window(const struct span *span, size_t at)
{
	bool named = span->texture == TEXTURE_SECRET;

	if ((!named && span->texture != TEXTURE_KEY && span->texture != TEXTURE_ID) ||
	    span->text.len < SHORT_VALUE ||
	    spans_switches(bytes_make(span->text.p + at, WINDOW_BYTES)) >= FEWEST_SWITCHES)
		return span->texture;
	return named ? TEXTURE_PHRASE : TEXTURE_PROSE;
}

static void mark_span(void *context, const struct span *span)
{
	struct batch *b = context;
	struct deposit *d = b->deposit;
	const size_t from = (size_t)(span->text.p - b->text), end = from + span->text.len;
	const bool bulk = span->text.len > LONGEST_KEY && span->texture <= TEXTURE_KEY;
	const uint8_t flags = (span->in_link ? SLOT_IN_LINK : 0) | (bulk ? MARK_BULK : 0);

	for (size_t at = 0; at + WINDOW_BYTES <= span->text.len; at++)
		b->marks[from + at] = (uint8_t)(texture_of_window(span, at) | flags);
	/* The bytes around a link or a tag, such as href=" before it, say no more than it does. */
	if (span->texture == TEXTURE_FRAME || (span->in_link && span->texture == TEXTURE_PROSE))
		for (size_t at = from < WINDOW_BYTES / 2 ? 0 : from - WINDOW_BYTES / 2;
		     at + WINDOW_BYTES / 2 <= end; at++)
			b->marks[at] = b->marks[at] ? b->marks[at] : b->marks[from];
	/* A value that the last step cut short is judged again, now that more of it is known. */
	if (end > d->context_len && from && from < b->first)
		b->first = from;
	if (span->texture == TEXTURE_BLOCK)
		d->in_block = end == b->len;
	else if (span->texture && span->texture != TEXTURE_FRAME && end > d->context_len &&
	         !d->decoded && !span->in_link)
		decode_text(b, span->text);
}

/* An unexpected source that answers with one word has been asked for just that. */
static void mark_lone_value(struct batch *b)
{
	struct bytes rest = bytes_trim(bytes_make(b->text, b->len));
	struct bytes word = bytes_after(rest, bytes_find_last(rest, '\n') + 1);

	word = word.len ? word : rest;
	if (b->deposit->offset > SHORT_ANSWER || word.len < WINDOW_BYTES ||
	    rest.len - word.len >= WINDOW_BYTES / 2 ||
	    origin_sensitivity(b->deposit->origin) < DATA_UNEXPECTED)
		return;
	for (size_t at = 0; at < word.len; at++)
		if (word.p[at] <= ' ' || strchr("\"<:", word.p[at]))
			return;
	mark_span(b, &(struct span){ .text = word, .texture = TEXTURE_SECRET });
}

/* Rules, padding and indentation have few different bytes, and prove nothing. */
static bool is_varied(const uint8_t *window)
{
	uint64_t seen = 0;

	for (size_t i = 0; i < WINDOW_BYTES; i++)
		seen |= UINT64_C(1) << (window[i] & 63);
	return __builtin_popcountll(seen) >= FEWEST_DISTINCT;
}

/* Anyone can publish a secret that they stole before, so public text covers less the more it is. */
static bool is_common(const struct batch *b, struct window w, uint64_t print, enum texture texture)
{
	enum sensitivity sensitivity = origin_sensitivity(b->deposit->origin);
	enum texture most = sensitivity == DATA_UNEXPECTED ? TEXTURE_PROSE
	                    : b->deposit->relayed          ? TEXTURE_SECRET
	                                                   : TEXTURE_KEY;

	if (sensitivity == DATA_CREDENTIAL)
		return false;
	return (texture <= most && *common_slot(b->taint, w, 0) == common_mark(print, 0)) ||
	       (texture <= TEXTURE_ID &&
	        *common_slot(b->taint, w, b->salt) == common_mark(print, b->salt));
}

/* The origin under which another agent, such as a local MCP server, holds the window. */
static struct taint_origin *first_origin(const struct batch *b, uint64_t print,
                                         enum texture *texture)
{
	for (size_t i = 0; i < b->relay_count; i++) {
		const struct print_slot *slot = prints_find(&b->relays[i]->prints, print);
		struct taint_origin *o = slot ? b->relays[i]->extents[slot->extent].origin : NULL;

		if (o && origin_sensitivity(o) > origin_sensitivity(b->deposit->origin)) {
			*texture = slot->word & SLOT_TEXTURE;
			return o;
		}
	}
	return b->deposit->origin;
}

/* A window keeps its first origin, so no echo frees it. Only a stricter one takes it over. */
static bool replaces(const struct batch *b, const struct print_slot *slot,
                     const struct taint_origin *origin, enum texture texture)
{
	const struct taint_origin *old = b->account->extents[slot->extent].origin;
	enum sensitivity before = origin_sensitivity(old), now = origin_sensitivity(origin);

	/* An answer that may yet turn out to be a model's own would take the window with it. */
	if (old != origin && origin->facts.shape && origin->facts.shape->prompt)
		return false;
	if (before == DATA_PUBLIC)
		return texture >= TEXTURE_KEY || now >= DATA_UNEXPECTED;
	if (now != before)
		return now > before;
	return texture > (slot->word & SLOT_TEXTURE) ||
	       (origin->facts.issuer.len && !old->facts.issuer.len);
}

static bool claim_extent(struct batch *b, struct taint_origin *origin, uint64_t offset,
                         uint16_t *index)
{
	struct deposit *d = b->deposit;
	struct account *a = b->account;
	struct extent_claim *c = origin == d->origin ? &d->own : &d->inherited;

	if (c->index >= a->extent_count || a->extents[c->index].serial != c->serial ||
	    a->extents[c->index].origin != origin || c->block != offset >> 16) {
		if (!account_add_extent(&b->taint->accounts, a, origin,
		                        origin == d->origin ? NULL : d->origin))
			return false;
		*c = (struct extent_claim){ a->extents[a->extent_count - 1].serial, offset >> 16,
			                    a->extent_count - 1 };
	}
	/* What a model passed on from elsewhere is not taken back when its answer ends. */
	a->sources += !d->counted || origin != d->origin;
	d->counted = true;
	*index = (uint16_t)c->index;
	return true;
}

static void keep_window(struct batch *b, struct taint_origin *origin, uint64_t word,
                        uint64_t offset)
{
	struct account *a = b->account;
	enum sensitivity sensitivity = origin_sensitivity(origin);
	enum texture texture = word & SLOT_TEXTURE;
	uint16_t extent;

	word |= account_seniority(a, sensitivity, texture);
	a->held = sensitivity > a->held ? sensitivity : a->held;
	if (!claim_extent(b, origin, offset, &extent) ||
	    !prints_put(&a->prints, (struct print_slot){ word, extent, (uint16_t)offset }))
		account_note_loss(a, sensitivity, texture);
}

static void keep_windows(struct batch *b)
{
	const uint64_t start = b->deposit->offset - b->len;
	bool was_common = false;

	window_level_spaces(b->text, b->len);
	for (size_t at = b->first; at + WINDOW_BYTES <= b->len; at++) {
		enum texture texture = b->marks[at] & SLOT_TEXTURE;
		bool bulk = texture == TEXTURE_PROSE || b->marks[at] & MARK_BULK;

		if (texture == TEXTURE_FRAME ||
		    (bulk && start + at > DENSE_BYTES && (start + at) % ANCHOR_STEP) ||
		    !is_varied(b->text + at))
			continue;
		struct window w = window_at(b->text + at);
		uint64_t print = window_print(w, &b->taint->key);
		struct taint_origin *origin = first_origin(b, print, &texture);
		const struct print_slot *slot = prints_find(&b->account->prints, print);
		/* The marks of common text have holes, which one window of grace closes. */
		bool graced = was_common && origin == b->deposit->origin;

		was_common = origin == b->deposit->origin && is_common(b, w, print, texture);
		if (was_common || graced || (slot && !replaces(b, slot, origin, texture)) ||
		    prints_find(&b->taint->boilerplate, print))
			continue;
		keep_window(b, origin,
		            print | texture | (b->marks[at] & SLOT_IN_LINK) |
		                    (window_descends(w) ? SLOT_DESCENDS : 0),
		            start + at);
	}
	accounts_settle(&b->taint->accounts, b->account);
}

/* Puts the deposit's context before the text, and keeps the next context. */
static bool begin_batch(struct batch *b, struct taint *t, struct deposit *d, struct bytes text)
{
	b->taint = t;
	b->deposit = d;
	b->salt = salt_of(d->agent);
	b->relay_count = b->decoded_len = 0;
	b->first = d->context_len < WINDOW_BYTES ? 0 : d->context_len - (WINDOW_BYTES - 1);
	memcpy(b->text, d->context, d->context_len);
	size_t fresh = escapes_undo(&d->unescaper, '\\', text, b->text + d->context_len).len;
	b->len = d->context_len + fresh;
	d->offset += fresh;
	memset(b->marks, 0, b->len);
	if (!(b->account = accounts_open(&t->accounts, d->agent)))
		return false;
	/* The server has just fetched what it passes on, so it is among the last that were active.
	 */
	for (struct table_node *n = b->account->node.older;
	     d->relayed && n && b->relay_count < MAX_RELAYS; n = n->older)
		b->relays[b->relay_count++] = CONTAINER_OF(n, struct account, node);
	return true;
}

static void end_batch(struct batch *b)
{
	struct deposit *d = b->deposit;

	d->context_len = b->len < DEPOSIT_CONTEXT ? b->len : DEPOSIT_CONTEXT;
	memcpy(d->context, b->text + b->len - d->context_len, d->context_len);
	keep_windows(b);
}

/* A private key that began in an earlier step goes on until its closing line. */
static void mark_rest_of_block(struct batch *b)
{
	struct bytes rest = bytes_after(bytes_make(b->text, b->len), b->first);

	mark_span(b, &(struct span){ .text = bytes_first(rest, bytes_search(rest, BYTES("-----"))),
	                             .texture = TEXTURE_BLOCK });
}

/* NOLINTNEXTLINE(misc-no-recursion): what was decoded is not decoded again. */
void taint_add(struct taint *t, struct deposit *d, struct bytes data)
{
	struct batch b;

	for (; data.len && begin_batch(&b, t, d, bytes_first(data, STEP));
	     data = bytes_after(data, STEP)) {
		bool in_block = d->in_block;

		spans_find(bytes_make(b.text, b.len), mark_span, &b);
		if (in_block)
			mark_rest_of_block(&b);
		mark_lone_value(&b);
		end_batch(&b);
		if (b.decoded_len)
			taint_add(t,
			          &(struct deposit){ d->agent, d->origin, d->relayed,
			                             .decoded = true, .counted = d->counted },
			          bytes_make(b.decoded, b.decoded_len));
	}
}

void taint_end(struct taint *t, struct deposit *d)
{
	struct account *a = d->counted ? accounts_find(&t->accounts, d->agent) : NULL;
	enum sensitivity sensitivity = origin_sensitivity(d->origin);

	if (!a)
		return;
	a->sources -= a->sources && sensitivity == DATA_PUBLIC;
	a->held = sensitivity > a->held ? sensitivity : a->held;
}

void taint_add_secret(struct taint *t, struct bytes agent, struct taint_origin *from,
                      struct bytes value, enum texture texture)
{
	struct deposit d = { agent, from, .decoded = true };
	struct batch b;

	for (; value.len && begin_batch(&b, t, &d, bytes_first(value, STEP));
	     value = bytes_after(value, STEP)) {
		mark_span(&b,
		          &(struct span){ .text = bytes_make(b.text, b.len), .texture = texture });
		end_batch(&b);
	}
}
