/*
 * Cuts one direction of an HTTP/1 stream into heads and pieces of body. It copies only a head
 * that comes in pieces. What is neither, or does not fit, goes to the conversation's watchers.
 * Start with all zeroes, and set the first two members.
 */
#ifndef STRAYFLOW_PROTO_HTTP_READER_H
#define STRAYFLOW_PROTO_HTTP_READER_H

#include "proto/http_head.h"

#define HTTP_HEAD_MAX 65536

enum http_phase {
	HTTP_FIRST_LINE,
	HTTP_HEADERS,
	HTTP_BODY,
	HTTP_BODY_TO_CLOSE,
	HTTP_CHUNK_START,
	HTTP_CHUNK_SIZE,
	HTTP_CHUNK_EXTENSION,
	HTTP_CHUNK_DATA,
	HTTP_TRAILER_START,
	HTTP_TRAILER,
};

struct http_reader {
	struct conversation *conversation;
	enum side side;
	struct buffer head;
	size_t passed;       /* of `head`, what the watchers have had */
	size_t line_start;   /* in `head`, of the line being read */
	uint64_t left;       /* of the body or chunk */
	uint64_t body_bytes; /* so far, seen or not */
	enum http_phase phase;
	bool resync;   /* it is not known where a message starts */
	bool line_cut; /* the line being read did not fit */
	bool overlong; /* the head did not */
	bool spilling; /* the head has reached its cap, so the watchers get the rest as it comes */
};

/* What one step has found. Any number of them may be set. */
struct http_step {
	struct bytes head; /* holds until http_reader_expect() */
	struct bytes body;
	bool overlong;  /* the head lacks what did not fit */
	bool ended;     /* the body has ended */
	bool malformed; /* the reader now searches for the next message */
	bool no_memory;
};

/* Takes some of the data, which is not empty. After a head, call http_reader_expect(). */
struct http_step http_reader_step(struct http_reader *r, enum side side, struct bytes *data);
/* Says what follows the head. With neither a length nor chunks, a body may run `to_close`. */
void http_reader_expect(struct http_reader *r, const struct http_framing *framing, bool to_close);
/* The head that has begun, if any. */
struct bytes http_reader_partial(const struct http_reader *r, enum side side);
/* Gives the watchers what is held, but for the last `except` bytes. Nothing is given twice. */
void http_reader_pass_held(struct http_reader *r, size_t except);
/* Passes over bytes that were not seen. False if they were not all of one body or chunk. */
bool http_reader_skip(struct http_reader *r, size_t length);
/* Drops the message being read, and looks for the next. Also releases the reader's memory. */
void http_reader_resync(struct http_reader *r);

static inline bool http_reader_in_body(const struct http_reader *r)
{
	return r->phase >= HTTP_BODY;
}

#endif
