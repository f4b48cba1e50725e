/* URLs (RFC 3986): their parts, HOST:PORT, and percent-encoding. The parts borrow from the text. */
#ifndef STRAYFLOW_BASE_URL_H
#define STRAYFLOW_BASE_URL_H

#include "base/arena.h"
#include "base/buffer.h"

/* SCHEME://[LOGIN@]SERVER[PATH][?QUERY]. Nothing is decoded, and a missing part is empty. */
struct url {
	struct bytes scheme;
	struct bytes authority; /* [LOGIN@]SERVER */
	struct bytes login, server;
	struct bytes rest; /* all that follows the authority */
	struct bytes path; /* with its first slash */
	struct bytes query;
	bool has_login, has_query;
};

/* What stands before "://". Empty if the text is no URL. */
struct bytes url_scheme(struct bytes text);
/* Splits a URL that the user gave. A '#' is a character like any other: passwords hold it. */
struct url url_parse(struct bytes text);
/*
 * Splits an HTTP request's target in any of its forms (RFC 9112, 3.2). A '#' ends the authority,
 * as it does for a proxy. It stays in the path and query, since cutting there would hide the rest.
 */
struct url url_parse_target(struct bytes method, struct bytes target);

/* Where a request's target leads. */
struct url_parts {
	bool absolute;     /* it names its server: an absolute URL, or CONNECT's target */
	struct bytes host; /* without brackets */
	uint16_t port;     /* the scheme's own if none is named; 0 if there is neither */
	struct bytes rest; /* path and query */
};

struct url_parts url_split(struct bytes method, struct bytes target);

/*
 * Reads [LOGIN@]HOST[:PORT] as leniently as clients do. The host comes without brackets, and a
 * missing port is 0. False if what should be a port is none.
 */
bool url_split_authority(struct bytes authority, struct bytes *host, uint16_t *port);
/* The same, strictly, for a server that the user named. Returns what is wrong, or NULL. */
const char *url_split_server(struct bytes server, struct bytes *host, uint16_t *port);
/* Splits HOST:PORT where the port is never left out, so that IPv6 needs no brackets. */
void url_split_endpoint(struct bytes text, struct bytes *host, struct bytes *port);
/* Adds HOST:PORT, with an IPv6 address in brackets. */
void url_add_server(struct buffer *out, struct bytes host, unsigned port);

/* Takes the next NAME=VALUE off a query, undecoded. False at its end. */
bool url_next_parameter(struct bytes *query, struct bytes *name, struct bytes *value);

/* Adds the text with each %XX undone. Any other % stays as it is. */
void url_decode(struct buffer *out, struct bytes text);
/* The same as a copy that a NUL follows. Its `p` is NULL when memory runs out. */
struct bytes url_decode_copy(struct arena *arena, struct bytes text);
/* Whether a % is not followed by two hexadecimal digits. */
bool url_has_stray_percent(struct bytes text);
/* Adds the text with %XX for all but the unreserved characters. */
void url_encode(struct buffer *out, struct bytes text);

#endif
