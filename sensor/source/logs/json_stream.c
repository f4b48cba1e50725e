#include "source/logs/json_stream.h"

#define BOM "\xef\xbb\xbf"
#define MAX_OPENING 256 /* bytes before the first member of a Records array */

static bool starts_object(struct bytes b)
{
	struct bytes inside = bytes_trim(bytes_after(b, 1));

	return bytes_starts(b, BYTES("{")) &&
	       (!inside.len || inside.p[0] == '"' || inside.p[0] == '}');
}

bool json_stream_recognise(struct bytes start)
{
	struct bytes member = bytes_trim(bytes_after(start, 1));

	return starts_object(start) || (bytes_starts(start, BYTES("[")) &&
	                                (starts_object(member) || bytes_equal(member, BYTES("]"))));
}

void json_stream_free(struct json_stream *s)
{
	json_parser_free(&s->parser);
}

/* Also between objects: an array's punctuation, RFC 7464's separator, a crash's zero bytes. */
static bool is_filler(uint8_t c)
{
	return c == ' ' || c == '\n' || c == '\r' || c == '\t' || c == ',' || c == '[' ||
	       c == ']' || c == 0x1e || c == 0;
}

/* Leaves in *b what follows the filler; nothing at the end of the input. */
static int skip_filler(struct json_stream *s, struct bytes *b, struct error *error)
{
	for (size_t want = 1;;) {
		int err = text_input_peek(s->text, want, b, error);
		size_t n = 0;

		for (; n < b->len && is_filler(b->p[n]); n++) {
			s->line += b->p[n] == '\n';
			s->separated |= b->p[n] == ',';
			s->indent = b->p[n] == '\n' ? 0 : s->indent + 1;
		}
		*b = bytes_after(*b, n);
		bool mark = bytes_starts(*b, BYTES(BOM)); /* of files that were joined */
		text_input_consume(s->text, n + (mark ? strlen(BOM) : 0));
		if (b->len && b->len < strlen(BOM) && b->p[0] == (uint8_t)BOM[0] && want == 1)
			want = strlen(BOM);
		else if (mark || (n && !b->len))
			want = 1;
		else
			return b->len ? 0 : err;
	}
}

/* How far a broken object has been passed over. */
struct broken_object {
	size_t depth;
	bool in_string, escaped;
};

/* Whether the byte closes the object. */
static bool ends_broken_object(struct broken_object *w, uint8_t c)
{
	bool escaped = w->escaped;

	w->escaped = w->in_string && !escaped && c == '\\';
	w->in_string ^= c == '"' && !escaped;
	w->depth += !w->in_string && c == '{';
	return !w->in_string && c == '}' && w->depth && --w->depth == 0;
}

/* Stops at the line's end, or where `w` (which may be NULL) closes. Returns 1 for the latter. */
static int skip_line(struct json_stream *s, struct broken_object *w, struct error *error)
{
	for (;;) {
		struct bytes b;
		int err = text_input_peek(s->text, 1, &b, error);
		size_t end = bytes_find(b, '\n');

		for (size_t i = 0; w && i < end; i++) {
			if (ends_broken_object(w, b.p[i])) {
				text_input_consume(s->text, i + 1);
				return 1;
			}
		}
		text_input_consume(s->text, end);
		if (end < b.len || !b.len)
			return err;
	}
}

/*
 * A broken object ends where its braces close. If it was cut, they never do: then the next one
 * begins on a line that is indented no further than it was.
 */
static void skip_broken(struct json_stream *s, bool was_object, struct error *error)
{
	size_t indent = s->indent;
	struct broken_object w = { 0 };
	struct bytes b;

	while (!skip_line(s, was_object ? &w : NULL, error) && was_object &&
	       !skip_filler(s, &b, error) && b.len &&
	       (s->indent > indent || b.p[0] == '}' || b.p[0] == '"'))
		w.in_string = w.escaped = false;
}

static int parse_object(struct json_stream *s, struct bytes b, struct json_item *item,
                        struct error *error)
{
	int result;

	for (;;) {
		size_t had = b.len;

		result = json_parse(&s->parser, bytes_first(b, JSON_STREAM_MAX_RECORD),
		                    &item->object);
		if (result != -ENODATA || had >= JSON_STREAM_MAX_RECORD)
			break;
		/* Asking for one more byte keeps a pipe prompt; for a large object, it would be
		 * slow. */
		int err = text_input_peek(s->text, had < (64 << 10) ? had + 1 : had * 2, &b, error);
		if (b.len == had && err)
			return err;
		if (b.len == had)
			break;
	}
	if (result == -ENOMEM)
		return error_no_memory(error);
	if (result)
		item->problem = result == -ENODATA && b.len >= JSON_STREAM_MAX_RECORD
		                        ? "the record is larger than 4 MiB"
		                        : s->parser.problem;
	return 0;
}

void json_stream_release(struct json_stream *s)
{
	text_input_consume(s->text, s->pending);
	s->pending = 0;
}

/* The length of '{"Records": [' before an object or the array's end; 0; or SIZE_MAX if cut. */
static size_t records_opening(struct bytes b)
{
	static const char *const tokens[] = { "{", "\"Records\"", ":", "[", "" };
	struct bytes rest = b;

	for (size_t i = 0; i < COUNT_OF(tokens); i++) {
		while (rest.len && rest.p[0] <= ' ')
			rest = bytes_after(rest, 1);
		struct bytes token = bytes_of(tokens[i]), there = bytes_first(rest, token.len);
		if (there.len && !bytes_starts(token, there))
			return 0;
		if (there.len == rest.len)
			return SIZE_MAX;
		rest = bytes_after(rest, token.len);
	}
	return rest.p[0] == '{' || rest.p[0] == ']' ? b.len - rest.len : 0;
}

/* The array's members are read one by one, so it may have any size. 1 if it begins here. */
static int enter_records(struct json_stream *s, struct bytes *b, struct error *error)
{
	size_t length;

	while ((length = records_opening(bytes_first(*b, MAX_OPENING))) == SIZE_MAX) {
		size_t had = b->len;
		int err = had < MAX_OPENING ? text_input_peek(s->text, had + 1, b, error) : 0;

		if (b->len == had)
			return err;
	}
	if (!length)
		return 0;
	for (size_t i = 0; i < length; i++) {
		s->line += b->p[i] == '\n';
		s->indent = b->p[i] == '\n' ? 0 : s->indent + 1;
	}
	text_input_consume(s->text, length);
	s->in_records = s->separated = true;
	return 1;
}

/* Passes the end of the object around the array, and members such as a token for the next page. */
static int leave_records(struct json_stream *s, struct error *error)
{
	struct broken_object w = { .depth = 1 };
	struct bytes b;
	int got;

	s->in_records = false;
	while (!(got = skip_line(s, &w, error)) && !(got = skip_filler(s, &b, error)) && b.len &&
	       (s->indent || b.p[0] != '{'))
		w.in_string = w.escaped = false;
	return got < 0 ? got : 1;
}

/* Leaves in *b what should be the next object; nothing at the end of the input. */
static int find_object(struct json_stream *s, struct bytes *b, struct error *error)
{
	int got;

	do {
		if ((got = skip_filler(s, b, error)) || !b->len)
			return got;
		/* An object with no comma before it follows an array that was cut short. */
		s->in_records &= s->separated || b->p[0] != '{';
		if (!s->in_records)
			got = enter_records(s, b, error);
		else if (b->p[0] == '}' || b->p[0] == '"')
			got = leave_records(s, error);
	} while (got > 0);
	return got;
}

int json_stream_next(struct json_stream *s, struct json_item *item, struct error *error)
{
	struct bytes b;

	json_stream_release(s);
	int err = find_object(s, &b, error);
	if (err || !b.len)
		return err;
	*item = (struct json_item){ .line = s->line };
	bool is_object = b.p[0] == '{';
	if (!is_object)
		item->problem = "expected a JSON object";
	else if ((err = parse_object(s, b, item, error)))
		return err;
	if (item->problem) {
		/* A failure of the input comes again with the next call. */
		skip_broken(s, is_object, error);
		return 1;
	}
	s->separated = false;
	s->pending = s->parser.length;
	s->line += s->parser.newlines;
	return 1;
}
