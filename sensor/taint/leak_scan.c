#include "taint/leak_scan.h"

#include "base/text.h"

static inline bool may_be_known(const struct leak_query *q, uint64_t print)
{
	return fingerprint_may_hold(q->sets[0], print) || fingerprint_may_hold(q->sets[1], print);
}

static void check_length(struct lane *lane, const struct leak_query *q, size_t len, unsigned shift,
                         bool readable)
{
	if (lane->gram.bits < len * 8 + shift)
		return;
	uint64_t print = ngram_print(&lane->gram, q->key, len, shift);
	if (!may_be_known(q, print) || !q->known(q->context, print, readable))
		return;
	uint64_t end = lane->gram.bits - shift, since = (end - lane->matched_at) / 8;

	lane->matched += lane->matched_at && since < len ? since : len;
	lane->matched_at = end;
}

/*
 * A byte may end anywhere inside the newest symbol: at any bit in base32, and at every second in
 * base64. So no alignment need be known.
 */
static inline void check(struct lane *lane, const struct leak_query *q, unsigned width)
{
	unsigned step = width % 2 ? 1 : width % 4 ? 2 : width;

	for (unsigned shift = width; lane->gram.bits >= NGRAM_MIN_BYTES * 8 && shift;) {
		shift -= step;
		check_length(lane, q, NGRAM_BYTES, shift, width == 8);
		for (uint32_t lengths = q->short_lengths; lengths; lengths &= lengths - 1)
			check_length(lane, q, (size_t)__builtin_ctz(lengths), shift, width == 8);
	}
}

static inline void push(struct lane *lane, const struct leak_query *q, unsigned value,
                        unsigned width)
{
	ngram_push(&lane->gram, value, width);
	check(lane, q, width);
}

static inline void take_symbol(struct lane *lane, const struct leak_query *q, enum alphabet a,
                               uint8_t c)
{
	int value = alphabet_value(a, c);

	if (value >= 0)
		push(lane, q, (unsigned)value, alphabet_bits(a));
	else if (value == SYMBOL_FOREIGN)
		lane->gram.bits = lane->matched_at = 0;
}

static void take_unescaped(struct leak_scan *s, struct unescaper *u, const struct leak_query *q,
                           uint8_t c, bool escaped)
{
	bool in_url = u == &s->escaped;
	struct lane *lane = &s->lanes[in_url ? LANE_ESCAPED : LANE_QUOTED];
	uint8_t text = c == '+' && in_url && !escaped ? ' ' : c;

	if (escaped || text != c)
		u->since = NGRAM_BYTES;
	if (u->since) {
		u->since--;
		push(lane, q, text, 8);
	} else {
		ngram_push(&lane->gram, text, 8);
	}
	for (enum alphabet a = 0; in_url && a < ALPHABET_COUNT; a++)
		take_symbol(&s->lanes[a], q, a, c);
}

enum {
	ESCAPE_NONE = -1,
	ESCAPE_UNFINISHED = -2
};

/* The byte or character that %XX, \xXX, \uXXXX or a backslash and a letter stand for. */
static int read_escape(const uint8_t *e, size_t len)
{
	static const char letters[] = "nrt\\\"'/", values[] = "\n\r\t\\\"'/";
	size_t digits_at = e[0] == '%' ? 1 : 2;
	int value = 0;

	if (len < 2)
		return ESCAPE_UNFINISHED;
	if (e[0] == '\\' && e[1] != 'x' && e[1] != 'u') {
		const char *letter = memchr(letters, e[1], sizeof(letters) - 1);
		return letter ? values[letter - letters] : ESCAPE_NONE;
	}
	for (size_t i = digits_at; i < len; i++) {
		if (ascii_hex_value(e[i]) < 0)
			return ESCAPE_NONE;
		value = value * 16 + ascii_hex_value(e[i]);
	}
	if (len < digits_at + (e[0] == '\\' && e[1] == 'u' ? 4 : 2))
		return ESCAPE_UNFINISHED;
	return value;
}

static void take(struct leak_scan *s, struct unescaper *u, const struct leak_query *q, uint8_t c)
{
	if (!u->len && c != '\\' && (c != '%' || u != &s->escaped)) {
		take_unescaped(s, u, q, c, false);
		return;
	}
	u->escape[u->len++] = c;
	int value = read_escape(u->escape, u->len);
	if (value == ESCAPE_UNFINISHED)
		return;
	size_t len = u->len;
	u->len = 0;
	/* JSON inside JSON doubles each backslash, so that lane reads the result again. */
	if (value == '\\' && c == '\\' && u == &s->escaped) {
		u->len = 1;
		return;
	}
	if (value >= 0) {
		uint8_t text[4] = { (uint8_t)value };
		size_t count = u->escape[1] == 'u' ? text_encode((uint32_t)value, text) : 1;

		for (size_t i = 0; i < count; i++)
			take_unescaped(s, u, q, text[i], true);
		return;
	}
	for (size_t i = 0; i + 1 < len; i++)
		take_unescaped(s, u, q, u->escape[i], false);
	take(s, u, q, c); /* it may begin the next escape */
}

static void feed_plain(struct lane *lane, const struct leak_query *q, struct bytes data)
{
	struct ngram gram = lane->gram;

	for (size_t i = 0; i < data.len; i++) {
		ngram_push(&gram, data.p[i], 8);
		if (!q->short_lengths &&
		    !may_be_known(q, ngram_print(&gram, q->key, NGRAM_BYTES, 0)))
			continue;
		lane->gram = gram;
		check(lane, q, 8);
	}
	lane->gram = gram;
}

/* Text in which no escape stands, nor stood lately, reads as in the plain lane: keep only its end.
 */
static void pass_over(struct ngram *gram, struct bytes text)
{
	size_t skipped = text.len > sizeof(gram->words) ? text.len - sizeof(gram->words) : 0;

	gram->bits += skipped * 8;
	for (size_t i = skipped; i < text.len; i++)
		ngram_push(gram, text.p[i], 8);
}

/* A foreign byte near enough to the start of a run leaves too few symbols before it for a window.
 */
static inline __attribute__((always_inline)) void
feed_alphabet(struct lane *lane, const struct leak_query *q, enum alphabet a, struct bytes text)
{
	const size_t least = NGRAM_MIN_BYTES * 8 / alphabet_bits(a);

	for (size_t at = 0, looked_to = 0; at < text.len;) {
		if (!lane->gram.bits && at >= looked_to) {
			size_t back = looked_to = text.len - at < least ? text.len : at + least;

			while (back > at && alphabet_value(a, text.p[back - 1]) != SYMBOL_FOREIGN)
				back--;
			if (back > at) {
				at = looked_to = back;
				continue;
			}
		}
		take_symbol(lane, q, a, text.p[at++]);
	}
}

static size_t count_ordinary(struct bytes data, bool in_url)
{
	size_t n = 0;

	if (!in_url)
		return bytes_find(data, '\\');
	while (n < data.len && data.p[n] != '\\' && data.p[n] != '%' && data.p[n] != '+')
		n++;
	return n;
}

static void feed_unescaper(struct leak_scan *s, struct unescaper *u, const struct leak_query *q,
                           struct bytes data)
{
	bool in_url = u == &s->escaped;

	while (data.len) {
		struct bytes run =
			bytes_first(data, u->len || u->since ? 0 : count_ordinary(data, in_url));

		if (!run.len) {
			take(s, u, q, data.p[0]);
			data = bytes_after(data, 1);
			continue;
		}
		pass_over(&s->lanes[in_url ? LANE_ESCAPED : LANE_QUOTED].gram, run);
		if (in_url) {
			feed_alphabet(&s->lanes[ALPHABET_HEX], q, ALPHABET_HEX, run);
			feed_alphabet(&s->lanes[ALPHABET_BASE32], q, ALPHABET_BASE32, run);
			feed_alphabet(&s->lanes[ALPHABET_BASE64], q, ALPHABET_BASE64, run);
		}
		data = bytes_after(data, run.len);
	}
}

void leak_scan_feed(struct leak_scan *s, const struct leak_query *q, struct bytes data)
{
	feed_plain(&s->lanes[LANE_PLAIN], q, data);
	feed_unescaper(s, &s->quoted, q, data);
	feed_unescaper(s, &s->escaped, q, data);
}

uint64_t leak_scan_result(const struct leak_scan *s, const char **encoding)
{
	size_t best = LANE_PLAIN;

	for (size_t i = 0; i < LANE_COUNT; i++)
		if (s->lanes[i].matched > s->lanes[best].matched)
			best = i;
	*encoding = best == LANE_PLAIN  ? "plain"
	            : best > LANE_PLAIN ? "escaped"
	                                : alphabet_name(best);
	return s->lanes[best].matched;
}
