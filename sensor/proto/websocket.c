/*
 * Gives the conversation's watchers the payload of every frame, unmasked and inflated (RFC 7692).
 * It makes no events, and holds no message: fragments are handed on as they come.
 */
#include "proto/websocket.h"

#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/cursor.h"
#include "base/oom.h"

/* In a header's first byte. */
#define FINAL 0x80
#define COMPRESSED 0x40
#define RESERVED 0x30
#define OPCODE 0x0f
#define OPCODE_CONTROL 0x08
/* In its second. */
#define MASKED 0x80
#define LENGTH 0x7f
#define LENGTH_16 126
#define LENGTH_64 127

#define MASK_BYTES 4
#define HEADER_MAX (2 + 8 + MASK_BYTES)
#define PIECE_BYTES 4096
/* A side may inflate to this much, and to so many bytes more for each that it sends. */
#define FREE_OUTPUT ((uint64_t)4 << 20)
#define MAX_EXPANSION 128
#define INFLATER_BYTES ((size_t)40 << 10) /* zlib's window and state */

/* One side's. */
struct frames {
	uint8_t header[HEADER_MAX];
	size_t header_len; /* 0 once the header is whole */
	uint8_t mask[MASK_BYTES];
	uint64_t offset, left; /* in the frame's payload */
	z_stream *inflater;    /* made for the first compressed message */
	uint64_t compressed, inflated;
	bool in_compressed; /* the message under way is compressed */
	bool lost_window;   /* compressed messages refer to text that is not known */
	bool lost;          /* it is not known where a frame starts */
};

struct websocket {
	struct frames sides[2];
};

static void close_inflater(struct frames *f)
{
	if (f->inflater)
		inflateEnd(f->inflater);
	free(f->inflater);
	f->inflater = NULL;
}

/* The largest window, kept between messages, reads whatever the two ends have agreed on. */
static bool open_inflater(struct frames *f)
{
	if (f->inflater)
		return true;
	f->inflater = oom_check(calloc(1, sizeof(*f->inflater)));
	return f->inflater && inflateInit2(f->inflater, -MAX_WBITS) == Z_OK;
}

/* False if the data is corrupt, or exceeds the allowance. */
static bool inflate_piece(struct conversation *c, enum side side, struct frames *f,
                          struct bytes piece)
{
	z_stream *z = f->inflater;
	uint8_t text[PIECE_BYTES];

	f->compressed += piece.len;
	z->next_in = piece.p;
	z->avail_in = (uInt)piece.len;
	do {
		z->next_out = text;
		z->avail_out = sizeof(text);
		int result = inflate(z, Z_SYNC_FLUSH);
		size_t length = sizeof(text) - z->avail_out;

		conversation_pass(c, side, bytes_make(text, length));
		f->inflated += length;
		/* More blocks may follow a final one, and refer to its text (RFC 7692, 7.2.3.4). */
		if (result == Z_STREAM_END)
			result = inflateResetKeep(z);
		if ((result != Z_OK && result != Z_BUF_ERROR) ||
		    f->inflated > FREE_OUTPUT + f->compressed * MAX_EXPANSION)
			return false;
	} while (z->avail_in || !z->avail_out);
	return true;
}

static void take_compressed(struct conversation *c, enum side side, struct frames *f,
                            struct bytes piece)
{
	if (!f->lost_window && open_inflater(f) && inflate_piece(c, side, f, piece))
		return;
	f->lost_window = true;
	close_inflater(f);
	conversation_pass(c, side, piece);
	conversation_gap(c, side, GAP_WEBSOCKET);
}

/* A control frame may stand between the fragments of a message, and is never compressed. */
static bool is_compressed(const struct frames *f)
{
	return f->in_compressed && !(f->header[0] & OPCODE_CONTROL);
}

/* The sender has left out the last four bytes of each compressed message (RFC 7692, 7.2.1). */
static void end_frame(struct conversation *c, enum side side, struct frames *f)
{
	if (!is_compressed(f) || !(f->header[0] & FINAL))
		return;
	if (f->inflater)
		take_compressed(c, side, f, BYTES("\x00\x00\xff\xff"));
	f->in_compressed = false;
}

/* Returns how much of the data it took. */
static size_t read_payload(struct conversation *c, enum side side, struct frames *f,
                           struct bytes data)
{
	struct bytes piece =
		bytes_first(data, f->left < PIECE_BYTES ? (size_t)f->left : PIECE_BYTES);
	uint8_t unmasked[PIECE_BYTES];

	if (f->header[1] & MASKED) {
		for (size_t i = 0; i < piece.len; i++)
			unmasked[i] = piece.p[i] ^ f->mask[(f->offset + i) % MASK_BYTES];
		piece.p = unmasked;
	}
	if (is_compressed(f))
		take_compressed(c, side, f, piece);
	else
		conversation_pass(c, side, piece);
	f->offset += piece.len;
	f->left -= piece.len;
	if (!f->left)
		end_frame(c, side, f);
	return piece.len;
}

static size_t header_length(const struct frames *f)
{
	unsigned length = f->header[1] & LENGTH;

	if (f->header_len < 2)
		return 2;
	return 2 + (length == LENGTH_16 ? 2 : 0) + (length == LENGTH_64 ? 8 : 0) +
	       (f->header[1] & MASKED ? MASK_BYTES : 0);
}

static void start_frame(struct conversation *c, enum side side, struct frames *f)
{
	struct cursor header = cursor_over(bytes_make(f->header + 2, f->header_len - 2));
	unsigned opcode = f->header[0] & OPCODE;

	f->header_len = 0;
	f->offset = 0;
	f->left = f->header[1] & LENGTH;
	if (f->left >= LENGTH_16)
		f->left = f->left == LENGTH_16 ? cursor_be16(&header) : cursor_be64(&header);
	cursor_copy(&header, f->mask, MASK_BYTES);
	if (opcode && !(opcode & OPCODE_CONTROL))
		f->in_compressed = f->header[0] & COMPRESSED;
	if (!f->left)
		end_frame(c, side, f);
}

/*
 * Whether a header's first two bytes can be a frame's. Text can pass for an unmasked frame with
 * unusual bits, so only a masked frame may have those.
 */
static bool is_frame(const struct frames *f, enum side side)
{
	unsigned first = f->header[0];

	if (f->header[1] & MASKED)
		return true;
	if (first & RESERVED || (first & OPCODE & ~OPCODE_CONTROL) > 2)
		return false;
	return side == SIDE_SERVER || first & FINAL || first <= 2;
}

static struct bytes websocket_data(struct conversation *c, enum side side, struct bytes data)
{
	struct frames *f = &((struct websocket *)c->state)->sides[side];

	/* A server's frames are text in the clear, unless they are compressed. */
	if (f->lost) {
		conversation_pass(c, side, data);
		if (side == SIDE_CLIENT || f->compressed)
			conversation_gap(c, side, GAP_WEBSOCKET);
		return bytes_make(NULL, 0);
	}
	for (struct bytes frame = { NULL, 0 }; data.len;) {
		if (f->left) {
			data = bytes_after(data, read_payload(c, side, f, data));
			continue;
		}
		if (!f->header_len)
			frame = data;
		f->header[f->header_len++] = data.p[0];
		if (f->header_len == 2 && !is_frame(f, side)) {
			/* The upgrade was for show. A client may go on in any protocol. */
			conversation_pass(c, side, bytes_make(f->header, !frame.len));
			f->lost = true;
			if (side == SIDE_CLIENT)
				protocol_leave(c, false);
			else
				conversation_pass(c, side, frame.len ? frame : data);
			return frame.len ? frame : data;
		}
		data = bytes_after(data, 1);
		if (f->header_len == header_length(f))
			start_frame(c, side, f);
	}
	return data;
}

static bool websocket_gap(struct conversation *c, enum side side, size_t length)
{
	struct frames *f = &((struct websocket *)c->state)->sides[side];

	if (length > f->left) {
		f->lost = true;
		return false;
	}
	f->lost_window |= is_compressed(f);
	f->offset += length;
	f->left -= length;
	return false;
}

static size_t websocket_held(const void *state)
{
	const struct websocket *w = state;

	return (w->sides[0].inflater ? INFLATER_BYTES : 0) +
	       (w->sides[1].inflater ? INFLATER_BYTES : 0);
}

static void websocket_release(void *state)
{
	struct websocket *w = state;

	close_inflater(&w->sides[SIDE_CLIENT]);
	close_inflater(&w->sides[SIDE_SERVER]);
}

const struct protocol websocket_protocol = {
	.transport = TRANSPORT_TCP,
	.state_size = sizeof(struct websocket),
	.data = websocket_data,
	.gap = websocket_gap,
	.held = websocket_held,
	.release = websocket_release,
};
