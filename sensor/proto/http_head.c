#include "proto/http_head.h"

#define METHOD_MAX 64
#define BODY_MAX (UINT64_C(1) << 62)

/* Any token is a method. These are the ones that are evidence of HTTP where it is in doubt. */
static const char *const usual_methods[] = {
	"GET",   "POST",     "PUT",   "HEAD", "DELETE", "OPTIONS", "CONNECT", "PROPPATCH", "PATCH",
	"TRACE", "PROPFIND", "MKCOL", "COPY", "MOVE",   "UNLOCK",  "LOCK",    "QUERY",     "REPORT",
};

/* Servers may part the request line at any of these (RFC 9112, 3). */
static bool is_blank(uint8_t c)
{
	return c == ' ' || c == '\t' || c == '\v' || c == '\f' || c == '\r';
}

static bool is_token(uint8_t c)
{
	return ascii_is_letter(c) || ascii_is_digit(c) || (c && strchr("!#$%&'*+-.^_`|~", c));
}

static struct bytes without_blanks(struct bytes b)
{
	while (b.len && (is_blank(b.p[0]) || b.p[0] == '\n'))
		b = bytes_after(b, 1);
	while (b.len && (is_blank(b.p[b.len - 1]) || b.p[b.len - 1] == '\n'))
		b.len--;
	return b;
}

static struct bytes leading_token(struct bytes b)
{
	size_t n = 0;

	while (n < b.len && n < METHOD_MAX && is_token(b.p[n]))
		n++;
	return bytes_first(b, n);
}

static struct bytes last_word(struct bytes b)
{
	size_t start = b.len;

	while (start && !is_blank(b.p[start - 1]))
		start--;
	return bytes_after(b, start);
}

/* The length of the usual method that the text ends with, or 0. */
static size_t usual_method_before(struct bytes text)
{
	if (!text.len || text.p[text.len - 1] < 'A' || text.p[text.len - 1] > 'Z')
		return 0;
	for (size_t i = 0; i < COUNT_OF(usual_methods); i++)
		if (bytes_ends(text, bytes_of(usual_methods[i])))
			return strlen(usual_methods[i]);
	return 0;
}

bool http_method_is_usual(struct bytes method)
{
	return usual_method_before(method) == method.len;
}

static bool begins_usual_method(struct bytes text)
{
	for (size_t i = 0; i < COUNT_OF(usual_methods); i++)
		if (bytes_starts(bytes_of(usual_methods[i]), text))
			return true;
	return false;
}

static bool looks_like_target(struct bytes method, struct bytes target)
{
	return bytes_starts(target, BYTES("/")) || bytes_starts_nocase(target, BYTES("http:")) ||
	       bytes_starts_nocase(target, BYTES("https:")) ||
	       (bytes_equal(method, BYTES("CONNECT")) && bytes_find(target, ':') < target.len);
}

/* Such as RTSP/1.0. */
static bool is_foreign_version(struct bytes word)
{
	struct bytes name = leading_token(word), rest = bytes_after(word, name.len);

	return name.len && rest.len == 4 && rest.p[0] == '/' && rest.p[2] == '.';
}

bool http_read_request_line(struct bytes line, bool cut, struct http_request_line *out)
{
	line = without_blanks(line);
	struct bytes method = leading_token(line), rest = bytes_after(line, method.len);
	if (!method.len || !rest.len || !is_blank(rest.p[0]))
		return false;
	rest = without_blanks(rest);
	struct bytes word = last_word(rest);
	struct bytes before = without_blanks(bytes_first(rest, rest.len - word.len));

	*out = (struct http_request_line){ .method = method, .target = rest };
	if (before.len && bytes_starts_nocase(word, BYTES("HTTP/"))) {
		out->target = before;
		out->version = bytes_after(word, 5);
		/* HTTP/2's preface only looks like a request (RFC 9113, 3.4). */
		return !bytes_equal(method, BYTES("PRI")) || !bytes_equal(before, BYTES("*"));
	}
	if (cut && before.len && bytes_starts(BYTES("HTTP/"), word))
		out->target = before;
	else if (before.len && is_foreign_version(word))
		return false;
	return (cut || http_method_is_usual(method)) && looks_like_target(method, out->target);
}

unsigned http_read_status_line(struct bytes line)
{
	struct bytes rest = without_blanks(line);
	uint64_t status;

	if (!bytes_starts_nocase(rest, BYTES("HTTP/")))
		return 0;
	bytes_split(&rest, ' ');
	rest = bytes_first(without_blanks(rest), 3);
	return bytes_to_number(rest, 999, &status) && status >= 100 ? (unsigned)status : 0;
}

size_t http_find_start(struct bytes line, enum side side)
{
	if (side == SIDE_SERVER)
		return bytes_search(line, BYTES("HTTP/1."));
	for (size_t at = bytes_find(line, ' '); at < line.len;
	     at += 1 + bytes_find(bytes_after(line, at + 1), ' ')) {
		size_t length = usual_method_before(bytes_first(line, at));
		struct bytes target = bytes_first(bytes_after(line, at + 1), 256);

		if (length && looks_like_target(bytes_make(line.p + at - length, length), target))
			return at - length;
	}
	return line.len;
}

/* Later in a stream, a word and a space prove nothing. */
static enum verdict probe_later(struct bytes data, enum position at)
{
	struct bytes token = leading_token(data);
	struct http_request_line line;

	if (token.len && token.len == data.len && begins_usual_method(token))
		return VERDICT_MORE;
	if (token.len && token.len < data.len && data.p[token.len] == ' ') {
		struct bytes first = bytes_first(data, bytes_find(data, '\n'));

		if (http_method_is_usual(token) ||
		    (http_read_request_line(first, false, &line) && line.version.p))
			return VERDICT_CLIENT;
	}
	if (at == POSITION_RESYNC && http_find_start(data, SIDE_CLIENT) < data.len)
		return VERDICT_CLIENT;
	return VERDICT_NO;
}

enum verdict http_probe_request(struct bytes data, enum position at)
{
	if (at != POSITION_START)
		return probe_later(data, at);
	/* Servers ignore empty lines before a request (RFC 9112, 2.2), and so does the reader. */
	if (data.p[0] == '\n' || is_blank(data.p[0]))
		return VERDICT_CLIENT;
	struct bytes token = leading_token(data);
	if (token.len == data.len)
		return VERDICT_MORE;
	return token.len && is_blank(data.p[token.len]) ? VERDICT_CLIENT : VERDICT_NO;
}

bool http_next_header(struct bytes *rest, struct http_header *out)
{
	while (rest->len) {
		size_t end = bytes_find(*rest, '\n');

		while (end + 1 < rest->len && (rest->p[end + 1] == ' ' || rest->p[end + 1] == '\t'))
			end += 1 + bytes_find(bytes_after(*rest, end + 1), '\n');
		out->line = bytes_trim(bytes_first(*rest, end));
		*rest = bytes_after(*rest, end + 1);
		if (!out->line.len)
			continue;
		out->value = out->line;
		out->name = bytes_trim(bytes_split(&out->value, ':'));
		out->value = bytes_trim(out->value);
		return true;
	}
	return false;
}

/* A repeated length may come as several headers or as a list. The first one holds. */
static void note_length(struct http_framing *framing, struct bytes list)
{
	do {
		struct bytes item = bytes_trim(bytes_split(&list, ','));
		uint64_t length;

		if (!bytes_to_number(bytes_after(item, bytes_starts(item, BYTES("+"))), BODY_MAX,
		                     &length) ||
		    (framing->has_length && framing->length != length)) {
			framing->contradictory = true;
		} else {
			framing->length = length;
			framing->has_length = true;
		}
	} while (list.len);
}

void http_note_framing(struct http_framing *framing, const struct http_header *header)
{
	if (bytes_equal_nocase(header->name, BYTES("content-length")))
		note_length(framing, header->value);
	else if (bytes_equal_nocase(header->name, BYTES("transfer-encoding")))
		framing->chunked |= bytes_ends_nocase(header->value, BYTES("chunked"));
	else if (bytes_equal_nocase(header->name, BYTES("expect")))
		framing->expects_continue = true;
}

bool http_header_is_essential(struct bytes line)
{
	struct bytes name = bytes_trim(bytes_split(&line, ':'));

	return bytes_equal_nocase(name, BYTES("host")) ||
	       bytes_equal_nocase(name, BYTES("content-length")) ||
	       bytes_equal_nocase(name, BYTES("transfer-encoding"));
}
