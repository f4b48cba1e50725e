/*
 * The combined and common access logs of nginx, Apache, Squid and HAProxy, with what is usually
 * added in front and behind. An addition of unknown meaning is kept as `extra`.
 */
#include "source/logs/formats/access.h"
#include "source/logs/formats/columns.h"
#include "source/logs/formats/log_format.h"

struct line {
	struct bytes front, time, request, status, rest;
};

struct front {
	struct bytes vhost, clients, peer, ident, user;
};

static bool is_address(struct bytes text)
{
	return address_parse(text, &(struct address){ 0 });
}

/* The date is the first text in brackets with a quote behind it. */
static bool split_line(struct bytes text, struct line *out)
{
	size_t end = bytes_search(text, BYTES("] \"")),
	       start = bytes_find_last(bytes_first(text, end), '[');

	if (end == text.len || start == end || !start || text.p[start - 1] != ' ' ||
	    !ascii_is_digit(text.p[start + 1]))
		return false;
	out->front = bytes_trim(bytes_first(text, start));
	out->time = bytes_after(bytes_first(text, end), start + 1);
	out->rest = bytes_after(text, end + 2);
	return access_take_request(&out->rest, &out->request, &out->status);
}

/* One word, or several that commas join. */
static struct bytes take_list(struct bytes *rest)
{
	struct bytes all = bytes_trim(*rest), left = all, word;

	do
		word = bytes_split(&left, ' ');
	while (left.len && (bytes_ends(word, BYTES(",")) || bytes_starts(left, BYTES(", "))));
	*rest = bytes_trim(left);
	return bytes_trim(bytes_first(all, all.len - left.len));
}

static bool is_list(struct bytes text)
{
	return bytes_find(text, ',') < text.len;
}

/* [VHOST] CLIENT[, CLIENT...] [PEER] IDENT USER. The client chooses the user, spaces included. */
static bool split_front(struct bytes text, struct front *out)
{
	*out = (struct front){ .clients = take_list(&text) };
	struct bytes after = text, second = take_list(&after);

	if (bytes_find(after, ' ') < after.len && !bytes_equal(second, BYTES("-"))) {
		text = after;
		if (is_list(out->clients) || is_address(out->clients)) {
			out->peer = second;
		} else {
			out->vhost = out->clients;
			out->clients = second;
		}
	}
	out->ident = bytes_split(&text, ' ');
	out->user = text;
	return bytes_equal(out->ident, BYTES("-")) ||
	       (text.len && bytes_find(text, ' ') == text.len && !is_address(out->ident));
}

static bool recognise_line(struct bytes text)
{
	struct line line;

	return split_line(text, &line) && split_front(line.front, &(struct front){ 0 });
}

static bool put_front(struct record *r, struct access *a, struct bytes text)
{
	struct front front;

	if (!split_front(text, &front)) {
		/* A forwarded-for header in front holds whatever the client likes. */
		columns_put(r, BYTES("front"), text);
		return bytes_search(text, BYTES(" - ")) < text.len;
	}
	access_put(r, a, ACCESS_HOST, BYTES("vhost"), front.vhost);
	access_put(r, a, ACCESS_CLIENT, BYTES("client"), front.clients);
	columns_put(r, BYTES("peer"), front.peer);
	columns_put(r, BYTES("ident"), front.ident);
	columns_put(r, BYTES("user"), front.user);
	return true;
}

static bool fits(struct bytes text, const char *characters)
{
	for (size_t i = 0; i < text.len; i++)
		if (!text.p[i] || !strchr(characters, text.p[i]))
			return false;
	return text.len;
}

/* What ingress-nginx adds. Each upstream value is a list if the request was tried again. */
static bool put_ingress(struct record *r, struct access *a, struct bytes rest)
{
	if (!bytes_glob(BYTES("* *.* [*] [*] *"), rest))
		return false;
	columns_put_words(r, "request_length request_time", &rest);
	for (int i = 0; i < 2; i++) {
		bytes_split(&rest, '[');
		columns_put(r,
		            i ? BYTES("proxy_alternative_upstream_name")
		              : BYTES("proxy_upstream_name"),
		            bytes_split(&rest, ']'));
	}
	access_put(r, a, ACCESS_UPSTREAM, BYTES("upstream_addr"), take_list(&rest));
	columns_put(r, BYTES("upstream_response_length"), take_list(&rest));
	columns_put(r, BYTES("upstream_response_time"), take_list(&rest));
	columns_put(r, BYTES("upstream_status"), take_list(&rest));
	columns_put_words(r, "req_id", &rest);
	return true;
}

/* What HAProxy's `option httplog clf` adds. */
static bool put_haproxy(struct record *r, struct access *a, struct bytes rest)
{
	struct bytes port = bytes_split(&rest, ' '), milliseconds = bytes_split(&rest, ' ');

	if (!columns_is_number(port) || milliseconds.len != 3 || !columns_is_number(milliseconds) ||
	    !bytes_glob(BYTES("\"*\" \"*\" \"*\" * * * * * *"), rest))
		return false;
	access_put(r, a, ACCESS_CLIENT_PORT, BYTES("client_port"), port);
	columns_put_words(r, "frontend backend server", &rest);
	return true;
}

/* Squid ends with RESULT:HIERARCHY, and escapes nothing in the two headers before that. */
static bool put_squid(struct record *r, struct access *a, struct bytes rest)
{
	size_t blank = bytes_find_last(rest, ' ');
	struct bytes word = bytes_after(rest, blank < rest.len ? blank + 1 : 0),
		     headers = bytes_trim(bytes_first(rest, rest.len - word.len));
	size_t between = bytes_search(headers, BYTES("\" \""));

	if (!fits(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_:") || bytes_find(word, ':') == word.len)
		return false;
	if (between + 3 < headers.len) {
		access_put(r, a, ACCESS_REFERRER, BYTES("referer"),
		           bytes_after(bytes_first(headers, between), 1));
		access_put(r, a, ACCESS_USER_AGENT, BYTES("user_agent"),
		           bytes_after(bytes_first(headers, headers.len - 1), between + 3));
	}
	columns_put(r, BYTES("result"), bytes_split(&word, ':'));
	access_put(r, a, ACCESS_HIERARCHY, BYTES("hierarchy"), word);
	a->outgoing = true;
	return true;
}

/* NAME=VALUE, with or without quotes. */
static bool put_pair(struct record *r, struct access *a, struct bytes *rest)
{
	struct bytes value = *rest, name = bytes_split(&value, '=');

	if (!value.len || !fits(name, "abcdefghijklmnopqrstuvwxyz_"))
		return false;
	*rest = value;
	value = value.p[0] == ' ' ? BYTES("-") : columns_next_word(rest);
	access_put(r, a, access_part_named(name), name, columns_unescape(r, value));
	return true;
}

static bool is_forwarded_for(struct bytes text)
{
	return is_list(text)
	               ? is_address(bytes_trim(bytes_after(text, bytes_find_last(text, ',') + 1)))
	               : is_address(text);
}

static void put_additions(struct record *r, struct access *a, struct bytes rest)
{
	size_t times = 0;

	if (!rest.len || put_ingress(r, a, rest) || put_haproxy(r, a, rest))
		return;
	for (size_t n = 0; n < COLUMNS_MAX && (rest = bytes_trim(rest)).len; n++) {
		if (put_pair(r, a, &rest))
			continue;
		bool quoted = rest.p[0] == '"';
		struct bytes word =
			quoted ? columns_unescape(r, columns_next_word(&rest)) : take_list(&rest);

		if (!n && is_forwarded_for(word))
			access_put(r, a, ACCESS_FORWARDED_FOR, BYTES("forwarded_for"), word);
		else if (times < 2 && fits(word, "0123456789.") &&
		         bytes_find(word, '.') + 4 == word.len)
			columns_put(r,
			            times++ ? BYTES("upstream_response_time")
			                    : BYTES("request_time"),
			            word);
		else
			columns_put(r, BYTES("extra"), word);
	}
}

/* The size and the two headers count only where they stand as the format has them. */
static void put_rest(struct record *r, struct access *a, struct bytes rest)
{
	struct bytes after = rest, size = bytes_split(&after, ' ');

	if (columns_is_number(size) || bytes_equal(size, BYTES("-"))) {
		access_put(r, a, ACCESS_BYTES, BYTES("bytes"), size);
		rest = after;
	}
	if (put_squid(r, a, rest = bytes_trim(rest)))
		return;
	after = rest;
	struct bytes referrer = columns_next_word(&after);
	if (bytes_starts(rest, BYTES("\"")) && bytes_starts(bytes_trim(after), BYTES("\""))) {
		access_put(r, a, ACCESS_REFERRER, BYTES("referer"), columns_unescape(r, referrer));
		access_put(r, a, ACCESS_USER_AGENT, BYTES("user_agent"),
		           columns_unescape(r, columns_next_word(&after)));
		rest = after;
	}
	put_additions(r, a, bytes_trim(rest));
}

static void read_line(struct record *r, void *state, struct bytes text)
{
	struct access a = { 0 };
	struct line line;

	(void)state;
	if (!split_line(text, &line) || !put_front(r, &a, line.front)) {
		r->problem = "expected a client, a [date], a \"request\" and a status; for another "
			     "layout, give --log-format the server's format string";
		return;
	}
	access_put(r, &a, ACCESS_TIME, BYTES("time"), line.time);
	access_put(r, &a, ACCESS_REQUEST, BYTES("request"), columns_unescape(r, line.request));
	access_put(r, &a, ACCESS_STATUS, BYTES("status"), line.status);
	put_rest(r, &a, line.rest);
	access_convert(r, &a);
}

const struct log_format log_format_combined = { .name = "combined",
	                                        .recognise_line = recognise_line,
	                                        .read_line = read_line };
