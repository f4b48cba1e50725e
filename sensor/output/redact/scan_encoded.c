#include "output/redact/scan_encoded.h"

#include "base/text.h"

#define JOINERS "./-_+:,~\\"
#define MAX_GAP 3

/* Lengths, in letters and digits. 15 bytes are 30 of hex, 24 of base32 and 20 of base64. */
#define HEX_PIECE 16
#define HEX_CHAIN 20
#define DECIMAL_CHAIN 24 /* longer than a date and a time */
#define PRINTABLE_PIECE 10
#define LONG_PIECE 20
#define RANDOM_CHAIN 16
#define NEEDLESS_ESCAPES 4

/* Scores: roughly twice the log of how much likelier a pair is in random text than in words. */
#define USUAL_PAIR (-2)
#define SEEN_PAIR 1
#define RARE_PAIR 6
#define CLASS_CHANGE 4
#define LONG_PIECE_SCORE 12
#define CHAIN_SCORE 24
#define CHAIN_DECLINE 8 /* this far below its best, a stretch is over */

/*
 * What follows each letter in the identifiers and comments of C headers and Python's library:
 * a capital in at least 3% of cases, and a small letter in at least 0.7%.
 */
static const char followers[26][27] = {
	" BCD  g I kLMN P RSTuv xy ", /* a */
	"AbcdE   IJ Lm Op RStUv  Y ", /* b */
	"A cdE  HI KLm Op RsTU   y ", /* c */
	"AbcDEf  I  LmnOp RStUv  y ", /* d */
	"A CDeFg    LMN pqRST vwXy ", /* e */
	"A cdEF  I  LmnOp RSTU   y ", /* f */
	"A c E gHI  LmNOp RStU    z", /* g */
	"A  dE   I  lmnO  RsTu   y ", /* h */
	"abCDEFG    LMNOp RST v x z", /* i */
	"A c Ef  I k M OP rStU     ", /* j */
	"AbcdEfg I  L Nop rStuvW   ", /* k */
	"A cDEf  I  L nOp  STU   Y ", /* l */
	"AB dE   I  lM OP  StUv    ", /* m */
	"A CDEfG I kl nOp  STuv    ", /* n */
	"abCD fg i kLMNoP RSTUvW   ", /* o */
	"A cdEf hI  L nOP RsTU   y ", /* p */
	"ab defg i  L Nop rS U     ", /* q */
	"A cdEfg I klMnOp RSTuv  y ", /* r */
	"A C EfgHI klmnOP rSTU w y ", /* s */
	"A cdEf HI  lm Op RSTU   Y ", /* t */
	"ABCdEfg I  LMNoP RST      ", /* u */
	"AbcdEf  I  lm Op  st  w   ", /* v */
	"AbcdE gHI  lmNOp RSt  w   ", /* w */
	"AbCdEF  I  lm oP rsT   xy ", /* x */
	"abcdEfg I  LMNOP rST vw   ", /* y */
	"A cdEf  I  lm Op rst      ", /* z */
};

/* For a letter or a digit. */
static bool is_lower(uint8_t c)
{
	return c >= 'a';
}

static inline int pair_score(uint8_t a, uint8_t b)
{
	if (ascii_is_digit(a) || ascii_is_digit(b))
		return ascii_is_digit(a) && ascii_is_digit(b) ? 0 : CLASS_CHANGE;
	if (is_lower(a) && !is_lower(b))
		return CLASS_CHANGE;
	char follower = followers[(a | 0x20) - 'a'][(b | 0x20) - 'a'];
	int score = follower == ' ' ? RARE_PAIR : follower < 'a' ? USUAL_PAIR : SEEN_PAIR;

	return score + !is_lower(b);
}

static int64_t piece_score(struct bytes piece)
{
	size_t end = piece.len;
	int64_t score = 0;

	/* A number after a word is usual: python3, sha256. */
	while (end && ascii_is_digit(piece.p[end - 1]))
		end--;
	if (end < 3)
		end = piece.len;
	for (size_t i = 1; i < end; i++) {
		score += pair_score(piece.p[i - 1], piece.p[i]);
		/* Words have few capitals in a row before a small letter. */
		if (i > 1 && is_lower(piece.p[i]) && ascii_is_letter(piece.p[i - 1]) &&
		    !is_lower(piece.p[i - 1]) && !is_lower(piece.p[i - 2]))
			score += CLASS_CHANGE;
	}
	return score;
}

/* The value of a digit of base 16, 32 or 64 (RFC 4648), or -1. */
static int digit_value(uint8_t c, unsigned bits)
{
	if (bits == 4)
		return ascii_hex_value(c);
	if (!ascii_is_digit(c))
		return ascii_lower(c) - 'a' + (bits == 6 && is_lower(c) ? 26 : 0);
	if (bits == 6)
		return c - '0' + 52;
	return c >= '2' && c <= '7' ? c - '2' + 26 : -1;
}

static bool decodes_to_text(struct bytes piece, unsigned bits)
{
	unsigned pending = 0, held = 0;

	for (size_t i = 0; i < piece.len; i++) {
		int value = digit_value(piece.p[i], bits);

		if (value < 0)
			return false;
		pending = (pending << bits | (unsigned)value) & 0xffff;
		if ((held += bits) < 8)
			continue;
		held -= 8;
		uint8_t byte = (uint8_t)(pending >> held);
		if (byte > '~' || (byte < ' ' && byte != '\n' && byte != '\r' && byte != '\t'))
			return false;
	}
	return (pending & ((1u << held) - 1)) == 0 || piece.len >= RANDOM_CHAIN;
}

static size_t longest_hex_run(struct bytes piece)
{
	size_t longest = 0;

	for (size_t i = 0, run = 0; i < piece.len; i++) {
		run = ascii_hex_value(piece.p[i]) < 0 ? 0 : run + 1;
		longest = run > longest ? run : longest;
	}
	return longest;
}

static bool is_encoded_alone(struct bytes piece, int64_t score)
{
	if (piece.len < PRINTABLE_PIECE)
		return false;
	if (piece.len >= LONG_PIECE &&
	    (score >= LONG_PIECE_SCORE || longest_hex_run(piece) >= HEX_CHAIN))
		return true;
	/* A long piece may have been cut from its value in the middle of a group of digits. */
	for (size_t skip = 0; skip < 8 && (!skip || piece.len >= RANDOM_CHAIN + skip); skip++)
		if (decodes_to_text(bytes_after(piece, skip), 6) ||
		    (piece.len >= RANDOM_CHAIN && decodes_to_text(bytes_after(piece, skip), 5)))
			return true;
	return piece.len > PRINTABLE_PIECE && piece.len % 2 == 0 && decodes_to_text(piece, 4);
}

bool scan_is_short_word(struct bytes text)
{
	size_t len = 0;

	while (text.len < PRINTABLE_PIECE && len < text.len && scan_is_alnum(text.p[len]))
		len++;
	return len == text.len;
}

bool scan_looks_encoded(struct bytes piece)
{
	for (size_t i = 0; i < piece.len; i++)
		if (!scan_is_alnum(piece.p[i]))
			return false;
	return longest_hex_run(piece) == piece.len || piece_score(piece) > 0;
}

/* Neighbouring pieces that may together be one value. */
struct stretch {
	size_t from, to, length;
};

struct chain {
	struct scan s;
	struct stretch hex;
	size_t hex_pieces, hex_letters;
	struct stretch random, best; /* `best` is the start of `random` that scored highest */
	int64_t score, best_score;
	struct bytes previous;
};

static void withhold_stretch(struct scan s, struct stretch stretch)
{
	size_t end = stretch.to;

	while (end < s.len && s.p[end] == '=')
		end++;
	bool is_padding = end == s.len || !scan_is_alnum(s.p[end]);
	scan_withhold(s, stretch.from, is_padding ? end : stretch.to);
}

static void extend(struct stretch *stretch, struct stretch piece)
{
	if (!stretch->length)
		stretch->from = piece.from;
	stretch->to = piece.to;
	stretch->length += piece.length;
}

static void end_hex(struct chain *c)
{
	size_t enough = c->hex_pieces == 1 ? (c->hex_letters ? HEX_PIECE : HEX_CHAIN)
	                                   : (c->hex_letters ? HEX_CHAIN : DECIMAL_CHAIN);

	if (c->hex.length >= enough)
		withhold_stretch(c->s, c->hex);
	c->hex.length = c->hex_pieces = c->hex_letters = 0;
}

static void end_random(struct chain *c)
{
	if (c->random.length >= RANDOM_CHAIN && c->best_score >= CHAIN_SCORE &&
	    c->best_score >= (int64_t)c->best.length)
		withhold_stretch(c->s, c->best);
	c->random.length = 0;
	c->score = c->best_score = 0;
}

static void end_chain(struct chain *c)
{
	if (!c->previous.len)
		return;
	end_hex(c);
	end_random(c);
	c->previous.len = 0;
}

/* False if the piece is not hex. It may be written 0x1f, or \x1f. */
static bool add_hex(struct chain *c, struct stretch piece)
{
	struct bytes digits = scan_bytes(c->s, piece.from, piece.to);
	size_t letters = 0;

	if (bytes_starts(digits, BYTES("0x")))
		digits = bytes_after(digits, 2);
	else if (digits.p[0] == 'x' && piece.from && c->s.p[piece.from - 1] == '\\')
		digits = bytes_after(digits, 1);
	for (size_t i = 0; i < digits.len; i++) {
		/* Of letters and digits, this tests for hex with no branch to mispredict. */
		if ((digits.p[i] | 0x20) > 'f') {
			end_hex(c);
			return false;
		}
		letters += digits.p[i] > '9';
	}
	extend(&c->hex, (struct stretch){ piece.from, piece.to, digits.len });
	c->hex_pieces++;
	c->hex_letters += letters;
	return true;
}

/* Looks for the run of pieces with the highest sum, as Kadane's algorithm does. */
static void add_random(struct chain *c, struct stretch piece, int64_t score)
{
	/* Pieces of one length were cut by a program, so the pair across the cut counts too. */
	bool even_cut = c->previous.len == piece.length;

	if (even_cut)
		score += pair_score(c->previous.p[piece.length - 1], c->s.p[piece.from]);
	else if (c->random.length <= 2) /* such as the v1 in /v1/VALUE */
		end_random(c);
	extend(&c->random, piece);
	c->score += score;
	if (c->score > 0 && c->score >= c->best_score && (even_cut || score > 0)) {
		c->best = c->random;
		c->best_score = c->score;
	} else if (c->score <= 0 || c->score <= c->best_score - CHAIN_DECLINE) {
		c->random.length -= piece.length;
		end_random(c);
	}
}

/* A file's extension or a picture's size reads like no word, but is as usual as one in a path. */
static bool is_file_jargon(struct scan s, struct stretch piece)
{
	static const char *const extensions[] = { "svg",  "png", "jpg", "jpeg", "gif",
		                                  "webp", "css", "js",  "html", "xml",
		                                  "php",  "pdf", "txt", "gz",   "tgz",
		                                  "xz",   "bz2", "whl", "mp4",  "woff2" };
	struct bytes text = scan_bytes(s, piece.from, piece.to);
	uint64_t pixels;

	if (text.len > strlen("1024px"))
		return false;
	if (bytes_ends_nocase(text, BYTES("px")))
		return bytes_to_number(bytes_first(text, text.len - 2), UINT16_MAX, &pixels);
	for (size_t i = 0; piece.from && s.p[piece.from - 1] == '.' && i < COUNT_OF(extensions);
	     i++)
		if (bytes_equal(text, bytes_of(extensions[i])))
			return true;
	return false;
}

static void add_piece(struct chain *c, struct stretch piece)
{
	struct bytes text = scan_bytes(c->s, piece.from, piece.to);
	bool long_hex = add_hex(c, piece) && piece.length >= HEX_CHAIN;
	int64_t score = long_hex ? 0 : piece_score(text);

	if (score > 0 && is_file_jargon(c->s, piece))
		score = USUAL_PAIR;
	if (long_hex || is_encoded_alone(text, score)) {
		withhold_stretch(c->s, piece);
		score = score > CHAIN_SCORE + (int64_t)piece.length
		                ? score
		                : CHAIN_SCORE + (int64_t)piece.length;
	}
	if (long_hex)
		end_random(c);
	else
		add_random(c, piece, score);
	c->previous = text;
}

static size_t span(struct scan s, size_t from, bool v6)
{
	size_t end = from;

	while (end < s.len && end - from < ADDRESS_TEXT_SIZE &&
	       (ascii_is_digit(s.p[end]) || s.p[end] == '.' ||
	        (v6 && (s.p[end] == ':' || ascii_hex_value(s.p[end]) >= 0))))
		end++;
	return end;
}

/* Where the IP address that starts at `from` ends, or `from`. */
static size_t skip_address(struct scan s, size_t from)
{
	struct address address;

	if (ascii_hex_value(s.p[from]) < 0 || (from && s.p[from - 1] == '.'))
		return from;
	for (int v6 = 0; v6 <= (!from || s.p[from - 1] != ':'); v6++) {
		size_t end = span(s, from, v6);

		if (end - from >= strlen("1.1.1.1") && (end == s.len || !scan_is_alnum(s.p[end])) &&
		    address_parse(scan_bytes(s, from, end), &address))
			return end;
	}
	return from;
}

static void mark_chains(struct scan s)
{
	struct chain c = { .s = s };

	for (size_t at = 0, gap = 0; at < s.len;) {
		if (!scan_is_alnum(s.p[at])) {
			if (++gap > MAX_GAP || !scan_is_one_of(s.p[at], JOINERS))
				end_chain(&c);
			at++;
			continue;
		}
		size_t end = skip_address(s, at);
		if (end > at) {
			end_chain(&c);
		} else {
			while (end < s.len && scan_is_alnum(s.p[end]))
				end++;
			add_piece(&c, (struct stretch){ at, end, end - at });
		}
		at = end;
		gap = 0;
	}
	end_chain(&c);
}

/* Escapes that no URL needs: letters, digits, controls, and bytes that are not UTF-8. */
static size_t needless_escapes(struct scan s)
{
	size_t count = 0;

	for (size_t i = 0; i < s.len;) {
		uint32_t c = 0;
		size_t len = text_decode(scan_bytes(s, i, s.len), &c);

		if (s.marks[i] & SCAN_ESCAPED)
			count += !len || scan_is_alnum(s.p[i]) ||
			         (c < ' ' && c != '\n' && c != '\r');
		i += len ? len : 1;
	}
	return count;
}

/* Withholds from the first word with such an escape to the last. */
static void mark_escapes(struct scan s)
{
	size_t from = s.len, to = 0;

	if (!memchr(s.marks, SCAN_ESCAPED, s.len) || needless_escapes(s) < NEEDLESS_ESCAPES)
		return;
	for (size_t at = 0, end; at < s.len; at = end + 1) {
		end = scan_until(s, at, "/=&? ");
		if (needless_escapes(scan_part(s, at, end))) {
			from = at < from ? at : from;
			to = end;
		}
	}
	scan_withhold(s, from, to);
}

_Static_assert(RANDOM_CHAIN <= HEX_PIECE && HEX_PIECE <= HEX_CHAIN && HEX_CHAIN <= DECIMAL_CHAIN,
               "no chain below RANDOM_CHAIN is withheld");

/* Most texts have no piece and no chain that is long enough to judge. */
static bool has_long_chain(struct scan s)
{
	for (size_t at = 0, piece = 0, chain = 0; at < s.len; at++) {
		if (!scan_is_alnum(s.p[at])) {
			piece = 0;
			chain = scan_is_one_of(s.p[at], JOINERS) ? chain : 0;
		} else if (++piece >= PRINTABLE_PIECE || ++chain >= RANDOM_CHAIN) {
			return true;
		}
	}
	return false;
}

void scan_encoded(struct scan s)
{
	if (s.has_escapes)
		mark_escapes(s);
	if (s.len >= PRINTABLE_PIECE && has_long_chain(s))
		mark_chains(s);
}
