#include "enrich/encoded.h"

#include "base/url.h"
#include "enrich/alphabet.h"

/*
 * A random byte is printable with a chance of 0.38. So 16 in a row come by chance once in five
 * million tries, which will do where they are most of a token, and 32 never do.
 */
#define MIN_TEXT 16
#define SURE_TEXT 32
#define MIN_SYMBOLS 22 /* MIN_TEXT in base64 */
#define MIN_DISTINCT 6 /* AAAA... and 4444... decode to text too */

struct streak {
	size_t len;
	uint64_t seen[2]; /* a bit for each character */
	unsigned continuations;
	bool letter_symbol, spaced;
};

/* Printable ASCII, or a part of a UTF-8 sequence. Only characters are counted. */
static bool extends(struct streak *s, uint8_t c)
{
	s->seen[c / 64 % 2] |= UINT64_C(1) << (c % 64);
	if (s->continuations) {
		s->continuations--;
		return (c & 0xc0) == 0x80;
	}
	if (c >= 0xc2 && c <= 0xef)
		s->continuations = c < 0xe0 ? 1 : 2;
	else if ((c < ' ' || c >= 0x7f) && c != '\n' && c != '\r' && c != '\t')
		return false;
	s->len++;
	return true;
}

/* Long decimal numbers, and lists of them, are hex too, and six in ten of their pairs are
 * printable. */
static size_t judge(const struct streak *s, size_t token_bytes)
{
	int distinct = __builtin_popcountll(s->seen[0]) + __builtin_popcountll(s->seen[1]);
	bool likely = s->len >= MIN_TEXT && s->len * 2 >= token_bytes && s->letter_symbol;

	return distinct >= MIN_DISTINCT &&
	                       (likely || (s->len >= SURE_TEXT && (s->letter_symbol || !s->spaced)))
	               ? s->len
	               : 0;
}

/* The longest text in a token, decoded from its symbol number `skip` on. */
static size_t decode(enum alphabet a, struct bytes token, size_t symbols, size_t skip)
{
	size_t token_bytes = symbols * alphabet_bits(a) / 8, best = 0;
	struct streak streak = { 0 };
	unsigned held = 0, bits = 0;

	for (size_t i = 0; i < token.len; i++) {
		int value = alphabet_value(a, token.p[i]);

		streak.spaced |= value < 0;
		if (value < 0 || (skip && skip--))
			continue;
		streak.letter_symbol |= !ascii_is_digit(token.p[i]);
		held = (held << alphabet_bits(a) | (unsigned)value) & 0xffff;
		if ((bits += alphabet_bits(a)) < 8)
			continue;
		uint8_t c = (uint8_t)(held >> (bits -= 8));
		if (extends(&streak, c))
			continue;
		size_t len = judge(&streak, token_bytes);
		best = len > best ? len : best;
		streak = (struct streak){ 0 };
	}
	size_t len = judge(&streak, token_bytes);
	return len > best ? len : best;
}

/* A JSON Web Token is encoded text by design. Its header starts {"alg", {"typ" or {"kid". */
static void blank_web_tokens(struct buffer *text)
{
	for (size_t at = 0;
	     (at += bytes_search(bytes_after(buffer_bytes(text), at), BYTES("eyJ"))) < text->len;) {
		struct bytes token = bytes_after(buffer_bytes(text), at);
		size_t len = 0;

		while (len < token.len && token.p[len] != '/' &&
		       alphabet_value(ALPHABET_BASE64, token.p[len]) != SYMBOL_FOREIGN)
			len++;
		token.len = len;
		if ((bytes_starts(token, BYTES("eyJhbGci")) ||
		     bytes_starts(token, BYTES("eyJ0eXAi")) ||
		     bytes_starts(token, BYTES("eyJraWQi"))) &&
		    bytes_glob(BYTES("*.eyJ*.*"), token))
			memset(text->p + at, '*', len);
		at += len;
	}
}

static size_t longest_in(enum alphabet a, struct bytes text)
{
	static const size_t alignments[ALPHABET_COUNT] = { 2, 8, 4 };
	size_t best = 0;

	while (text.len >= MIN_SYMBOLS) {
		size_t len = 0, symbols = 0;

		for (int value;
		     len < text.len && (value = alphabet_value(a, text.p[len])) != SYMBOL_FOREIGN;
		     len++)
			symbols += value >= 0;
		struct bytes token = bytes_first(text, len);
		if (symbols * alphabet_bits(a) >= MIN_TEXT * 8) {
			for (size_t skip = 0; skip < alignments[a]; skip++) {
				size_t found = decode(a, token, symbols, skip);
				best = found > best ? found : best;
			}
		}
		text = bytes_after(text, len + 1);
	}
	return best;
}

static void search(struct event *e, struct bytes text, const char *place, struct buffer *scratch)
{
	if (text.len < MIN_SYMBOLS)
		return;
	buffer_clear(scratch);
	url_decode(scratch, text);
	blank_web_tokens(scratch);
	for (enum alphabet a = 0; a < ALPHABET_COUNT; a++) {
		int64_t len = (int64_t)longest_in(a, buffer_bytes(scratch));

		if (len <= event_number(e, FIELD_ENCODED_BYTES))
			continue;
		event_set_text(e, FIELD_ENCODED_AS, bytes_of(alphabet_name(a)));
		event_set_text(e, FIELD_ENCODED_IN, bytes_of(place));
		event_set_number(e, FIELD_ENCODED_BYTES, len);
	}
}

static void search_all(struct event *e, struct bytes query, struct buffer *scratch)
{
	search(e, query, "query", scratch);
	search(e, event_text(e, FIELD_URL_PATH), "path", scratch);
	search(e, event_text(e, FIELD_URL_DOMAIN), "name", scratch);
	search(e, event_text(e, FIELD_TLS_SERVER_NAME), "name", scratch);
	search(e, event_text(e, FIELD_DNS_NAME), "name", scratch);
}

void encoded_find(struct event *e, struct buffer *scratch)
{
	search_all(e, event_text(e, FIELD_URL_QUERY), scratch);
}

void encoded_find_again(struct event *e, struct bytes query, struct buffer *scratch)
{
	event_unset(e, FIELD_ENCODED_AS);
	event_unset(e, FIELD_ENCODED_IN);
	event_unset(e, FIELD_ENCODED_BYTES);
	search_all(e, query, scratch);
}
