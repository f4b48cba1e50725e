/*
 * A layer is one reading of the stream. Its bytes pass a row of unescapers; a reader before them,
 * and one after each that changed something, shows the text and looks for compressed streams. What
 * leaves the row is searched for runs of symbols. Each compressed stream, and each alignment of a
 * run, feeds a deeper layer. A wrong guess gives noise, in which nothing deeper is found.
 */
#include "taint/unwrap.h"

#include <stdlib.h>

#include "base/oom.h"
#include "taint/escapes.h"
#include "taint/window.h"

#define MAX_DEPTH 4 /* beside escapes and the declared codings */
#define MAX_CODINGS 3
#define MAX_INFLATIONS 32 /* under way in one reader; wrong guesses soon end */
#define UNESCAPERS 6      /* backslash and percent in turn, so three layers in any order */
#define STEP 4096
#define ROOM (STEP + UNESCAPERS * ESCAPE_MAX_BYTES + SYMBOLS_MAX_WAITING)
#define TAIL 32
#define ZIP_HEADER 30
#define TEXT_BEFORE_DEFLATE 12
#define LONG_TEXT ((size_t)TEXT_BEFORE_DEFLATE * 2)
#define PADDING 512      /* repeats of a symbol, which still fill a window in the deepest layer */
#define COST_OF_A_TRY 64 /* in decoded bytes */

struct inflation;
struct lane;

struct reader {
	uint8_t tail[TAIL];
	uint8_t tail_len;
	uint64_t offset;     /* of the next byte */
	uint64_t text_from;  /* the offset since which all was text */
	uint64_t zip_member; /* the offset of a ZIP member's data that lies ahead, or 0 */
	struct inflation *inflations;
};

struct layer {
	struct wrapping wrapping;
	uint8_t depth, codings; /* `codings` of the declared ones are still to be undone */
	uint64_t starts;        /* a bit for each early offset at which a field may begin */
	struct reader reader;
	struct unescaper unescapers[UNESCAPERS];
	struct reader *unescaped[UNESCAPERS];
	struct symbol_run runs[SYMBOL_SETS];
	struct lane *lanes[SYMBOL_SETS];
};

struct lane {
	struct symbol_lane symbols;
	struct layer layer;
};

struct inflation {
	struct inflation *next;
	struct unwrapper *unwrapper;
	struct decompress *decompress;
	bool declared;
	struct layer layer;
};

struct unwrapper {
	struct decoding *all;
	const struct symbol_tables *tables;
	struct allowance allowance;
	unwrap_show_fn *show;
	void *context;
	const char *unread;
	bool brotli;
	unsigned declared_streams; /* that undo the outermost coding, and have not failed */
	struct layer root;
};

static void feed_layer(struct unwrapper *u, struct layer *l, struct bytes data);
static void clear_layer(struct unwrapper *u, struct layer *l, bool finish);

static void *allocate(struct unwrapper *u, size_t size)
{
	void *block = u->all->held < DECODING_MAX_BYTES ? oom_check(calloc(1, size)) : NULL;

	if (block)
		u->all->held += size;
	else
		u->unread = "memory";
	return block;
}

static void release(struct unwrapper *u, void *block, size_t size)
{
	u->all->held -= block ? size : 0;
	free(block);
}

static bool spend(struct unwrapper *u, size_t bytes)
{
	if (allowance_spend(&u->allowance, u->all, bytes))
		return true;
	u->unread = "expansion";
	return false;
}

/* NOLINTBEGIN(misc-no-recursion): layers nest no deeper than MAX_DEPTH and MAX_CODINGS. */

static bool take_inflated(void *context, struct bytes plain)
{
	struct inflation *f = context;

	if (!spend(f->unwrapper, plain.len))
		return false;
	feed_layer(f->unwrapper, &f->layer, plain);
	return true;
}

static void close_inflation(struct unwrapper *u, struct inflation *f, bool finish)
{
	decompress_close(f->decompress);
	clear_layer(u, &f->layer, finish);
	release(u, f, sizeof(*f));
}

/* False once the stream is over. */
static bool inflate_more(struct unwrapper *u, struct inflation *f, struct bytes data)
{
	enum decompress_result result = decompress_feed(f->decompress, &data, take_inflated, f);

	if (result == DECOMPRESS_TOO_LARGE)
		u->unread = "memory";
	if (result == DECOMPRESS_CORRUPT && f->declared)
		u->declared_streams--;
	return result == DECOMPRESS_MORE;
}

static void continue_inflations(struct unwrapper *u, struct reader *r, struct bytes data)
{
	for (struct inflation **link = &r->inflations, *f; (f = *link);) {
		if (inflate_more(u, f, data)) {
			link = &f->next;
		} else {
			*link = f->next;
			close_inflation(u, f, true);
		}
	}
}

/* Tries `data` as the start of a compressed stream. `r` keeps it if it goes on, unless NULL. */
static void try_inflation(struct unwrapper *u, struct layer *l, struct reader *r,
                          enum compression format, struct bytes data, bool declared)
{
	/* The headers of the other formats are so short that noise has them too. */
	bool certain = format == COMPRESSION_GZIP || format == COMPRESSION_ZSTD;
	struct inflation *f;
	size_t count = 0;

	if (l->depth >= MAX_DEPTH && !declared) {
		u->unread = certain ? "depth" : u->unread;
		return;
	}
	if (!spend(u, COST_OF_A_TRY) || !(f = allocate(u, sizeof(*f))))
		return;
	f->unwrapper = u;
	f->declared = declared && l == &u->root;
	f->layer.wrapping = (struct wrapping){ compression_name(format), &l->wrapping,
		                               l->wrapping.hides || !declared };
	f->layer.depth = (uint8_t)(l->depth + !declared);
	f->layer.codings = (uint8_t)(declared ? l->codings - 1 : 0);
	u->declared_streams += f->declared;
	if (!(f->decompress = decompress_open(u->all, format)))
		u->unread = "memory";
	if (!f->decompress || !inflate_more(u, f, data) || !r) {
		close_inflation(u, f, true);
		return;
	}
	for (const struct inflation *other = r->inflations; other; other = other->next)
		count++;
	if (count < MAX_INFLATIONS) {
		f->next = r->inflations;
		r->inflations = f;
		return;
	}
	u->unread = "memory";
	close_inflation(u, f, true);
}

/* A reader's tail and its new bytes, which begin at `fresh`. */
struct view {
	struct layer *layer;
	struct reader *reader;
	struct bytes text;
	size_t fresh;
	uint64_t offset; /* of the text's first byte */
};

static void try_at(struct unwrapper *u, const struct view *v, enum compression format, size_t at)
{
	bool declared = v->layer->codings && !(v->offset + at);

	try_inflation(u, v->layer, v->reader, format, bytes_after(v->text, at), declared);
}

/* Of the types of block (RFC 1951, 3.2.3), 3 is none, and 0 has a length and its complement. */
static void try_deflate_at(struct unwrapper *u, const struct view *v, size_t at)
{
	unsigned type = v->text.p[at] >> 1 & 3;
	bool stored =
		!type && (at + 4 > v->text.len || (v->text.p[at + 1] ^ v->text.p[at + 3]) == 0xff);

	if ((type == 1 || type == 2 || stored) && !(v->layer->codings && !(v->offset + at)))
		try_at(u, v, COMPRESSION_DEFLATE, at);
}

/* A reversed stream ends with its header, so only as much of it is read as the view holds. */
static void try_reversed(struct unwrapper *u, const struct view *v, size_t last)
{
	uint8_t turned[TAIL + ROOM];
	size_t len = last < 4 ? last + 1 : 4;

	for (size_t i = 0; i < len; i++)
		turned[i] = v->text.p[last - i];
	enum compression format = compression_at(bytes_make(turned, len));
	if (format == COMPRESSION_UNKNOWN || !spend(u, last))
		return;
	for (; len <= last; len++)
		turned[len] = v->text.p[last - len];
	try_inflation(u, v->layer, NULL, format, bytes_make(turned, len), false);
}

/* Whether a header may begin with these two bytes, or a reversed one end with them. */
static bool may_be_header(const struct unwrapper *u, const uint8_t *p)
{
	return u->tables->header_pairs[p[0] << 5 | p[1] >> 3] >> (p[1] & 7) & 1;
}

/* Each header is noticed at its last byte, so once. */
static void find_headers(struct unwrapper *u, const struct view *v)
{
	const uint8_t *p = v->text.p;

	for (size_t at = v->fresh > 3 ? v->fresh - 3 : 0; at + 1 < v->text.len; at++) {
		if (!may_be_header(u, p + at))
			continue;
		enum compression format = compression_at(bytes_after(v->text, at));
		size_t len = format == COMPRESSION_ZSTD ? 4 : format == COMPRESSION_GZIP ? 3 : 2;

		if (format != COMPRESSION_UNKNOWN && at + len > v->fresh)
			try_at(u, v, format, at);
		if (at + 1 >= v->fresh &&
		    (p[at + 1] == 0x1f || p[at + 1] == 0x28 || p[at + 1] == 0x78))
			try_reversed(u, v, at + 1);
	}
}

/* A ZIP member is deflate with no header of its own, after a name and an extra field. */
static void find_zip_members(struct unwrapper *u, const struct view *v)
{
	struct reader *r = v->reader;

	if (!r->zip_member && !memchr(v->text.p, '\x04', v->text.len))
		return;
	for (size_t at = v->fresh >= ZIP_HEADER ? v->fresh - ZIP_HEADER + 1 : 0;; at++) {
		if (r->zip_member && r->zip_member < v->offset + v->text.len) {
			try_deflate_at(u, v, (size_t)(r->zip_member - v->offset));
			r->zip_member = 0;
		}
		at += bytes_search(bytes_after(v->text, at), BYTES("PK\x03\x04"));
		if (at + ZIP_HEADER > v->text.len)
			return;
		const uint8_t *p = v->text.p + at;
		r->zip_member = v->offset + at + ZIP_HEADER + (p[26] | (unsigned)p[27] << 8) +
		                (p[28] | (unsigned)p[29] << 8);
	}
}

static bool is_text(struct bytes text, size_t at)
{
	uint8_t c = text.p[at];

	if (c < 0x80)
		return c >= ' ' || c == '\n' || c == '\r' || c == '\t';
	if (c < 0xc0)
		return at && text.p[at - 1] >= 0x80;
	return c >= 0xc2 && c <= 0xf4 && (at + 1 == text.len || (text.p[at + 1] & 0xc0) == 0x80);
}

/* The first byte from `at` on that is no text, or the length. */
static size_t skip_text(struct bytes text, size_t at)
{
	const uint64_t ones = UINT64_C(0x0101010101010101);

	for (uint64_t word; at < text.len; at++) {
		for (; at + sizeof(word) < text.len; at += sizeof(word)) {
			memcpy(&word, text.p + at, sizeof(word));
			if (((word - ones * ' ') | word) &
			    ones * 0x80) /* not all printable ASCII */
				break;
		}
		if (!is_text(text, at))
			break;
	}
	return at;
}

/* From a byte that is no text to the last one before a long run of text. It reads few between. */
static size_t skip_binary(struct bytes text, size_t at)
{
	for (;;) {
		size_t back = text.len - at > LONG_TEXT ? at + LONG_TEXT : text.len - 1;

		while (back > at && is_text(text, back))
			back--;
		if (back == at)
			return at;
		at = back;
	}
}

/* Deflate without a header is tried where a field begins, and where text gives way to binary. */
static void find_bare_deflate(struct unwrapper *u, const struct view *v)
{
	struct reader *r = v->reader;

	for (size_t at = v->fresh; at < v->text.len && v->offset + at < 64; at++)
		if (v->layer->starts >> (v->offset + at) & 1)
			try_deflate_at(u, v, at);
	for (size_t at = v->fresh; (at = skip_text(v->text, at)) < v->text.len; at++) {
		uint64_t run = v->offset + at - r->text_from;
		size_t back = run < TEXT_BEFORE_DEFLATE ? (size_t)run : TEXT_BEFORE_DEFLATE;

		if (!r->text_from || run >= LONG_TEXT)
			for (size_t from = at - back; from <= at; from++)
				try_deflate_at(u, v, from);
		at = skip_binary(v->text, at);
		r->text_from = v->offset + at + 1;
	}
}

static void read_text(struct unwrapper *u, struct layer *l, struct reader *r, struct bytes data)
{
	uint8_t text[TAIL + ROOM];
	const size_t fresh = r->tail_len, len = fresh + data.len;

	memcpy(text, r->tail, fresh);
	memcpy(text + fresh, data.p, data.len);
	const struct view v = { l, r, bytes_make(text, len), fresh, r->offset - fresh };
	continue_inflations(u, r, data);
	if (l->codings && r == &l->reader && !r->offset) {
		try_at(u, &v, COMPRESSION_DEFLATE, 0);
		if (u->brotli)
			try_at(u, &v, COMPRESSION_BROTLI, 0);
	}
	find_headers(u, &v);
	find_zip_members(u, &v);
	find_bare_deflate(u, &v);
	r->offset += data.len;
	r->tail_len = (uint8_t)(len < TAIL ? len : TAIL);
	memcpy(r->tail, text + len - r->tail_len, r->tail_len);

	size_t seen = fresh < WINDOW_BYTES ? 0 : fresh - (WINDOW_BYTES - 1);
	if (len - seen < WINDOW_BYTES)
		return;
	window_level_spaces(text + seen, len - seen);
	u->show(u->context,
	        &(struct reading){ bytes_after(v.text, seen), &l->wrapping, r != &l->reader });
}

static void clear_reader(struct unwrapper *u, struct reader *r, bool finish)
{
	for (struct inflation *f; r && (f = r->inflations);) {
		r->inflations = f->next;
		close_inflation(u, f, finish);
	}
}

static void end_run(struct unwrapper *u, struct layer *l, enum symbol_set set, bool finish)
{
	const size_t count = symbols_lane_count(set);

	for (size_t i = 0; l->lanes[set] && i < count; i++)
		clear_layer(u, &l->lanes[set][i].layer, finish);
	release(u, l->lanes[set], count * sizeof(struct lane));
	l->lanes[set] = NULL;
	l->runs[set] = (struct symbol_run){ 0 };
}

/* Whether a compressed stream is under way in the layer or below it, and needs every byte. */
static bool is_inflating(const struct layer *l)
{
	for (size_t i = 0; i <= UNESCAPERS; i++) {
		const struct reader *r = i < UNESCAPERS ? l->unescaped[i] : &l->reader;

		if (r && (r->inflations || r->zip_member))
			return true;
	}
	for (enum symbol_set set = 0; set < SYMBOL_SETS; set++)
		for (size_t i = 0; l->lanes[set] && i < symbols_lane_count(set); i++)
			if (is_inflating(&l->lanes[set][i].layer))
				return true;
	return false;
}

/*
 * Whether the values only go on with a long row of one symbol. They show nothing new, and may cost
 * much: "3333" is hex for "33", in every lane of every layer.
 */
static bool is_padding(struct symbol_run *r, struct bytes values)
{
	bool same = values.p[0] == r->last && !memcmp(values.p, values.p + 1, values.len - 1);
	bool padding = same && r->repeats >= PADDING;

	if (!padding)
		r->repeats = same ? r->repeats + (uint32_t)values.len : 0;
	r->last = values.p[values.len - 1];
	return padding;
}

static void decode_run(struct unwrapper *u, struct layer *l, enum symbol_set set,
                       struct bytes values)
{
	const size_t count = symbols_lane_count(set);
	const bool begins = !l->lanes[set], padding = is_padding(&l->runs[set], values);
	uint8_t decoded[ROOM];

	if (begins && !(l->lanes[set] = allocate(u, count * sizeof(struct lane))))
		return;
	for (size_t i = 0; i < count; i++) {
		struct lane *lane = &l->lanes[set][i];

		if (begins) {
			lane->symbols = symbols_lane(set, i);
			lane->layer.wrapping =
				(struct wrapping){ symbols_name(set), &l->wrapping, true };
			lane->layer.depth = (uint8_t)(l->depth + 1);
		}
		lane->layer.starts = symbols_starts_in_lane(l->runs[set].starts, set, i);
		struct bytes text = symbols_decode(&lane->symbols, set, values, decoded);
		if (padding && !is_inflating(&lane->layer))
			spend(u, text.len / 16);
		else if (spend(u, text.len))
			feed_layer(u, &lane->layer, text);
	}
}

static void find_runs(struct unwrapper *u, struct layer *l, struct bytes text)
{
	uint8_t room[ROOM];
	bool ended;

	for (enum symbol_set set = 0; set < SYMBOL_SETS && l->depth < MAX_DEPTH; set++) {
		for (struct bytes rest = text; rest.len;) {
			struct bytes values =
				symbols_next(&l->runs[set], u->tables, set, &rest, room, &ended);

			if (values.len)
				decode_run(u, l, set, values);
			if (ended)
				end_run(u, l, set, true);
		}
	}
}

/* Where no escape stood lately, the reader after an unescaper would only repeat the one before. */
static void drop_idle_reader(struct unwrapper *u, struct layer *l, size_t i,
                             const struct reader *before)
{
	struct reader *r = l->unescaped[i];

	if (!r || r->inflations || r->zip_member || l->unescapers[i].len ||
	    !bytes_equal(bytes_make(r->tail, r->tail_len),
	                 bytes_make(before->tail, before->tail_len)))
		return;
	release(u, r, sizeof(*r));
	l->unescaped[i] = NULL;
}

static void feed_step(struct unwrapper *u, struct layer *l, struct bytes text)
{
	uint8_t rooms[2][ROOM];
	struct reader *last = &l->reader, past = *last;
	size_t turn = 0;

	read_text(u, l, last, text);
	for (size_t i = 0; i < UNESCAPERS && text.len; i++) {
		const uint8_t mark = i % 2 ? '%' : '\\';
		const size_t len = text.len;
		bool changed = l->unescapers[i].len;

		if (changed || memchr(text.p, mark, len)) {
			text = escapes_undo(&l->unescapers[i], mark, text, rooms[turn++ % 2]);
			changed |= text.len != len;
		}
		if (changed && !l->unescaped[i] && (l->unescaped[i] = allocate(u, sizeof(past)))) {
			*l->unescaped[i] = past;
			l->unescaped[i]->inflations = NULL;
		}
		if (!l->unescaped[i] || !text.len)
			continue;
		past = *l->unescaped[i];
		read_text(u, l, l->unescaped[i], text);
		drop_idle_reader(u, l, i, last);
		last = l->unescaped[i] ? l->unescaped[i] : last;
	}
	find_runs(u, l, text);
}

static void feed_layer(struct unwrapper *u, struct layer *l, struct bytes data)
{
	for (; data.len; data = bytes_after(data, STEP))
		feed_step(u, l, bytes_first(data, STEP));
}

/* To `finish` is to show what unfinished escapes still hold back. */
static void clear_layer(struct unwrapper *u, struct layer *l, bool finish)
{
	for (size_t i = 0; i < UNESCAPERS; i++) {
		if (finish && l->unescaped[i] && l->unescapers[i].len)
			read_text(u, l, l->unescaped[i],
			          bytes_make(l->unescapers[i].begun, l->unescapers[i].len));
		clear_reader(u, l->unescaped[i], finish);
		release(u, l->unescaped[i], sizeof(struct reader));
		l->unescaped[i] = NULL;
	}
	clear_reader(u, &l->reader, finish);
	for (enum symbol_set set = 0; set < SYMBOL_SETS; set++)
		if (l->lanes[set])
			end_run(u, l, set, finish);
}

/* NOLINTEND(misc-no-recursion) */

struct unwrapper *unwrap_open(struct decoding *all, const struct symbol_tables *tables,
                              struct bytes codings)
{
	struct unwrapper *u = oom_check(calloc(1, sizeof(*u)));

	if (!u)
		return NULL;
	u->all = all;
	u->tables = tables;
	while (codings.len) {
		struct bytes name = bytes_trim(bytes_split(&codings, ','));
		enum compression format = compression_named(name);

		/* S3's clients name their own framing as a coding. It leaves the bytes readable. */
		if (!name.len || bytes_equal_nocase(name, BYTES("identity")) ||
		    bytes_equal_nocase(name, BYTES("aws-chunked")))
			continue;
		u->brotli |= format == COMPRESSION_BROTLI;
		if (format == COMPRESSION_UNKNOWN || u->root.codings == MAX_CODINGS)
			u->unread = "coding";
		else
			u->root.codings++;
	}
	return u;
}

const char *unwrap_feed(struct unwrapper *u, struct bytes data, bool last, unwrap_show_fn *show,
                        void *context)
{
	u->show = show;
	u->context = context;
	for (; data.len; data = bytes_after(data, STEP)) {
		allowance_earn(&u->allowance, bytes_first(data, STEP).len);
		feed_step(u, &u->root, bytes_first(data, STEP));
	}
	if (last)
		clear_layer(u, &u->root, true);
	if (u->root.codings && u->root.reader.offset >= WINDOW_BYTES && !u->declared_streams &&
	    !u->unread)
		u->unread = "coding";
	return u->unread;
}

void unwrap_close(struct unwrapper *u)
{
	if (u)
		clear_layer(u, &u->root, false);
	free(u);
}
