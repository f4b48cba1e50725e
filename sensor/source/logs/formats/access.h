/* What the access logs of proxies and web servers have in common: the parts of one request. */
#ifndef STRAYFLOW_SOURCE_LOGS_FORMATS_ACCESS_H
#define STRAYFLOW_SOURCE_LOGS_FORMATS_ACCESS_H

#include "source/logs/record.h"

enum access_part {
	ACCESS_OTHER, /* it gives none of the sensor's fields */
	ACCESS_TIME,
	ACCESS_EPOCH,  /* seconds since 1970; finer than the other time, so it wins */
	ACCESS_CLIENT, /* an address, with or without a port; of a list, the first */
	ACCESS_CLIENT_PORT,
	ACCESS_FORWARDED_FOR, /* the client's own word, so used only where there is no client */
	ACCESS_REQUEST,       /* GET /path?query HTTP/1.1 */
	ACCESS_METHOD,
	ACCESS_TARGET,
	ACCESS_PATH,
	ACCESS_QUERY,
	ACCESS_VERSION,
	ACCESS_HOST,
	ACCESS_SERVER_NAME, /* the host, where the request's own is not logged */
	ACCESS_STATUS,
	ACCESS_BYTES,
	ACCESS_REFERRER,
	ACCESS_USER_AGENT,
	ACCESS_COOKIE,
	ACCESS_UPSTREAM, /* where the request was sent on to; of a list of tries, the last */
	ACCESS_UPSTREAM_PORT,
	ACCESS_HIERARCHY, /* Squid's word for whether that was the server or a parent proxy */
	ACCESS_PARTS
};

/* Start with all zeroes. It borrows its text. */
struct access {
	struct bytes parts[ACCESS_PARTS];
	bool outgoing; /* the writer is a forward proxy, whatever the target looks like */
};

/* The part that a variable of nginx, or a key of Envoy's JSON, stands for. */
enum access_part access_part_named(struct bytes name);
/* Sets a part that has no value yet. An empty value and "-" are none. */
void access_set(struct access *a, enum access_part part, struct bytes value);
/* The same, and adds the value to the record under this name. */
void access_put(struct record *r, struct access *a, enum access_part part, struct bytes name,
                struct bytes value);
/* Adds an object's members to the record, and sets the parts that their keys name. */
void access_put_members(struct record *r, struct access *a, const struct json_node *object);

/* Reads ADDRESS, ADDRESS:PORT or [ADDRESS]:PORT. A missing port is 0. */
bool access_parse_endpoint(struct bytes text, struct endpoint *out);
/* Whether the text is an HTTP status, or what a proxy writes where there was no answer. */
bool access_is_status(struct bytes text);
/* Takes `"REQUEST" STATUS` off the start. The request may hold bare quotes. */
bool access_take_request(struct bytes *rest, struct bytes *request, struct bytes *status);

/*
 * Sets the event's time and ends, and makes it a request. One with an absolute URL, or CONNECT, is
 * a proxy's. False if the parts hold no request, so that the event stays a plain record.
 */
bool access_convert(struct record *r, const struct access *a);

#endif
