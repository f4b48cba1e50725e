/* Where something goes, and the patterns that tables hold for that. */
#ifndef STRAYFLOW_ENRICH_PLACE_H
#define STRAYFLOW_ENRICH_PLACE_H

#include "base/arena.h"
#include "event/target.h"

#define PORT_DNS 53
#define PORT_DNS_OVER_TLS 853

/* An address, a network or a name with wildcards; with a port, or for any. Or unix:PATH. */
struct place_pattern {
	struct bytes name; /* empty for an address */
	struct address address;
	unsigned bits;
	uint16_t port;
};

struct place_patterns {
	struct place_pattern *items;
	size_t count;
};

/*
 * Reads a URL's host as a client or proxy would, and returns whether it spells an address oddly:
 * 2852039166, 0xa9.254.43518, %31%32%37.1, or IPv4 inside IPv6.
 */
bool place_from_host(struct place *out, struct bytes host, uint16_t port, struct arena *arena);
/* A Unix socket's place has the name unix:PATH, which no host can have. */
struct place place_of_socket(struct bytes path, struct arena *arena);
bool place_is_socket(const struct place *p);
/* The IPv4 address that a translator would deliver to: NAT64, 6to4, and the like. */
struct address place_unwrap(const struct address *address);
/* With ::1 as 127.0.0.1, since a client of localhost tries both. */
struct place place_canonical(const struct place *p);
bool place_equal(const struct place *a, const struct place *b);
/* ADDRESS:PORT, or NAME:PORT if it has no address. */
struct bytes place_format(const struct place *p, struct arena *arena);

/* The text is borrowed. */
bool place_pattern_parse(struct bytes text, struct place_pattern *out);
bool place_fits(const struct place_pattern *pattern, const struct place *p);
bool place_fits_any(const struct place_patterns *patterns, const struct place *p);

#endif
