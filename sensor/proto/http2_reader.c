#include "proto/http2_reader.h"

#include <nghttp2/nghttp2.h>

#include "base/cursor.h"
#include "proto/http_reader.h"

/* The peer's settings may not have been seen, so any table up to this size is allowed. */
#define MAX_HPACK_TABLE ((size_t)1 << 20)
#define HPACK_OVERHEAD 2048
/*
 * With HPACK one byte can repeat a header of 64 KiB, which every rule must read again. So each byte
 * on the wire allows only this many bytes of headers, enough for a small gRPC call to repeat a
 * whole table of the default size. Pseudo-headers make the URL, which is read in several fields.
 * They get a smaller allowance of their own, which other headers cannot use up.
 */
#define MAX_EXPANSION 128
#define MAX_PSEUDO_EXPANSION 16
#define MAX_EXCESS ((size_t)2 * HTTP_HEAD_MAX)
#define PRIORITY_BYTES 5
#define PROMISED_ID_BYTES 4

static uint8_t type_of(const struct http2_reader *r)
{
	return r->head[3];
}

static bool has_flag(const struct http2_reader *r, uint8_t flag)
{
	return r->head[4] & flag;
}

static uint32_t stream_of(const struct http2_reader *r)
{
	struct cursor c = cursor_over(bytes_make(r->head + 5, 4));

	return cursor_be32(&c) & INT32_MAX;
}

static bool carries_headers(const struct http2_reader *r)
{
	return type_of(r) == NGHTTP2_HEADERS || type_of(r) == NGHTTP2_PUSH_PROMISE ||
	       type_of(r) == NGHTTP2_CONTINUATION;
}

static size_t reduced(size_t excess, size_t worth)
{
	return worth < excess ? excess - worth : 0;
}

static void pay(struct http2_reader *r, size_t wire_bytes)
{
	r->excess = reduced(r->excess, wire_bytes * MAX_EXPANSION);
	r->spill_excess = reduced(r->spill_excess, wire_bytes * MAX_PSEUDO_EXPANSION);
	r->pseudo_excess = reduced(r->pseudo_excess, wire_bytes * MAX_PSEUDO_EXPANSION);
}

static bool start_block(struct http2_reader *r)
{
	buffer_clear(&r->block);
	r->header_count = 0;
	r->overlong = false;
	r->in_block = true;
	r->block_stream = stream_of(r);
	r->block_is_promise = type_of(r) == NGHTTP2_PUSH_PROMISE;
	r->block_ends_stream = !r->block_is_promise && has_flag(r, NGHTTP2_FLAG_END_STREAM);
	return r->hpack || (nghttp2_hd_inflate_new(&r->hpack) == 0 &&
	                    nghttp2_hd_inflate_change_table_size(r->hpack, MAX_HPACK_TABLE) == 0);
}

/* False if the frame is one that its receiver must close the connection for. */
static bool start_frame(struct http2_reader *r)
{
	struct cursor c = cursor_over(bytes_make(r->head, sizeof(r->head)));
	size_t length = cursor_be24(&c);
	uint8_t type = type_of(r);
	bool opens = type == NGHTTP2_HEADERS || type == NGHTTP2_PUSH_PROMISE;

	pay(r, HTTP2_FRAME_HEAD);
	r->wants_pad_length = (opens || type == NGHTTP2_DATA) && has_flag(r, NGHTTP2_FLAG_PADDED);
	r->skip = type == NGHTTP2_PUSH_PROMISE ? PROMISED_ID_BYTES : 0;
	if (type == NGHTTP2_HEADERS && has_flag(r, NGHTTP2_FLAG_PRIORITY))
		r->skip = PRIORITY_BYTES;
	if (r->in_block != (type == NGHTTP2_CONTINUATION) || length < r->skip + r->wants_pad_length)
		return false;
	r->content = length - r->skip - r->wants_pad_length;
	return !opens || start_block(r);
}

static void pass(const struct http2_reader *r, struct bytes data)
{
	conversation_pass(r->conversation, r->side, data);
}

/* What exceeds the allowance repeats a header of HPACK's table, which was seen when it came. */
static void spill(struct http2_reader *r, struct bytes text)
{
	text = bytes_first(text, MAX_EXCESS - r->spill_excess);
	r->spill_excess += text.len;
	pass(r, text);
}

/* Pseudo-headers come first, so a flood of others cannot crowd them out. */
static void add_header(struct http2_reader *r, const nghttp2_nv *nv)
{
	bool pseudo = nv->namelen && nv->name[0] == ':';
	size_t *excess = pseudo ? &r->pseudo_excess : &r->excess;
	/* Only a header from HPACK's table is ever cut: a literal one is within its allowance. */
	struct bytes name = bytes_first(bytes_make(nv->name, nv->namelen), MAX_EXCESS - *excess);
	struct bytes value =
		bytes_first(bytes_make(nv->value, nv->valuelen), MAX_EXCESS - *excess - name.len);
	const uint32_t lengths[] = { (uint32_t)name.len, (uint32_t)value.len };
	size_t size = sizeof(lengths) + name.len + 2 + value.len;
	size_t cap = pseudo ? 2 * HTTP_HEAD_MAX : HTTP_HEAD_MAX;

	if (r->block.len + size > cap || !buffer_reserve(&r->block, size)) {
		r->overlong = true;
		spill(r, bytes_make(nv->name, nv->namelen));
		spill(r, bytes_make(nv->value, nv->valuelen));
		return;
	}
	buffer_add(&r->block, bytes_make(lengths, sizeof(lengths)));
	buffer_add(&r->block, name);
	buffer_add(&r->block, BYTES(": "));
	buffer_add(&r->block, value);
	*excess += name.len + value.len;
	r->overlong |= name.len < nv->namelen || value.len < nv->valuelen;
	r->header_count++;
}

static bool inflate(struct http2_reader *r, struct bytes data, bool last)
{
	for (;;) {
		nghttp2_nv nv;
		int flags = 0;
		ssize_t used =
			nghttp2_hd_inflate_hd2(r->hpack, &nv, &flags, data.p, data.len, last);

		if (used < 0)
			return false;
		data = bytes_after(data, (size_t)used);
		pay(r, (size_t)used);
		if (flags & NGHTTP2_HD_INFLATE_EMIT)
			add_header(r, &nv);
		if (flags & NGHTTP2_HD_INFLATE_FINAL)
			return nghttp2_hd_inflate_end_headers(r->hpack) == 0;
		if (!(flags & NGHTTP2_HD_INFLATE_EMIT) && !data.len)
			return true;
	}
}

static void end_frame(struct http2_reader *r, struct http2_step *step)
{
	r->head_len = 0;
	step->reset = type_of(r) == NGHTTP2_RST_STREAM;
	step->ended = type_of(r) == NGHTTP2_DATA && has_flag(r, NGHTTP2_FLAG_END_STREAM);
	if (!carries_headers(r) || !has_flag(r, NGHTTP2_FLAG_END_HEADERS))
		return;
	r->in_block = false;
	step->lost = !inflate(r, BYTES(""), true);
	step->has_block = !r->block_is_promise;
	if (r->block_is_promise)
		http2_reader_pass_block(r);
	step->ended = r->block_ends_stream;
}

static struct bytes take(struct bytes *data, size_t *left)
{
	struct bytes piece = bytes_first(*data, *left);

	*data = bytes_after(*data, piece.len);
	*left -= piece.len;
	return piece;
}

struct http2_step http2_reader_step(struct http2_reader *r, struct bytes *data)
{
	struct http2_step step = { 0 };

	if (r->head_len < HTTP2_FRAME_HEAD) {
		struct bytes piece = take(data, &(size_t){ HTTP2_FRAME_HEAD - r->head_len });

		memcpy(r->head + r->head_len, piece.p, piece.len);
		r->head_len += (uint8_t)piece.len;
		if (r->head_len < HTTP2_FRAME_HEAD)
			return step;
		step.lost = !start_frame(r);
	} else if (r->wants_pad_length) {
		r->wants_pad_length = false;
		r->padding = take(data, &(size_t){ 1 }).p[0];
		step.lost = r->padding > r->content;
		r->content -= step.lost ? 0 : r->padding;
	} else if (r->skip) {
		take(data, &r->skip);
	} else if (!r->content) {
		pass(r, take(data, &r->padding));
	} else if (carries_headers(r)) {
		step.lost = !inflate(r, take(data, &r->content), false);
	} else {
		struct bytes piece = take(data, &r->content);

		pay(r, piece.len);
		if (type_of(r) == NGHTTP2_DATA)
			step.body = piece;
		else
			pass(r, piece);
	}
	step.stream = r->in_block ? r->block_stream : stream_of(r);
	if (!step.lost && !r->wants_pad_length && !r->skip && !r->content && !r->padding)
		end_frame(r, &step);
	return step;
}

bool http2_next_header(struct bytes *rest, struct http_header *out)
{
	struct cursor c = cursor_over(*rest);
	uint32_t lengths[2];

	cursor_copy(&c, lengths, sizeof(lengths));
	out->line = cursor_take(&c, (size_t)lengths[0] + 2 + lengths[1]);
	out->name = bytes_first(out->line, lengths[0]);
	out->value = bytes_after(out->line, (size_t)lengths[0] + 2);
	*rest = cursor_rest(&c);
	return !c.bad;
}

void http2_reader_pass_block(const struct http2_reader *r)
{
	struct http_header header;

	for (struct bytes rest = buffer_bytes(&r->block); http2_next_header(&rest, &header);)
		pass(r, header.line);
}

bool http2_reader_skip(struct http2_reader *r, size_t length)
{
	if (r->head_len < HTTP2_FRAME_HEAD || type_of(r) != NGHTTP2_DATA || r->wants_pad_length ||
	    length > r->content)
		return false;
	r->content -= length;
	if (!r->content && !r->padding)
		r->head_len = 0;
	return true;
}

size_t http2_reader_held(const struct http2_reader *r)
{
	return r->block.capacity +
	       (r->hpack ? HPACK_OVERHEAD + nghttp2_hd_inflate_get_dynamic_table_size(r->hpack)
	                 : 0);
}

void http2_reader_free(struct http2_reader *r)
{
	if (r->hpack)
		nghttp2_hd_inflate_del(r->hpack);
	buffer_free(&r->block);
	*r = (struct http2_reader){ 0 };
}
