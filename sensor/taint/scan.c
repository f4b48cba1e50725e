#include "taint/scan.h"

#include <stdio.h>

/* Pieces are neighbours if the next window starts where the last ended, or a separator later. */
#define LONGEST_STRIDE (WINDOW_BYTES + 2)

struct search {
	struct taint *taint;
	struct scan *scan;
	struct account *account;
	struct scan_listener *listener;
	bool matched;
};

/* How many bytes in a row are no coincidence. Expected services give ids and phrases all day. */
static size_t bytes_for_proof(enum texture texture, enum sensitivity sensitivity)
{
	const size_t prose = sensitivity == DATA_EXPECTED ? 48 : 24;

	switch (texture) {
	case TEXTURE_SECRET:
	case TEXTURE_KEY:
		return WINDOW_BYTES;
	case TEXTURE_PHRASE:
		return 16;
	case TEXTURE_BLOCK:
		return 64;
	case TEXTURE_ID:
		return sensitivity == DATA_EXPECTED ? 72 : WINDOW_BYTES;
	default:
		return prose;
	}
}

/* Adds the window to the trail that it continues, or starts one. Returns that trail's length. */
static size_t follow(struct trail *trails, bool shared, const struct print_slot *slot,
                     bool reversed)
{
	struct trail trail = { WINDOW_BYTES, reversed, slot->extent, slot->offset };
	size_t at = 0;

	for (; at < TRAILS; at++) {
		int stride = (slot->offset - trails[at].offset) * (reversed ? -1 : 1);

		if (trails[at].bytes && trails[at].reversed == reversed &&
		    (!shared || trails[at].extent == slot->extent) && stride >= 0 &&
		    stride <= LONGEST_STRIDE) {
			trail.bytes = trails[at].bytes +
			              (uint32_t)(stride < WINDOW_BYTES ? stride : WINDOW_BYTES);
			break;
		}
	}
	memmove(trails + 1, trails, (at < TRAILS ? at : TRAILS - 1) * sizeof(*trails));
	trails[0] = trail;
	return trail.bytes;
}

static void take_match(struct search *s, const struct reading *reading,
                       const struct print_slot *slot, struct window w)
{
	struct extent *x = &s->account->extents[slot->extent];
	struct match m = {
		.origin = x->origin,
		.via = x->via,
		.sensitivity = origin_sensitivity(x->origin),
		.reading = reading,
		.in_link = slot->word & SLOT_IN_LINK,
		.reversed = window_descends(w) != !!(slot->word & SLOT_DESCENDS),
	};

	if (m.sensitivity == DATA_PUBLIC)
		return;
	s->matched = true;
	m.hidden = m.reversed || reading->wrapping->hides;
	bool forbidden = s->listener->forbids(s->listener, &m);
	m.bytes = follow(forbidden ? x->trails : s->scan->trails, !forbidden, slot, m.reversed);
	m.proves = m.bytes >= bytes_for_proof(slot->word & SLOT_TEXTURE, m.sensitivity);
	s->listener->found(s->listener, &m);
}

static void search_reading(void *context, const struct reading *reading)
{
	struct search *s = context;
	const struct prints prints = s->account->prints;
	const struct window_key key = s->taint->key;
	const uint8_t *last = reading->text.p + reading->text.len - WINDOW_BYTES;

	for (const uint8_t *p = reading->text.p; p <= last; p++) {
		struct window w = window_at(p);
		const struct print_slot *slot = prints_find(&prints, window_print(w, &key));

		if (slot)
			take_match(s, reading, slot, w);
	}
}

bool taint_scan(struct taint *t, struct scan *s, struct bytes data, bool last,
                struct scan_listener *listener)
{
	struct search search = { t, s, accounts_find(&t->accounts, s->agent), listener, false };
	bool holds = search.account && search.account->sources;

	/* A compressed stream cannot be read from its middle. */
	if (!holds && !s->began && data.len) {
		enum compression format = compression_at(data);

		s->began_unread = s->codings.len || format == COMPRESSION_GZIP ||
		                  format == COMPRESSION_ZSTD ||
		                  (format == COMPRESSION_ZLIB && data.p[0] == 0x78);
	}
	s->began |= data.len != 0;
	if (holds && data.len && !s->unwrapper) {
		s->unwrapper = unwrap_open(&t->decoding, &t->tables, s->codings);
		s->unsearched = !s->unwrapper     ? "memory"
		                : s->began_unread ? "coding"
		                                  : s->unsearched;
	}
	if (holds && s->unwrapper) {
		const char *unread = unwrap_feed(s->unwrapper, data, last, search_reading, &search);

		s->unsearched = s->unsearched ? s->unsearched : unread;
	}
	if (last)
		taint_scan_abandon(s);
	return search.matched;
}

void taint_scan_abandon(struct scan *s)
{
	unwrap_close(s->unwrapper);
	s->unwrapper = NULL;
}

void match_name_encoding(const struct match *m, char text[ENCODING_TEXT_SIZE])
{
	const char *names[8];
	size_t count = 0, len = 0;

	if (m->reversed)
		names[count++] = "reversed";
	for (const struct wrapping *w = m->reading->wrapping; w->name && count < COUNT_OF(names);
	     w = w->outer)
		names[count++] = w->name;
	if (!count)
		names[count++] = m->reading->escaped ? "escaped" : "plain";
	while (count--)
		len += (size_t)snprintf(text + len, ENCODING_TEXT_SIZE - len, "%s%s", names[count],
		                        count ? "+" : "");
}
