#include "proto/http_reader.h"

#include <inttypes.h>
#include <stdio.h>

/*
 * Past HTTP_HEAD_MAX, only the headers that give a request's host or length are kept: this much of
 * each, and this much in all.
 */
#define ESSENTIAL_LINE_MAX 512
#define ESSENTIAL_MAX 4096
/* Enough to hold a method and the start of its target, or of a status line. */
#define START_TAIL 32
/* The watchers get this much from before the cap too, so that the cap cuts no secret in two. */
#define SPILL_OVERLAP 1024

static void pass(const struct http_reader *r, struct bytes data)
{
	conversation_pass(r->conversation, r->side, data);
}

void http_reader_pass_held(struct http_reader *r, size_t except)
{
	size_t end = r->head.len - except;

	if (end <= r->passed)
		return;
	pass(r, bytes_after(bytes_first(buffer_bytes(&r->head), end), r->passed));
	r->passed = end;
}

/* Drops the start of the line being read, which belongs to no message. */
static void drop_start(struct http_reader *r, size_t length)
{
	http_reader_pass_held(r, r->head.len - length);
	buffer_consume(&r->head, length);
	r->passed -= length;
}

static void spill(struct http_reader *r, struct bytes piece)
{
	if (!r->spilling && r->head.len > SPILL_OVERLAP)
		pass(r, bytes_after(buffer_bytes(&r->head), r->head.len - SPILL_OVERLAP));
	else if (!r->spilling)
		pass(r, buffer_bytes(&r->head));
	r->spilling = true;
	pass(r, piece);
}

static void next_message(struct http_reader *r)
{
	buffer_free(&r->head);
	r->phase = HTTP_FIRST_LINE;
	r->line_start = r->passed = 0;
	r->left = 0;
	r->line_cut = r->overlong = r->spilling = false;
}

void http_reader_resync(struct http_reader *r)
{
	next_message(r);
	r->resync = true;
}

void http_reader_expect(struct http_reader *r, const struct http_framing *framing, bool to_close)
{
	next_message(r);
	r->body_bytes = 0;
	if (framing->chunked) {
		r->phase = HTTP_CHUNK_START;
	} else if (framing->has_length) {
		r->left = framing->length;
		r->phase = r->left ? HTTP_BODY : HTTP_FIRST_LINE;
	} else if (to_close) {
		r->phase = HTTP_BODY_TO_CLOSE;
	}
}

static bool is_empty_line(struct bytes line)
{
	return line.len == 1 || (line.len == 2 && line.p[0] == '\r');
}

enum first_line {
	LINE_JUNK,
	LINE_OPENS_HEAD,
	LINE_IS_HEAD, /* HTTP/0.9 has no headers */
};

static enum first_line judge(struct bytes line, enum side side, bool cut)
{
	struct http_request_line request;

	if (side == SIDE_SERVER)
		return http_read_status_line(line) ? LINE_OPENS_HEAD : LINE_JUNK;
	if (!http_read_request_line(line, cut, &request))
		return LINE_JUNK;
	return request.version.p || cut ? LINE_OPENS_HEAD : LINE_IS_HEAD;
}

/* Finds a message's first line, at *start in the line. A body may run into it with no break. */
static enum first_line find_first_line(const struct http_reader *r, struct bytes line,
                                       enum side side, bool cut, size_t *start)
{
	enum first_line kind = r->resync ? LINE_JUNK : judge(line, side, cut);

	*start = 0;
	if (kind != LINE_JUNK)
		return kind;
	size_t found = http_find_start(line, side);
	if (found < line.len)
		*start = found;
	else if (cut)
		return LINE_JUNK;
	kind = judge(bytes_after(line, *start), side, cut);
	return kind == LINE_OPENS_HEAD ? kind : LINE_JUNK;
}

struct bytes http_reader_partial(const struct http_reader *r, enum side side)
{
	struct bytes head = buffer_bytes(&r->head);
	size_t start = 0;

	if (r->phase == HTTP_FIRST_LINE &&
	    (!head.len || find_first_line(r, head, side, true, &start) == LINE_JUNK))
		return bytes_make(NULL, 0);
	return bytes_after(head, start);
}

/* The length of the head whose headers start at `from`, or 0 if it is not all there. */
static size_t whole_head(struct bytes data, size_t from)
{
	data = bytes_first(data, HTTP_HEAD_MAX);
	while (from < data.len) {
		struct bytes rest = bytes_after(data, from);
		size_t end = bytes_find(rest, '\n');

		if (end == rest.len)
			break;
		from += end + 1;
		if (is_empty_line(bytes_first(rest, end + 1)))
			return from;
	}
	return 0;
}

/* Adds to the line being read what fits of a piece that has no line break before its end. */
static void keep(struct http_reader *r, struct bytes piece)
{
	size_t limit = r->line_start + ESSENTIAL_LINE_MAX;
	bool ends = piece.len && piece.p[piece.len - 1] == '\n';

	if (r->spilling || r->head.len + piece.len > HTTP_HEAD_MAX)
		spill(r, piece);
	if (limit < HTTP_HEAD_MAX)
		limit = HTTP_HEAD_MAX;
	piece.len -= ends;
	if (piece.len > limit - r->head.len)
		r->line_cut = r->overlong = true;
	buffer_add(&r->head, bytes_first(piece, limit - r->head.len));
	if (ends)
		buffer_add_byte(&r->head, '\n');
}

/* Makes room in a line that may be junk by dropping what stands before any message. */
static void drop_junk(struct http_reader *r, enum side side)
{
	struct bytes partial = http_reader_partial(r, side);

	if (partial.len == r->head.len) {
		r->line_cut = r->overlong = true;
		return;
	}
	drop_start(r, r->head.len - (partial.len ? partial.len : START_TAIL));
	r->resync = true;
}

static struct bytes next_piece(struct bytes data)
{
	return bytes_first(data, bytes_find(data, '\n') + 1);
}

static void reject_line(struct http_reader *r, struct bytes line, struct http_step *step)
{
	if (bytes_trim(line).len) {
		step->malformed = !r->resync;
		r->resync = true;
	}
	next_message(r);
}

/* The usual case: the first line, and mostly the whole head, lie in the data. */
static void first_line_in_place(struct http_reader *r, enum side side, struct bytes line,
                                struct bytes *data, struct http_step *step)
{
	size_t start, end = line.len;
	enum first_line kind = find_first_line(r, line, side, false, &start);

	if (kind == LINE_JUNK) {
		pass(r, line);
		reject_line(r, line, step);
		*data = bytes_after(*data, end);
		return;
	}
	pass(r, bytes_first(line, start));
	r->resync = false;
	size_t head = kind == LINE_IS_HEAD ? end : whole_head(*data, end);
	if (head) {
		step->head = bytes_after(bytes_first(*data, head), start);
		end = head;
	} else {
		keep(r, bytes_after(line, start));
		r->line_start = r->head.len;
		r->phase = HTTP_HEADERS;
	}
	*data = bytes_after(*data, end);
}

static void first_line_kept(struct http_reader *r, enum side side, struct http_step *step)
{
	struct bytes line = buffer_bytes(&r->head);
	size_t start;
	enum first_line kind = find_first_line(r, line, side, r->line_cut, &start);

	if (kind == LINE_JUNK) {
		http_reader_pass_held(r, 0);
		reject_line(r, line, step);
		return;
	}
	drop_start(r, start);
	r->resync = r->line_cut = false;
	r->line_start = r->head.len;
	r->phase = HTTP_HEADERS;
	if (kind == LINE_IS_HEAD)
		step->head = buffer_bytes(&r->head);
}

static void read_first_line(struct http_reader *r, enum side side, struct bytes *data,
                            struct http_step *step)
{
	if (r->head.len == HTTP_HEAD_MAX && !r->line_cut && data->p[0] != '\n')
		drop_junk(r, side);
	size_t room = HTTP_HEAD_MAX - r->head.len;
	struct bytes piece = next_piece(bytes_first(*data, room ? room : SIZE_MAX));
	bool ends = bytes_ends(piece, BYTES("\n"));

	if (ends && !r->head.len) {
		first_line_in_place(r, side, piece, data, step);
		return;
	}
	*data = bytes_after(*data, piece.len);
	keep(r, piece);
	if (ends && !r->head.failed)
		first_line_kept(r, side, step);
}

static void read_header(struct http_reader *r, struct bytes *data, struct http_step *step)
{
	struct bytes piece = next_piece(*data);

	*data = bytes_after(*data, piece.len);
	keep(r, piece);
	if (!bytes_ends(piece, BYTES("\n")) || r->head.failed)
		return;
	struct bytes line = bytes_after(buffer_bytes(&r->head), r->line_start);
	if (is_empty_line(line)) {
		step->head = buffer_bytes(&r->head);
		step->overlong = r->overlong;
	} else if (r->line_start >= HTTP_HEAD_MAX && (r->head.len > HTTP_HEAD_MAX + ESSENTIAL_MAX ||
	                                              !http_header_is_essential(line))) {
		r->head.len = r->line_start;
		r->overlong = true;
	}
	r->line_start = r->head.len;
	r->line_cut = false;
}

bool http_reader_skip(struct http_reader *r, size_t length)
{
	if (r->phase == HTTP_BODY_TO_CLOSE) {
		r->body_bytes += length == SIZE_MAX ? 0 : length;
		return true;
	}
	if ((r->phase != HTTP_BODY && r->phase != HTTP_CHUNK_DATA) || length > r->left)
		return false;
	r->body_bytes += length;
	r->left -= length;
	if (!r->left)
		r->phase = r->phase == HTTP_BODY ? HTTP_FIRST_LINE : HTTP_CHUNK_START;
	return true;
}

static void read_body(struct http_reader *r, struct bytes *data, struct http_step *step)
{
	step->body = *data;
	if (r->phase != HTTP_BODY_TO_CLOSE && r->left < data->len)
		step->body.len = (size_t)r->left;
	*data = bytes_after(*data, step->body.len);
	http_reader_skip(r, step->body.len);
	step->ended = !http_reader_in_body(r);
}

/* One byte of what stands between the data of two chunks (RFC 9112, 7.1). False if it cannot. */
static bool frame_chunk(struct http_reader *r, uint8_t c)
{
	int digit = ascii_hex_value(c);

	if (r->phase == HTTP_TRAILER_START) {
		if (c != '\r')
			r->phase = c == '\n' ? HTTP_FIRST_LINE : HTTP_TRAILER;
	} else if (r->phase == HTTP_TRAILER) {
		if (c == '\n')
			r->phase = HTTP_TRAILER_START;
	} else if (r->phase != HTTP_CHUNK_EXTENSION && digit >= 0) {
		if (r->left >> 58)
			return false;
		r->left = r->left << 4 | (uint64_t)digit;
		r->phase = HTTP_CHUNK_SIZE;
	} else if (r->phase == HTTP_CHUNK_START) {
		return c == '\r' || c == '\n' || c == ' ';
	} else if (c == '\n') {
		r->phase = r->left ? HTTP_CHUNK_DATA : HTTP_TRAILER_START;
	} else if (r->phase == HTTP_CHUNK_SIZE) {
		r->phase = HTTP_CHUNK_EXTENSION;
		return c == ';' || c == '\r' || c == ' ' || c == '\t';
	}
	return true;
}

/* What was taken for a chunk's size was the start of something else. */
static void reject_chunk(struct http_reader *r, struct http_step *step)
{
	char digits[sizeof("ffffffffffffffff")];

	snprintf(digits, sizeof(digits), "%.0" PRIx64, r->left);
	pass(r, bytes_of(digits));
	step->malformed = true;
	http_reader_resync(r);
}

static void read_chunk_framing(struct http_reader *r, struct bytes *data, struct http_step *step)
{
	while (data->len && http_reader_in_body(r) && r->phase != HTTP_CHUNK_DATA) {
		bool in_text = r->phase == HTTP_CHUNK_EXTENSION || r->phase == HTTP_TRAILER ||
		               (r->phase == HTTP_TRAILER_START && data->p[0] != '\r');
		size_t text = in_text ? bytes_find(*data, '\n') : 0;

		/* No byte of an extension or a trailer matters to the framing but its first. */
		if (frame_chunk(r, data->p[0])) {
			pass(r, bytes_first(*data, text));
			*data = bytes_after(*data, text ? text : 1);
		} else {
			reject_chunk(r, step);
		}
	}
	step->ended = !http_reader_in_body(r);
}

struct http_step http_reader_step(struct http_reader *r, enum side side, struct bytes *data)
{
	struct http_step step = { 0 };

	switch (r->phase) {
	case HTTP_FIRST_LINE:
		read_first_line(r, side, data, &step);
		break;
	case HTTP_HEADERS:
		read_header(r, data, &step);
		break;
	case HTTP_BODY:
	case HTTP_BODY_TO_CLOSE:
	case HTTP_CHUNK_DATA:
		read_body(r, data, &step);
		break;
	default:
		read_chunk_framing(r, data, &step);
	}
	if (r->head.failed) {
		conversation_gap(r->conversation, side, GAP_MEMORY);
		http_reader_resync(r);
		step = (struct http_step){ .no_memory = true };
	}
	return step;
}
