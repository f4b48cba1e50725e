#include "base/url.h"

static bool is_scheme_character(uint8_t c, bool first)
{
	return ascii_is_letter(c) ||
	       (!first && (ascii_is_digit(c) || c == '+' || c == '-' || c == '.'));
}

struct bytes url_scheme(struct bytes text)
{
	size_t n = 0;

	while (n < text.len && is_scheme_character(text.p[n], !n))
		n++;
	return bytes_first(text, bytes_starts(bytes_after(text, n), BYTES("://")) ? n : 0);
}

static size_t authority_length(struct bytes b, bool ends_at_hash)
{
	size_t n = 0;

	while (n < b.len && b.p[n] != '/' && b.p[n] != '?' && !(ends_at_hash && b.p[n] == '#'))
		n++;
	return n;
}

static struct bytes without_login(struct bytes authority)
{
	size_t at_sign = bytes_find_last(authority, '@');

	return at_sign < authority.len ? bytes_after(authority, at_sign + 1) : authority;
}

static struct url split(struct bytes text, bool is_target, bool is_connect)
{
	struct url url = { .scheme = url_scheme(text) };
	size_t length = 0;

	if (url.scheme.len) {
		text = bytes_after(text, url.scheme.len + strlen("://"));
		length = authority_length(text, is_target);
	} else if (is_connect && authority_length(text, true) == text.len) {
		length = text.len;
	}
	url.authority = bytes_first(text, length);
	url.server = without_login(url.authority);
	url.has_login = url.server.len < length;
	url.login = bytes_first(text, length - url.server.len - url.has_login);
	url.query = url.rest = bytes_after(text, length);
	url.path = bytes_split(&url.query, '?');
	url.has_query = url.path.len < url.rest.len;
	return url;
}

struct url url_parse(struct bytes text)
{
	return split(text, false, false);
}

struct url url_parse_target(struct bytes method, struct bytes target)
{
	return split(target, true, bytes_equal_nocase(method, BYTES("CONNECT")));
}

struct url_parts url_split(struct bytes method, struct bytes target)
{
	struct url url = url_parse_target(method, target);
	struct url_parts parts = { .rest = url.rest };

	if (!url.scheme.len && !url.authority.len)
		return parts;
	url_split_authority(url.server, &parts.host, &parts.port);
	parts.absolute = parts.host.len;
	if (!parts.port && url.scheme.len)
		parts.port = bytes_equal_nocase(url.scheme, BYTES("https")) ? 443 : 80;
	return parts;
}

bool url_split_authority(struct bytes authority, struct bytes *host, uint16_t *port)
{
	struct bytes rest = without_login(authority);
	uint64_t number = 0;

	*host = rest;
	if (bytes_starts(rest, BYTES("["))) {
		*host = bytes_after(bytes_split(&rest, ']'), 1);
		bytes_split(&rest, ':');
	} else if (bytes_find(rest, ':') == bytes_find_last(rest, ':')) {
		*host = bytes_split(&rest, ':');
	} else {
		rest.len = 0; /* an IPv6 address that lacks its brackets */
	}
	bool good = !rest.len || bytes_to_number(rest, UINT16_MAX, &number);
	*port = (uint16_t)number;
	return good;
}

const char *url_split_server(struct bytes server, struct bytes *host, uint16_t *port)
{
	bool bracketed = bytes_starts(server, BYTES("["));
	size_t end = bytes_find(server, bracketed ? ']' : ':');
	struct bytes rest = bytes_after(server, end + bracketed);

	if (bracketed && end == server.len)
		return "an IPv6 address lacks its closing bracket";
	if (end == bracketed)
		return "it names no host";
	if (!url_split_authority(server, host, port) || (rest.len && (rest.p[0] != ':' || !*port)))
		return "the port is not a number from 1 to 65535";
	return NULL;
}

void url_split_endpoint(struct bytes text, struct bytes *host, struct bytes *port)
{
	size_t colon = bytes_find_last(text, ':');

	*host = bytes_first(text, colon);
	*port = bytes_after(text, colon + 1);
	if (bytes_starts(*host, BYTES("[")) && bytes_ends(*host, BYTES("]")))
		*host = bytes_first(bytes_after(*host, 1), host->len - 2);
}

void url_add_server(struct buffer *out, struct bytes host, unsigned port)
{
	bool ipv6 = bytes_find(host, ':') < host.len;

	buffer_printf(out, ipv6 ? "[%.*s]:%u" : "%.*s:%u", BYTES_ARG(host), port);
}

bool url_next_parameter(struct bytes *query, struct bytes *name, struct bytes *value)
{
	if (!query->len)
		return false;
	*value = bytes_split(query, '&');
	*name = bytes_split(value, '=');
	return true;
}

/* The byte that the %XX at this offset stands for, or -1. */
static int escaped_byte(struct bytes text, size_t at)
{
	int high = text.p[at] == '%' && at + 2 < text.len ? ascii_hex_value(text.p[at + 1]) : -1;
	int low = high < 0 ? -1 : ascii_hex_value(text.p[at + 2]);

	return low < 0 ? -1 : high * 16 + low;
}

/* Returns the length of the result, which is never more than the text's. */
static size_t decode(uint8_t *out, struct bytes text)
{
	size_t len = 0;

	for (size_t at = 0; at < text.len; len++) {
		int byte = escaped_byte(text, at);

		out[len] = byte < 0 ? text.p[at] : (uint8_t)byte;
		at += byte < 0 ? 1 : 3;
	}
	return len;
}

void url_decode(struct buffer *out, struct bytes text)
{
	if (bytes_find(text, '%') == text.len)
		buffer_add(out, text);
	else if (buffer_reserve(out, text.len))
		out->len += decode(out->p + out->len, text);
}

struct bytes url_decode_copy(struct arena *arena, struct bytes text)
{
	uint8_t *plain = arena_alloc(arena, text.len + 1);

	if (!plain)
		return bytes_make(NULL, 0);
	size_t len = decode(plain, text);
	plain[len] = '\0';
	return bytes_make(plain, len);
}

bool url_has_stray_percent(struct bytes text)
{
	for (size_t at = 0; at < text.len; at++)
		if (text.p[at] == '%' && escaped_byte(text, at) < 0)
			return true;
	return false;
}

void url_encode(struct buffer *out, struct bytes text)
{
	for (size_t at = 0; at < text.len; at++) {
		uint8_t c = text.p[at];

		if (ascii_is_letter(c) || ascii_is_digit(c) || (c && strchr("-._~", c)))
			buffer_add_byte(out, c);
		else
			buffer_printf(out, "%%%02X", c);
	}
}
