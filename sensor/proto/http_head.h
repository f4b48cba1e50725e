/*
 * The syntax of an HTTP/1 head (RFC 9112), read as the most lenient server would: a request that
 * some server answers must be reported.
 */
#ifndef STRAYFLOW_PROTO_HTTP_HEAD_H
#define STRAYFLOW_PROTO_HTTP_HEAD_H

#include "proto/protocol.h"

struct http_request_line {
	struct bytes method, target;
	struct bytes version; /* such as 1.1; its `p` is NULL if the line has none */
};

struct http_header {
	struct bytes line, name, value;
};

/* What the headers say of the body (RFC 9112, 6.3). */
struct http_framing {
	uint64_t length;
	bool has_length;
	bool chunked;
	bool expects_continue;
	bool contradictory;
};

/* Whether a client's data starts with a request, or, after a gap, has one in it. */
enum verdict http_probe_request(struct bytes data, enum position at);

bool http_method_is_usual(struct bytes method);
/* `cut` says that the line's end was not seen. False if it is no request line. */
bool http_read_request_line(struct bytes line, bool cut, struct http_request_line *out);
/* The status, or 0 if it is no status line. */
unsigned http_read_status_line(struct bytes line);
/* Where a message seems to start in a line whose own start means nothing; else line.len. */
size_t http_find_start(struct bytes line, enum side side);

/* Takes the next header, with its continuation lines, off `rest`. False after the last. */
bool http_next_header(struct bytes *rest, struct http_header *out);
void http_note_framing(struct http_framing *framing, const struct http_header *header);
/* Whether a header line is needed to tell where a request goes, or where it ends. */
bool http_header_is_essential(struct bytes line);

#endif
