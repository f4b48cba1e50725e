/*
 * Where segments overlap, the bytes are those that Linux would give its reader: what is in order
 * wins over what is held; among held segments the one that starts first wins, and of two that
 * start together the longer, or else the older.
 */
#include "flow/stream.h"

#include <stdlib.h>

#include "flow/counters.h"

/* No window is larger (RFC 7323, 2.3). */
#define MAX_WINDOW (1 << 30)
/* A SYN that is captured late is no further than this before its data. */
#define MAX_SYN_DISTANCE (1 << 24)

struct segment {
	struct segment *previous, *next;
	struct stream_piece piece;
	uint8_t data[];
};

static uint32_t end_of(const struct stream_piece *p)
{
	return p->seq + (uint32_t)p->data.len + p->missing;
}

static void unlink_segment(struct stream *s, struct segment *segment)
{
	if (s->first == segment)
		s->first = segment->next;
	else
		segment->previous->next = segment->next;
	if (s->last == segment)
		s->last = segment->previous;
	else
		segment->next->previous = segment->previous;
	s->held_bytes -= (uint32_t)(sizeof(*segment) + segment->piece.data.len);
	s->held_count--;
}

static void drop(struct stream *s, struct segment *segment)
{
	unlink_segment(s, segment);
	free(segment);
}

/* `later` does not start before `earlier`. */
static void compare(const struct stream_piece *earlier, const struct stream_piece *later,
                    const struct stream_output *out)
{
	struct bytes shared = bytes_after(earlier->data, later->seq - earlier->seq);

	shared = bytes_first(shared, later->data.len);
	if (!bytes_starts(later->data, shared))
		counter_add(&out->counters[FLOW_TCP_CONFLICTS], 1);
}

/* Compares a piece with the held segments from `from` on, and drops those that it covers. */
static void cover(struct stream *s, const struct stream_piece *piece, struct segment *from,
                  const struct stream_output *out)
{
	while (from && seq_minus(from->piece.seq, end_of(piece)) < 0) {
		struct segment *next = from->next;

		compare(piece, &from->piece, out);
		if (seq_minus(end_of(&from->piece), end_of(piece)) > 0)
			break;
		drop(s, from);
		from = next;
	}
}

static void hold(struct stream *s, const struct stream_piece *piece,
                 const struct stream_output *out)
{
	struct segment *before = s->last;

	if (s->first && seq_minus(piece->seq, s->first->piece.seq) < 0)
		before = NULL;
	while (before && seq_minus(before->piece.seq, piece->seq) > 0)
		before = before->previous;
	if (before && seq_minus(end_of(&before->piece), end_of(piece)) >= 0) {
		compare(&before->piece, piece, out);
		return;
	}
	if (before && before->piece.seq == piece->seq)
		before = before->previous;
	if (before)
		compare(&before->piece, piece, out);

	struct segment *segment = malloc(sizeof(*segment) + piece->data.len);
	if (!segment) {
		counter_add(&out->counters[FLOW_NO_MEMORY], 1);
		return;
	}
	*segment = (struct segment){ before, before ? before->next : s->first, *piece };
	if (piece->data.len)
		memcpy(segment->data, piece->data.p, piece->data.len);
	segment->piece.data.p = segment->data;
	*(before ? &before->next : &s->first) = segment;
	*(segment->next ? &segment->next->previous : &s->last) = segment;
	s->held_bytes += (uint32_t)(sizeof(*segment) + piece->data.len);
	s->held_count++;
	cover(s, piece, segment->next, out);
}

/* Hands on what is new in a piece that does not start after `next`. */
static void deliver(struct stream *s, const struct stream_piece *piece,
                    const struct stream_output *out)
{
	int32_t fresh = seq_minus(end_of(piece), s->next);

	if (fresh <= 0)
		return;
	struct bytes data = bytes_after(piece->data, s->next - piece->seq);
	s->next = end_of(piece);
	if (data.len)
		dissect_data(out->conversation, out->end, data, &piece->mark);
	if ((size_t)fresh > data.len)
		dissect_gap(out->conversation, out->end, (size_t)fresh - data.len);
}

static void drain(struct stream *s, const struct stream_output *out)
{
	while (s->first && seq_minus(s->first->piece.seq, s->next) <= 0) {
		struct segment *segment = s->first;

		unlink_segment(s, segment);
		deliver(s, &segment->piece, out);
		free(segment);
	}
}

bool stream_may_start_at(const struct stream *s, uint32_t seq)
{
	if (s->has_syn)
		return s->start == seq;
	return !s->has_data || s->start - seq < MAX_SYN_DISTANCE;
}

void stream_start(struct stream *s, uint32_t seq, const struct stream_output *out)
{
	if (s->has_syn)
		return;
	s->has_syn = true;
	s->start = seq;
	if (s->anchored && s->has_data)
		return;
	s->anchored = true;
	s->next = seq;
	drain(s, out);
}

void stream_push(struct stream *s, const struct stream_piece *piece,
                 const struct stream_output *out)
{
	if (!s->anchored && !s->has_data)
		s->start = s->next = piece->seq;
	int32_t ahead = seq_minus(piece->seq, s->next);
	if (ahead > MAX_WINDOW || ahead < -MAX_WINDOW) {
		counter_add(&out->counters[FLOW_TCP_DROPPED], 1);
		return;
	}
	s->has_data = true;
	if (!s->anchored && seq_minus(piece->seq, s->start) < 0)
		s->start = piece->seq;
	if (!s->anchored || ahead > 0) {
		hold(s, piece, out);
		return;
	}
	cover(s, piece, s->first, out);
	deliver(s, piece, out);
	drain(s, out);
}

void stream_note_fin(struct stream *s, uint32_t seq)
{
	/* One that lies before data already read is stale or forged. */
	if (s->anchored && seq_minus(seq, s->next) < 0)
		return;
	if (!s->anchored && !s->has_data)
		s->start = s->next = seq;
	s->has_fin = true;
	s->fin = seq;
}

void stream_note_ack(struct stream *s, uint32_t ack)
{
	if (!s->has_ack || seq_minus(ack, s->acked) > 0)
		s->acked = ack;
	s->has_ack = true;
}

/* Where the next gap ends; `next` if there is none to skip. */
static uint32_t gap_end(const struct stream *s, enum stream_skip how)
{
	bool waits = stream_waits(s);
	uint32_t end = s->first ? s->first->piece.seq : s->fin;

	if (how == SKIP_ONE || how == SKIP_ALL)
		return waits ? end : s->next;
	if (!stream_overtaken(s) || (!waits && (how == SKIP_ACKED || s->has_fin)))
		return s->next;
	return waits && seq_minus(end, s->acked) < 0 ? end : s->acked;
}

void stream_skip(struct stream *s, enum stream_skip how, const struct stream_output *out)
{
	if (!s->anchored) {
		if (!stream_waits(s))
			return;
		s->anchored = true;
		s->next = s->start;
		dissect_gap(out->conversation, out->end, 0);
		drain(s, out);
		if (how == SKIP_ONE)
			return;
	}
	for (uint32_t end; (end = gap_end(s, how)) != s->next;) {
		counter_add(&out->counters[FLOW_TCP_GAPS], 1);
		dissect_gap(out->conversation, out->end, end - s->next);
		s->next = end;
		drain(s, out);
		if (how == SKIP_ONE)
			return;
	}
}

void stream_drop_last(struct stream *s)
{
	drop(s, s->last);
}

void stream_release(struct stream *s)
{
	while (s->first)
		drop(s, s->first);
}
