#include "taint/fingerprint_store.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/oom.h"
#include "base/table.h"

/* Of an answer's first part every window is kept; after it, every SPARSE_STEP-th. */
#define DENSE_BYTES ((uint64_t)128 << 10)
#define SPARSE_STEP 16
#define COMMON_SLOTS ((size_t)1 << NGRAM_UNKEYED_BITS)
#define START_BYTES 4096
#define CLEAN_SLOTS 512

enum {
	KEPT,
	FORGOTTEN,
	BYTES_HELD
};

static const struct counter_def counter_defs[] = {
	[KEPT] = { "leak_source_bytes", COUNTER_TOTAL, "bytes of internal answers fingerprinted" },
	[FORGOTTEN] = { "leak_fingerprints_evicted", COUNTER_LOSS,
	                "fingerprints forgotten at a memory cap" },
	[BYTES_HELD] = { "leak_fingerprint_bytes", COUNTER_GAUGE, "bytes of fingerprints held" },
};

/* When the newer half is full, the older goes. */
struct account {
	struct table_node node;
	struct fingerprints newer, older;
	uint64_t generation;
	uint64_t version; /* unique in the vault, and new with each fingerprint */
	uint32_t short_lengths;
	size_t agent_len;
	uint8_t agent[];
};

struct fingerprint_store {
	struct table accounts;
	struct counter *counters;
	struct ngram_key key;
	size_t bytes;
	uint64_t generations, versions;
	uint64_t clean[CLEAN_SLOTS]; /* texts in which one version of an account had no match */
	struct fingerprints boilerplate;
	uint32_t common[COMMON_SLOTS]; /* a later fingerprint takes an earlier one's place */
};

int fingerprint_store_open(struct fingerprint_store **out, struct counters *counters)
{
	struct fingerprint_store *v = calloc(1, sizeof(*v));

	if (!v)
		return -ENOMEM;
	v->counters = counters_register(counters, counter_defs, COUNT_OF(counter_defs));
	int err = !v->counters ? -ENOMEM
	          : getentropy(&v->key, sizeof(v->key))
	                  ? -errno
	                  : table_init(&v->accounts, FINGERPRINT_STORE_MAX_AGENTS);
	if (err) {
		fingerprint_store_close(v);
		return err;
	}
	*out = v;
	return 0;
}

static void release(struct table_node *node)
{
	struct account *a = CONTAINER_OF(node, struct account, node);

	fingerprint_clear(&a->newer);
	fingerprint_clear(&a->older);
	free(a);
}

void fingerprint_store_close(struct fingerprint_store *v)
{
	if (!v)
		return;
	table_free(&v->accounts, release);
	fingerprint_clear(&v->boilerplate);
	free(v);
}

void fingerprint_store_set_knowledge(struct fingerprint_store *v, const struct knowledge *k)
{
	fingerprint_clear(&v->boilerplate);
	unsigned source = fingerprint_add_source(&v->boilerplate, &(struct print_source){ 0 });

	EACH_ROW(row, k->boilerplate) {
		struct ngram gram = { 0 };

		for (size_t i = 0; source && i < row->text.len; i++) {
			ngram_push(&gram, row->text.p[i], 8);
			if (i + 1 >= NGRAM_BYTES)
				fingerprint_add(&v->boilerplate,
				                ngram_print(&gram, &v->key, NGRAM_BYTES, 0), source,
				                0);
		}
	}
}

static struct account *find_account(struct fingerprint_store *v, struct bytes agent)
{
	if (!v->accounts.count)
		return NULL;
	uint64_t hash = table_hash(&v->accounts, agent);
	for (struct table_node *n = table_find(&v->accounts, hash); n; n = table_find_next(n)) {
		struct account *a = CONTAINER_OF(n, struct account, node);

		if (bytes_equal(bytes_make(a->agent, a->agent_len), agent)) {
			table_touch(&v->accounts, n);
			return a;
		}
	}
	return NULL;
}

bool fingerprint_store_holds(struct fingerprint_store *v, struct bytes agent)
{
	return find_account(v, agent);
}

static size_t bytes_of_account(const struct account *a)
{
	return a->newer.bytes + a->older.bytes;
}

static void forget_oldest(struct fingerprint_store *v)
{
	struct account *a = CONTAINER_OF(v->accounts.oldest, struct account, node);

	counter_add(&v->counters[FORGOTTEN], a->newer.count + a->older.count);
	v->bytes -= bytes_of_account(a);
	table_remove(&v->accounts, &a->node);
	release(&a->node);
}

static struct account *open_account(struct fingerprint_store *v, struct bytes agent)
{
	struct account *a = find_account(v, agent);

	if (a || !(a = oom_check(calloc(1, sizeof(*a) + agent.len))))
		return a;
	if (table_full(&v->accounts))
		forget_oldest(v);
	a->generation = ++v->generations;
	a->version = ++v->versions;
	a->agent_len = agent.len;
	memcpy(a->agent, agent.p, agent.len);
	table_insert(&v->accounts, &a->node, table_hash(&v->accounts, agent));
	return a;
}

/* Whether the bytes read like a key or password: no markup or sentence, and more than letters. */
static bool is_token(const struct ngram *g, size_t len)
{
	bool special = false;

	for (size_t i = 0; i < len; i++) {
		uint8_t c = ngram_byte(g, i);

		if (c == ' ' || c == '"' || c == '<')
			return false;
		special |= ascii_is_digit(c) || c == '{' || c == '=';
	}
	return special;
}

static bool try_keep(struct account *a, struct deposit *d, uint64_t print, unsigned flags)
{
	if (d->generation != a->generation || !d->number) {
		d->number = fingerprint_add_source(&a->newer, &d->source);
		d->generation = a->generation;
	}
	return d->number && fingerprint_add(&a->newer, print, d->number, flags);
}

static void keep(struct fingerprint_store *v, struct account *a, struct deposit *d, size_t len)
{
	uint64_t print = ngram_print(&d->gram, &v->key, len, 0);

	bool in_link;

	if (!ngram_is_varied(&d->gram, len) || !markup_has_content(&d->outline) ||
	    fingerprint_find(&v->boilerplate, print, &in_link))
		return;
	unsigned flags = d->outline.link_length >= len                      ? PRINT_IN_LINK
	                 : !d->outline.is_markup && is_token(&d->gram, len) ? PRINT_SECRET
	                                                                    : 0;
	size_t before = bytes_of_account(a);
	a->version = ++v->versions;
	if (!try_keep(a, d, print, flags)) {
		counter_add(&v->counters[FORGOTTEN], a->older.count);
		fingerprint_clear(&a->older);
		a->older = a->newer;
		a->newer = (struct fingerprints){ 0 };
		a->generation = ++v->generations;
		counter_add(&v->counters[FORGOTTEN], !try_keep(a, d, print, flags));
	}
	v->bytes += bytes_of_account(a) - before;
}

static void settle_accounts(struct fingerprint_store *v)
{
	while (v->bytes > FINGERPRINT_STORE_MAX_BYTES)
		forget_oldest(v);
	counter_set(&v->counters[BYTES_HELD], v->bytes);
}

void fingerprint_store_deposit(struct fingerprint_store *v, struct bytes agent, struct deposit *d,
                               struct bytes data)
{
	struct account *a = data.len ? open_account(v, agent) : NULL;

	if (!a) {
		counter_add(&v->counters[FORGOTTEN], data.len);
		return;
	}
	if (!d->gram.bits)
		d->source.start = table_hash(&v->accounts, bytes_first(data, START_BYTES));
	for (size_t i = 0; i < data.len; i++) {
		ngram_push(&d->gram, data.p[i], 8);
		markup_take(&d->outline, &d->gram);
		uint64_t at = d->gram.bits / 8;
		if (at >= NGRAM_BYTES && (at <= DENSE_BYTES || at % SPARSE_STEP == 0))
			keep(v, a, d, NGRAM_BYTES);
	}
	counter_add(&v->counters[KEPT], data.len);
	settle_accounts(v);
}

void fingerprint_store_end_deposit(struct fingerprint_store *v, struct bytes agent,
                                   struct deposit *d)
{
	struct ngram *g = &d->gram;
	size_t len = g->bits / 8;

	/* Clients strip a last line break, which may bring the answer below a whole window. */
	for (; len && len <= NGRAM_BYTES + 1 &&
	       ((g->words[0] & 0xff) == '\n' || (g->words[0] & 0xff) == '\r');
	     len--)
		*g = (struct ngram){ { ngram_word(g, 0, 8), ngram_word(g, 1, 8),
			               ngram_word(g, 2, 8), g->words[3] >> 8 },
			             g->bits - 8 };
	if (len < NGRAM_MIN_BYTES || len >= NGRAM_BYTES || !is_token(g, len))
		return;
	struct account *a = open_account(v, agent);
	if (!a)
		return;
	a->short_lengths |= UINT32_C(1) << len;
	keep(v, a, d, len);
	settle_accounts(v);
}

void fingerprint_store_note_common(struct fingerprint_store *v, struct ngram *gram,
                                   struct bytes data)
{
	struct ngram g = *gram;

	for (size_t i = 0; i < data.len; i++) {
		ngram_push(&g, data.p[i], 8);
		uint64_t print = ngram_print(&g, &v->key, NGRAM_BYTES, 0);
		v->common[print % COMMON_SLOTS] = (uint32_t)(print >> 32);
	}
	*gram = g;
}

struct inquiry {
	const struct fingerprint_store *vault;
	const struct account *account;
	struct search *search;
	bool matched; /* even if that did not count */
};

static bool is_stolen(void *context, uint64_t print, bool readable)
{
	struct inquiry *q = context;
	bool in_link;
	const struct print_source *source = fingerprint_find(&q->account->newer, print, &in_link);
	struct search *s = q->search;

	if (!source)
		source = fingerprint_find(&q->account->older, print, &in_link);
	q->matched |= source != NULL;
	if (!source || (!source->credentials &&
	                q->vault->common[print % COMMON_SLOTS] == (uint32_t)(print >> 32)))
		return false;
	if (in_link && readable && s->may_be_link)
		return false;
	s->seen = true;
	if (place_equal(&source->place, &s->to))
		return false;
	if (!s->source_len && source->url.len)
		memcpy(s->source, source->url.p, s->source_len = source->url.len);
	return true;
}

static bool inquire(const struct fingerprint_store *v, const struct account *a, struct search *s,
                    struct bytes data)
{
	struct inquiry inquiry = { v, a, s, false };
	const struct leak_query query = {
		&v->key, a->short_lengths, is_stolen, &inquiry, { &a->newer, &a->older }
	};

	leak_scan_feed(&s->scan, &query, data);
	return inquiry.matched;
}

void fingerprint_store_search(struct fingerprint_store *v, struct bytes agent, struct search *s,
                              struct bytes data)
{
	const struct account *a = find_account(v, agent);

	if (a)
		inquire(v, a, s, data);
}

/* Headers, names and command lines come again with each request. */
bool fingerprint_store_search_text(struct fingerprint_store *v, struct bytes agent,
                                   const struct place *to, struct bytes text, struct search *s)
{
	const struct account *a = find_account(v, agent);

	if (!a)
		return false;
	uint64_t hash = table_hash(&v->accounts, text), *clean = &v->clean[hash % CLEAN_SLOTS];
	if (*clean == hash + a->version)
		return false;
	*s = (struct search){ .to = to ? *to : (struct place){ 0 }, .may_be_link = true };
	if (!inquire(v, a, s, text))
		*clean = hash + a->version;
	return s->seen;
}
