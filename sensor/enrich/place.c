#include "enrich/place.h"

#include <arpa/inet.h>
#include <endian.h>

#include "base/url.h"
#include "event/event.h"

#define MAX_HOST 255
#define SOCKET_SCHEME BYTES("unix:")

/* Whether the IPv4 address is loopback, private, shared or link-local. */
static bool is_reserved_v4(const uint8_t v4[4])
{
	return v4[0] == 10 || v4[0] == 127 || (v4[0] == 169 && v4[1] == 254) ||
	       (v4[0] == 172 && v4[1] >> 4 == 1) || (v4[0] == 192 && v4[1] == 168) ||
	       (v4[0] == 100 && v4[1] >> 6 == 1);
}

/* The IPv4 address after a NAT64 prefix of `at` bytes (RFC 6052, 2.2). True if only zeroes follow.
 */
static bool read_after_prefix(const struct address *address, size_t at, uint8_t v4[4])
{
	uint8_t suffix = 0;

	for (size_t i = 0; i < 4; i++, at++) {
		at += at == 8; /* that byte is reserved */
		v4[i] = address->bytes[at];
	}
	while (at < sizeof(address->bytes))
		suffix |= address->bytes[at++];
	return !suffix;
}

/*
 * Under the local prefix (RFC 8215), the length of a site's own prefix cannot be seen. A length
 * that gives an internal address wins, and then one that leaves only zeroes.
 */
static struct address unwrap_local_nat64(const struct address *address)
{
	static const uint8_t lengths[] = { 6, 7, 8, 12 };
	struct address best = *address;
	int best_score = 0;

	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		uint8_t v4[4];
		bool tidy = read_after_prefix(address, lengths[i], v4);
		int score = v4[0] ? tidy + 2 * is_reserved_v4(v4) : 0;

		if (score > best_score) {
			best = address_v4(v4);
			best_score = score;
		}
	}
	return best;
}

/* It ends with its client's address, inverted (RFC 4380, 4). */
static struct address unwrap_teredo(const struct address *address)
{
	uint8_t client[4];

	for (size_t i = 0; i < sizeof(client); i++)
		client[i] = (uint8_t)~address->bytes[12 + i];
	return address_v4(client);
}

struct address place_unwrap(const struct address *address)
{
	static const struct {
		uint8_t prefix[12];
		size_t len, at;
	} forms[] = {
		{ { 0, 0x64, 0xff, 0x9b }, 12, 12 }, /* NAT64, RFC 6052 */
		{ { 0x20, 0x02 }, 2, 2 },            /* 6to4, RFC 3056 */
		{ { [8] = 0xff, 0xff }, 12, 12 },    /* translated, RFC 2765 */
		{ { 0 }, 12, 12 },                   /* compatible, RFC 4291 */
	};
	const uint8_t *bytes = address->bytes;

	if (address_is_v4(address))
		return *address;
	for (size_t i = 0; i < COUNT_OF(forms); i++)
		if (memcmp(bytes, forms[i].prefix, forms[i].len) == 0 && bytes[forms[i].at])
			return address_v4(bytes + forms[i].at);
	if (memcmp(bytes, "\x20\x01\0\0", 4) == 0)
		return unwrap_teredo(address);
	/* No other prefix counts: whoever has one can give a collector any address under it. */
	return memcmp(bytes, "\0\x64\xff\x9b\0\x01", 6) == 0 ? unwrap_local_nat64(address)
	                                                     : *address;
}

/* inet_aton() is what clients and proxies ask, so it defines the odd spellings. */
static bool parse_loosely(struct bytes host, struct address *out)
{
	char text[MAX_HOST + 1];
	struct in_addr v4;

	if (!host.len || host.len > MAX_HOST || !ascii_is_digit(host.p[0]))
		return false;
	memcpy(text, host.p, host.len);
	text[host.len] = 0;
	if (!inet_aton(text, &v4))
		return false;
	*out = address_v4((const uint8_t *)&v4);
	return true;
}

/* Public DNS services answer 10.0.0.1.nip.io with the address that the name spells. */
static bool parse_wildcard_name(struct bytes name, struct address *out)
{
	char text[sizeof("255.255.255.255")];
	size_t parts = 0, at;

	if (!bytes_ends_nocase(name, BYTES(".nip.io")) &&
	    !bytes_ends_nocase(name, BYTES(".sslip.io")))
		return false;
	name.len = bytes_find_last(bytes_first(name, name.len - strlen(".io")), '.');
	for (at = name.len; at && name.len - at < sizeof(text); at--)
		if ((name.p[at - 1] == '.' || name.p[at - 1] == '-') && ++parts == 4)
			break;
	name = bytes_after(name, at);
	for (size_t i = 0; i < name.len; i++)
		text[i] = (char)(name.p[i] == '-' ? '.' : name.p[i]);
	return address_parse(bytes_make(text, name.len), out);
}

/* In an IPv6 address, a % starts the zone. */
static struct bytes unescaped(struct bytes host, struct arena *arena)
{
	if (bytes_find(host, '%') == host.len || bytes_find(host, ':') < host.len)
		return host;
	return url_decode_copy(arena, host);
}

bool place_from_host(struct place *out, struct bytes host, uint16_t port, struct arena *arena)
{
	struct bytes plain = unescaped(host, arena);
	struct address address;

	plain.len -= bytes_ends(plain, BYTES("."));
	*out = (struct place){ .port = port };
	bool strict = address_parse(plain, &address);
	if (!strict && !parse_loosely(plain, &address)) {
		/* A client's word must not pass for a socket's name. */
		out->name = bytes_starts_nocase(plain, SOCKET_SCHEME) ? BYTES("unix") : plain;
		return out->has_address = parse_wildcard_name(plain, &out->address);
	}
	out->has_address = true;
	out->address = place_unwrap(&address);
	out->translated = !address_equal(&out->address, &address);
	return !strict || plain.len != host.len ||
	       (address_is_v4(&out->address) && bytes_find(plain, ':') < plain.len);
}

struct place place_of_socket(struct bytes path, struct arena *arena)
{
	return (struct place){ .name = arena_join(arena, (struct bytes[]){ SOCKET_SCHEME, path },
		                                  2) };
}

bool place_is_socket(const struct place *p)
{
	return !p->has_address && bytes_starts(p->name, SOCKET_SCHEME);
}

/* /var/run is a link to /run. */
static struct bytes socket_path(struct bytes name)
{
	struct bytes path = bytes_after(name, SOCKET_SCHEME.len);

	return bytes_starts(path, BYTES("/var/run/")) ? bytes_after(path, strlen("/var")) : path;
}

/* A wildcard must not cover a path that climbs out of its folder. */
static bool socket_fits(struct bytes pattern, struct bytes name)
{
	return bytes_starts(pattern, SOCKET_SCHEME) &&
	       bytes_search(name, BYTES("/../")) == name.len &&
	       bytes_glob(socket_path(pattern), socket_path(name));
}

struct place place_canonical(const struct place *p)
{
	struct place same = *p;

	if (p->has_address && !address_is_v4(&p->address) && address_is_loopback(&p->address))
		same.address = address_v4((const uint8_t[]){ 127, 0, 0, 1 });
	return same;
}

bool place_equal(const struct place *one, const struct place *other)
{
	const struct place left = place_canonical(one), right = place_canonical(other), *a = &left,
			   *b = &right;

	if (a->port != b->port || a->has_address != b->has_address)
		return false;
	return a->has_address ? address_equal(&a->address, &b->address)
	                      : bytes_equal_nocase(a->name, b->name);
}

struct bytes place_format(const struct place *p, struct arena *arena)
{
	char address[ADDRESS_TEXT_SIZE], port[NUMBER_TEXT_SIZE];
	struct bytes host = p->has_address ? address_format(&p->address, address) : p->name;
	bool brackets = p->has_address && !address_is_v4(&p->address) && p->port;
	const struct bytes parts[] = { bytes_first(BYTES("["), brackets), host,
		                       bytes_first(BYTES("]"), brackets), BYTES(":"),
		                       bytes_from_number(p->port, port) };

	return arena_join(arena, parts, p->port ? 5 : 2);
}

static bool is_name_pattern(struct bytes name)
{
	bool has_letter = false;

	for (size_t i = 0; i < name.len; i++) {
		uint8_t c = name.p[i];

		has_letter |= ascii_is_letter(c);
		if (!ascii_is_letter(c) && !ascii_is_digit(c) && c != '-' && c != '.' && c != '_' &&
		    c != '*')
			return false;
	}
	return has_letter;
}

bool place_pattern_parse(struct bytes text, struct place_pattern *out)
{
	struct bytes rest;
	uint64_t bits = 0;

	*out = (struct place_pattern){ .bits = 128 };
	if (bytes_starts(text, BYTES("unix:/")) || bytes_starts(text, BYTES("unix:@"))) {
		out->name = text;
		return text.len > strlen("unix:/");
	}
	if (bytes_find(text, '@') < text.len || !url_split_authority(text, &rest, &out->port))
		return false;
	bool is_network = bytes_find(rest, '/') < rest.len;
	struct bytes host = bytes_split(&rest, '/');
	if (!address_parse(host, &out->address)) {
		out->name = host;
		out->name.len -= bytes_ends(host, BYTES("."));
		return !is_network && is_name_pattern(host);
	}
	unsigned width = bytes_find(host, ':') < host.len ? 128 : 32;
	if (is_network && !bytes_to_number(rest, width, &bits))
		return false;
	if (is_network)
		out->bits = 128 - width + (unsigned)bits;
	return true;
}

static inline bool same_prefix(const struct address *a, const struct address *b, unsigned bits)
{
	uint64_t left[2], right[2];

	memcpy(left, a->bytes, sizeof(left));
	memcpy(right, b->bytes, sizeof(right));
	uint64_t high = be64toh(left[0] ^ right[0]), low = be64toh(left[1] ^ right[1]);
	return high ? bits <= (unsigned)__builtin_clzll(high)
	            : !low || bits <= 64 + (unsigned)__builtin_clzll(low);
}

bool place_fits(const struct place_pattern *pattern, const struct place *p)
{
	if (pattern->port && pattern->port != p->port)
		return false;
	if (place_is_socket(p))
		return socket_fits(pattern->name, p->name);
	if (pattern->name.len)
		return p->name.len && bytes_glob(pattern->name, p->name);
	return p->has_address && same_prefix(&pattern->address, &p->address, pattern->bits);
}

bool place_fits_any(const struct place_patterns *patterns, const struct place *p)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (place_fits(&patterns->items[i], p))
			return true;
	return false;
}
