/* POST requests to one server, over libcurl. TLS is always verified, and no redirect followed. */
#ifndef STRAYFLOW_OUTPUT_SINK_HTTP_H
#define STRAYFLOW_OUTPUT_SINK_HTTP_H

#include "base/error.h"

#define HTTP_MAX_ANSWER ((size_t)8 << 20)

/* The paths are borrowed, name PEM files, and may be NULL. */
struct http_options {
	const char *ca_file, *cert_file, *key_file;
	int stop_fd; /* once it is readable, a request gets a few more seconds */
};

struct http_answer {
	long status;
	struct bytes body;   /* borrowed until the next request */
	int64_t retry_after; /* what Retry-After asks for, or 0 */
};

struct http;

int http_open(struct http **out, const struct http_options *options, struct error *error);
void http_close(struct http *h); /* accepts NULL */

/*
 * The headers are "Name: value", up to a NULL. Any HTTP status counts as success. -EAGAIN is a
 * temporary failure, and -EPERM one that the operator must fix.
 */
int http_post(struct http *h, const char *url, const char *const *headers, struct bytes body,
              struct http_answer *out, struct error *error);

#endif
