/*
 * Puts one direction of a TCP flow in order. Data that is in order is handed on where it lies;
 * only what must wait is copied. All zeroes is a stream whose start is not known yet: it holds
 * all data until stream_start() or stream_skip().
 */
#ifndef STRAYFLOW_FLOW_STREAM_H
#define STRAYFLOW_FLOW_STREAM_H

#include "proto/dissect.h"

#define STREAM_MAX_SEGMENTS 4096

struct stream {
	struct segment *first, *last; /* held, by their first sequence number; they may overlap */
	uint32_t held_bytes, held_count;
	uint32_t start; /* the first sequence number, or the lowest seen so far */
	uint32_t next;  /* the first that was not handed on */
	uint32_t acked; /* the peer has all before this */
	uint32_t fin;   /* where the stream ends */
	bool anchored;  /* `next` is known */
	bool has_syn;   /* `start` is the true start */
	bool has_data, has_ack, has_fin;
};

/* Where a stream's data goes. */
struct stream_output {
	struct conversation *conversation;
	unsigned end;
	struct counter *counters; /* by enum flow_counter */
};

struct stream_piece {
	uint32_t seq;
	struct bytes data;
	uint32_t missing; /* bytes after the data that the capture did not keep */
	struct mark mark;
};

/* Sequence numbers wrap (RFC 9293, 3.4). */
static inline int32_t seq_minus(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b);
}

/* Whether the stream can be the one whose first byte is `seq`. */
bool stream_may_start_at(const struct stream *s, uint32_t seq);
void stream_start(struct stream *s, uint32_t seq, const struct stream_output *out);
void stream_push(struct stream *s, const struct stream_piece *piece,
                 const struct stream_output *out);
void stream_note_fin(struct stream *s, uint32_t seq);
void stream_note_ack(struct stream *s, uint32_t ack);

/* Whether data, or the stream's end, waits for earlier bytes. */
static inline bool stream_waits(const struct stream *s)
{
	return s->first || (s->has_fin && (!s->anchored || seq_minus(s->fin, s->next) > 0));
}

static inline bool stream_ended(const struct stream *s)
{
	return s->has_fin && s->anchored && seq_minus(s->fin, s->next) <= 0;
}

/* Whether the peer has bytes that were not handed on. They will not be sent again. */
static inline bool stream_overtaken(const struct stream *s)
{
	return s->has_ack && seq_minus(s->acked, s->anchored ? s->next : s->start) > 0;
}

enum stream_skip {
	SKIP_ONE,      /* the first bytes that something waits for, or the unknown start */
	SKIP_ACKED,    /* those that something waits for, and that the peer has */
	SKIP_TO_ACKED, /* all that the peer has */
	SKIP_ALL,      /* all that something waits for */
};

/* Gives up on missing bytes, and hands on what waited behind them. */
void stream_skip(struct stream *s, enum stream_skip how, const struct stream_output *out);
/* Drops the held segment that is furthest ahead. */
void stream_drop_last(struct stream *s);
/* Drops all that is held. */
void stream_release(struct stream *s);

#endif
