/* Cuts one direction of an HTTP/2 connection (RFC 9113) into header blocks and pieces of body. */
#ifndef STRAYFLOW_PROTO_HTTP2_READER_H
#define STRAYFLOW_PROTO_HTTP2_READER_H

#include "proto/http_head.h"

#define HTTP2_FRAME_HEAD 9

/* Start with all zeroes, and set the first two members. */
struct http2_reader {
	struct conversation *conversation; /* its watchers get what is in no block and no body */
	enum side side;
	struct nghttp2_hd_inflater *hpack;
	struct buffer block; /* the headers so far, each "name: value" behind its two lengths */
	size_t header_count;
	/*
	 * Decoded bytes of headers, and of pseudo-headers, beyond what the bytes on the wire allow.
	 */
	size_t excess, pseudo_excess;
	size_t spill_excess; /* the same, of headers that did not fit in the block */
	uint32_t block_stream;
	bool block_ends_stream, block_is_promise, in_block, overlong;

	uint8_t head[HTTP2_FRAME_HEAD];
	uint8_t head_len;
	bool wants_pad_length;
	size_t skip, content, padding; /* what is left of the frame, in this order */
};

/* What one step has found. */
struct http2_step {
	uint32_t stream;
	bool has_block; /* read it with http2_next_header(); it holds until the next step */
	struct bytes body;
	bool ended; /* the stream, in this direction */
	bool reset;
	bool lost; /* nothing more can be read: HPACK's state is gone */
};

/* Takes some of the data, which is not empty. */
struct http2_step http2_reader_step(struct http2_reader *r, struct bytes *data);
/* Takes the next header off `rest`, which starts as the reader's block. */
bool http2_next_header(struct bytes *rest, struct http_header *out);
/* Gives the watchers the headers of the block, when these make no event. */
void http2_reader_pass_block(const struct http2_reader *r);
/* Passes over bytes that were not seen. False unless they were all inside one frame of data. */
bool http2_reader_skip(struct http2_reader *r, size_t length);
size_t http2_reader_held(const struct http2_reader *r);
void http2_reader_free(struct http2_reader *r);

#endif
