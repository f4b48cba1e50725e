#include "output/redact/scan_value.h"

#include "output/redact/scan_encoded.h"
#include "output/redact/scan_named.h"

#define MIN_SPREAD_VALUES 3
#define MIN_SPREAD_PIECE 4
#define MIN_SPREAD_TOTAL 20
/* How far past a quote a login is looked for, which keeps the scan linear. */
#define MAX_QUOTED_LOGIN 256

static size_t previous_dot(struct scan s, size_t before)
{
	size_t dot = bytes_find_last(scan_bytes(s, 0, before), '.');

	return dot < before ? dot : 0;
}

/* The dot before the registered domain, or 0. That is two labels, or three as in example.co.uk. */
static size_t subdomain_end(struct scan s)
{
	static const char *const registries[] = { "co",  "com", "net", "org", "gov",
		                                  "edu", "ac",  "ne",  "or" };
	size_t end = s.len - (s.p[s.len - 1] == '.');
	size_t top = previous_dot(s, end), second = previous_dot(s, top);

	for (size_t i = 0; second && end - top == strlen(".uk") && i < COUNT_OF(registries); i++)
		if (bytes_equal_nocase(scan_bytes(s, second + 1, top), bytes_of(registries[i])))
			return previous_dot(s, second);
	return second;
}

static bool is_address_name(struct bytes name)
{
	struct address address;

	return address_parse(name, &address) ||
	       (name.len == 64 + strlen("ip6.arpa") && bytes_ends_nocase(name, BYTES(".ip6.arpa")));
}

static void scan_host(struct scan s, unsigned leak)
{
	if (!s.len || is_address_name(scan_bytes(s, 0, s.len)))
		return;
	size_t split = subdomain_end(s);

	scan_encoded(scan_part(s, 0, split));
	scan_encoded(scan_part(s, split, s.len));
	scan_named(s, false);
	if (leak & LEAK_IN_NAME)
		scan_withhold(s, 0, split);
}

static void scan_authority(struct scan s, unsigned leak)
{
	size_t at_sign = bytes_find_last(scan_bytes(s, 0, s.len), '@');

	if (at_sign < s.len) {
		/* A user with no password is often a token. */
		size_t colon = bytes_find(scan_bytes(s, 0, at_sign), ':');

		scan_withhold(s, colon < at_sign && !(leak & LEAK_IN_PATH) ? colon + 1 : 0,
		              at_sign);
		scan_named(scan_part(s, 0, colon), false);
		scan_encoded(scan_part(s, 0, colon));
		s = scan_part(s, at_sign + 1, s.len);
	}
	size_t colon = bytes_find_last(scan_bytes(s, 0, s.len), ':');
	uint64_t port;

	if (colon < s.len && bytes_to_number(scan_bytes(s, colon + 1, s.len), UINT16_MAX, &port))
		s.len = colon;
	if (s.len > 2 && s.p[0] == '[' && s.p[s.len - 1] == ']')
		s = scan_part(s, 1, s.len - 1);
	scan_host(s, leak);
}

/* The value of the parameter at *at, if it could be one piece of an encoded whole. */
static struct scan next_piece(struct scan s, size_t *at)
{
	size_t end = scan_until(s, *at, "&"), sign = scan_until(scan_part(s, 0, end), *at, "=");
	struct scan value = scan_part(s, sign < end ? sign + 1 : *at, end);

	*at = end + 1;
	if (value.len < MIN_SPREAD_PIECE || (value.marks[0] & SCAN_SECRET) ||
	    !scan_looks_encoded(scan_bytes(value, 0, value.len)))
		value.len = 0;
	return value;
}

/* A value spread over several parameters, each too short to tell. Plain numbers are not that. */
static void scan_spread(struct scan s)
{
	size_t count = 0, total = 0, previous = 0, even = 0;
	bool letters = false;

	for (size_t at = 0; at < s.len;) {
		struct scan value = next_piece(s, &at);

		if (!value.len)
			continue;
		for (size_t i = 0; i < value.len; i++)
			letters |= !ascii_is_digit(value.p[i]);
		count++;
		total += value.len;
		even += value.len == previous;
		previous = value.len;
	}
	if (total < MIN_SPREAD_TOTAL ||
	    !(letters ? even || count >= MIN_SPREAD_VALUES : even + 1 >= MIN_SPREAD_VALUES))
		return;
	for (size_t at = 0; at < s.len;) {
		struct scan value = next_piece(s, &at);

		scan_withhold(value, 0, value.len);
	}
}

static size_t find_scheme_mark(struct scan s, size_t from)
{
	for (; (from += bytes_find(scan_bytes(s, from, s.len), ':')) < s.len; from++)
		if (bytes_starts(scan_bytes(s, from, s.len), BYTES("://")))
			break;
	return from;
}

/* The login of each URL inside a path or a query, where its delimiters may be escaped. */
static void scan_inner_logins(struct scan s)
{
	for (size_t at = 0; (at = find_scheme_mark(s, at)) < s.len;) {
		size_t from = at += strlen("://");

		for (size_t login = from; at < s.len && !scan_is_one_of(s.p[at], "/?#& "); at++) {
			if (s.p[at] == '@') {
				scan_withhold(s, login, at);
				login = at;
			}
		}
	}
}

static void scan_query(struct scan s, unsigned leak)
{
	if (leak & LEAK_IN_PATH) {
		scan_withhold(s, 0, s.len);
		return;
	}
	scan_encoded(s);
	scan_named(s, true);
	scan_inner_logins(s);
	if (s.len > MIN_SPREAD_TOTAL && memchr(s.p, '&', s.len))
		scan_spread(s);
}

static void scan_path_and_query(struct scan s, unsigned leak)
{
	size_t question = scan_until(s, 0, "?");
	struct scan path = scan_part(s, question && s.p[0] == '/', question);

	if (leak & LEAK_IN_PATH) {
		scan_withhold(path, 0, path.len);
	} else {
		scan_encoded(path);
		scan_named(path, true);
		scan_inner_logins(path);
	}
	if (question < s.len)
		scan_query(scan_part(s, question + 1, s.len), leak);
}

/* Whether a port starts the text, rather than a password that begins with digits. */
static bool starts_with_port(struct scan s)
{
	size_t end = scan_until(s, 0, "/?#\"'");
	uint64_t port;

	if (end == s.len || !bytes_to_number(scan_bytes(s, 0, end), UINT16_MAX, &port))
		return false;
	if (s.p[end] == '?' || s.p[end] == '#')
		return scan_until(s, end, "=/") < s.len;
	return s.p[end] == '/' || (end + 1 < s.len && scan_is_one_of(s.p[end + 1], ",;:)]}"));
}

/* The at sign after USER:PASSWORD, or 0. People leave delimiters in a password unescaped. */
static size_t login_end(struct scan s)
{
	size_t colon = scan_until(s, 0, ":@[/?#\"'");

	if (colon == s.len || s.p[colon] != ':')
		return 0;
	size_t sign = scan_until(s, colon, "@");
	if (sign == s.len || starts_with_port(scan_part(s, colon + 1, sign)))
		return 0;
	for (size_t at = sign; (at = scan_until(s, at + 1, "@/=,")) < s.len && s.p[at] == '@';)
		sign = at;
	return sign;
}

/* From the authority on. */
static void scan_after_scheme(struct scan s, unsigned leak)
{
	size_t end = scan_until(s, login_end(s), "/?#");

	scan_authority(scan_part(s, 0, end), leak);
	scan_path_and_query(scan_part(s, end, s.len), leak);
}

static void scan_url(struct scan s, unsigned leak)
{
	size_t end = scan_until(s, 0, ":/?");

	if (end <= strlen("postgresql") && find_scheme_mark(s, 0) == end && end < s.len)
		scan_after_scheme(scan_part(s, end + strlen("://"), s.len), leak);
	else if (end && end < s.len && s.p[end] == ':' && scan_until(s, end, "/?") == s.len)
		scan_authority(s, leak); /* the target of a CONNECT */
	else
		scan_path_and_query(s, leak);
}

/* Whether the colon may part a user from a password, unlike that of "key":"value" or host:/path. */
static bool is_login_colon(struct scan s, size_t colon)
{
	static const char *const schemes[] = { "mailto", "sip", "sips", "xmpp", "npm" };
	size_t user = colon;

	while (user && (scan_is_alnum(s.p[user - 1]) || scan_is_one_of(s.p[user - 1], "_-.")))
		user--;
	for (size_t i = 0; i < COUNT_OF(schemes); i++)
		if (bytes_equal_nocase(scan_bytes(s, user, colon), bytes_of(schemes[i])))
			return false;
	return user < colon && colon + 1 < s.len && !scan_is_one_of(s.p[colon + 1], "/\\\"");
}

/* Logins with no scheme: bob:PASSWORD@host, root:PASSWORD@tcp(db:3306)/name. */
static void scan_bare_logins(struct scan s)
{
	size_t password = 0;
	bool after_host = false; /* as in git@host:path */

	if (!memchr(s.p, '@', s.len))
		return;
	for (size_t at = 0; (at = scan_until(s, at, ":@/\"" SPACE)) < s.len; at++) {
		struct bytes rest = scan_bytes(s, at, s.len);

		if (s.p[at] == ':') {
			if (!password && is_login_colon(s, at))
				password = at + 1;
		} else if (s.p[at] == '@') {
			/* An image is pinned as NAME:TAG@sha256:DIGEST. */
			if (password && !bytes_starts(rest, BYTES("@sha256:"))) {
				scan_withhold(s, password, at);
				password = at;
			}
			after_host = true;
		} else if (s.p[at] == '/') {
			password = after_host ? 0 : password;
		} else if (s.p[at] != '"' || bytes_starts(rest, BYTES("\","))) {
			password = 0;
			after_host = false;
		}
	}
}

/* A URL among words ends at a space, or at a quote that is not in its password. */
static size_t url_end(struct scan s, size_t from)
{
	struct scan near = scan_part(
		s, from, s.len - from > MAX_QUOTED_LOGIN ? from + MAX_QUOTED_LOGIN : s.len);

	near.len = scan_until(near, 0, SPACE);
	return scan_until(s, from + login_end(near), "\"'" SPACE);
}

/* Words, among which there may be URLs. */
static void scan_text(struct scan s, unsigned leak)
{
	for (size_t at = 0; at < s.len;) {
		size_t mark = find_scheme_mark(s, at);

		scan_encoded(scan_part(s, at, mark));
		scan_bare_logins(scan_part(s, at, mark));
		if (mark == s.len)
			break;
		at = url_end(s, mark + strlen("://"));
		scan_after_scheme(scan_part(s, mark + strlen("://"), at), leak);
	}
	scan_named(s, false);
}

static void scan_header(struct scan s)
{
	size_t colon = scan_until(s, 0, ":");

	if (colon < s.len && scan_is_secret_name(scan_bytes(s, 0, colon)))
		scan_withhold(s, colon + 1 + (colon + 1 < s.len && s.p[colon + 1] == ' '), s.len);
	else
		scan_text(s, false);
}

static void scan_advice(struct scan s, unsigned leak)
{
	size_t sign = scan_until(s, 0, "=");

	if (sign < s.len)
		scan_host(scan_part(s, sign + 1, s.len), leak);
}

void scan_value(struct scan s, enum field_privacy privacy, unsigned leak)
{
	if (leak & (LEAK_IN_HEADER | LEAK_IN_NAME) &&
	    (privacy == PRIVACY_HEADER || privacy == PRIVACY_FREE))
		privacy = PRIVACY_SECRET;
	if (privacy == PRIVACY_COMMAND || privacy == PRIVACY_HEADER_URL)
		leak = leak & (privacy == PRIVACY_COMMAND ? LEAK_IN_COMMAND : LEAK_IN_HEADER)
		               ? LEAK_ANYWHERE
		               : 0;
	switch (privacy) {
	case PRIVACY_PUBLIC:
		break;
	case PRIVACY_OTHER_URL:
		scan_url(s, 0);
		break;
	case PRIVACY_HEADER_URL:
	case PRIVACY_URL:
		scan_url(s, leak);
		break;
	case PRIVACY_QUERY:
		scan_query(s, leak);
		break;
	case PRIVACY_HOST:
		scan_host(s, leak);
		break;
	case PRIVACY_ADVICE:
		scan_advice(s, leak);
		break;
	case PRIVACY_HEADER:
		scan_header(s);
		break;
	case PRIVACY_COMMAND:
	case PRIVACY_FREE:
		scan_text(s, leak);
		scan_options(s, leak);
		break;
	case PRIVACY_TOKEN: /* no registered method is longer */
		scan_withhold(s, 0, s.len > strlen("UPDATEREDIRECTREF") ? s.len : 0);
		break;
	case PRIVACY_SECRET:
		scan_withhold(s, 0, s.len);
		break;
	}
}
