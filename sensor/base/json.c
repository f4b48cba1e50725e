#include "base/json.h"

#include <endian.h>
#include <errno.h>

#include "base/json_write.h"
#include "base/text.h"

#define EACH_BYTE(b) (UINT64_C(0x0101010101010101) * (b))

struct scan {
	const uint8_t *at, *end;
	struct json_parser *parser;
	size_t newlines;
};

static int fail(struct scan *s, const char *problem)
{
	bool ended = s->at >= s->end;

	s->parser->problem = ended ? "the text ends inside the value" : problem;
	return ended ? -ENODATA : -EBADMSG;
}

/* The next byte that is no white space, or 0 at the end. */
static inline uint8_t peek(struct scan *s)
{
	for (; s->at < s->end; s->at++) {
		uint8_t c = *s->at;

		if (c > ' ' || (c != ' ' && c != '\n' && c != '\r' && c != '\t'))
			return c;
		s->newlines += c == '\n';
	}
	return 0;
}

/* The first quote, backslash or line feed, eight bytes at a time. */
static inline const uint8_t *skip_plain(const uint8_t *at, const uint8_t *end)
{
	for (; end - at >= 8; at += 8) {
		uint64_t word;

		memcpy(&word, at, 8);
		word = le64toh(word);
		uint64_t quote = word ^ EACH_BYTE('"'), slash = word ^ EACH_BYTE('\\');
		uint64_t feed = word ^ EACH_BYTE('\n');
		uint64_t zeroes =
			((quote - EACH_BYTE(1)) | (slash - EACH_BYTE(1)) | (feed - EACH_BYTE(1))) &
			~word & EACH_BYTE(0x80);
		if (zeroes)
			return at + __builtin_ctzll(zeroes) / 8;
	}
	while (at < end && *at != '"' && *at != '\\' && *at != '\n')
		at++;
	return at;
}

/* The code unit of "\uXXXX", or -1. */
static int32_t code_unit(const uint8_t *at, const uint8_t *end)
{
	int32_t unit = 0;

	if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
		return -1;
	for (int i = 2; i < 6; i++) {
		int digit = ascii_hex_value(at[i]);
		if (digit < 0)
			return -1;
		unit = unit << 4 | digit;
	}
	return unit;
}

/* Joins a surrogate pair, and returns how many of the two units it used. */
static size_t join_units(uint16_t unit, uint16_t next, uint32_t *code_point)
{
	if (unit >> 10 == 0x36 && next >> 10 == 0x37) {
		*code_point = 0x10000 + ((unit & 0x3ffu) << 10 | (next & 0x3ffu));
		return 2;
	}
	*code_point = unit >> 11 == 0x1b ? 0xfffd : unit;
	return 1;
}

/* The byte that json_string() spelt as \uFFFD\\xNN, or -1. */
static int spelt_byte(const uint8_t *at, const uint8_t *end)
{
	struct bytes text = bytes_make(at, (size_t)(end - at));

	if (!bytes_starts(text, BYTES(JSON_BYTE_ESCAPE)))
		return -1;
	return text_high_byte(bytes_after(text, strlen(JSON_BYTE_ESCAPE)));
}

/* Writes what the escape at s->at stands for. Returns its length, or 0 if it is no escape. */
static size_t unescape_one(struct scan *s, const uint8_t *end, uint8_t *out)
{
	static const char letters[] = "\\\"/bfnrt", values[] = "\\\"/\b\f\n\r\t";

	for (size_t i = 0; letters[i]; i++) {
		if (s->at[1] == (uint8_t)letters[i]) {
			s->at += 2;
			*out = (uint8_t)values[i];
			return 1;
		}
	}
	int byte = spelt_byte(s->at, end);
	if (byte >= 0) {
		s->at += strlen(JSON_BYTE_ESCAPE) + 2;
		*out = (uint8_t)byte;
		return 1;
	}
	int32_t unit = code_unit(s->at, end);
	if (unit < 0)
		return 0;
	int32_t next = code_unit(s->at + 6, end);
	uint32_t code_point;
	s->at += 6 * join_units((uint16_t)unit, next < 0 ? 0 : (uint16_t)next, &code_point);
	return text_encode(code_point, out);
}

/* No escape is shorter than what it stands for, so the result fits in the same length. */
static int unescape(struct scan *s, const uint8_t *end, struct bytes *out)
{
	uint8_t *text = arena_alloc(&s->parser->strings, (size_t)(end - s->at)), *to = text;

	if (!text)
		return -ENOMEM;
	while (s->at < end) {
		const uint8_t *stop = skip_plain(s->at, end);

		to = mempcpy(to, s->at, (size_t)(stop - s->at));
		s->at = stop;
		if (stop == end)
			break;
		size_t len = unescape_one(s, end, to);
		if (!len)
			return fail(s, "an unknown escape; a backslash is written \\\\");
		to += len;
	}
	*out = bytes_make(text, (size_t)(to - text));
	return 0;
}

/* Control characters pass, as loggers write them. A line feed means that a line was cut. */
static inline int read_string(struct scan *s, struct bytes *out)
{
	const uint8_t *start = ++s->at, *end = skip_plain(start, s->end);
	bool escaped = false;

	while (s->end - end >= 2 && *end == '\\' && end[1] != '\n') {
		escaped = true;
		end = skip_plain(end + 2, s->end);
	}
	if (end == s->end || *end != '"') {
		s->at = end + (end < s->end && *end == '\\');
		return fail(s, "the line ends inside a string");
	}
	*out = bytes_make(start, (size_t)(end - start));
	int err = escaped ? unescape(s, end, out) : 0;
	if (!err)
		s->at = end + 1;
	return err;
}

static bool skip_digits(struct scan *s)
{
	const uint8_t *start = s->at;

	while (s->at < s->end && ascii_is_digit(*s->at))
		s->at++;
	return s->at > start;
}

static bool skip_byte(struct scan *s, uint8_t c)
{
	bool there = s->at < s->end && ascii_lower(*s->at) == c;

	s->at += there;
	return there;
}

static int read_number(struct scan *s)
{
	skip_byte(s, '-');
	bool good = skip_byte(s, '0') || skip_digits(s);
	if (good && skip_byte(s, '.'))
		good = skip_digits(s);
	if (good && skip_byte(s, 'e')) {
		if (!skip_byte(s, '+'))
			skip_byte(s, '-');
		good = skip_digits(s);
	}
	return good ? 0 : fail(s, "expected a value");
}

static int read_word(struct scan *s, const char *word)
{
	for (; *word; word++, s->at++)
		if (s->at == s->end || *s->at != (uint8_t)*word)
			return fail(s, "expected a value");
	return 0;
}

static int read_scalar(struct scan *s, uint8_t first, struct json_node *node)
{
	const uint8_t *start = s->at;
	int err;

	if (first == '"') {
		node->type = JSON_STRING;
		return read_string(s, &node->text);
	}
	if (first == 't' || first == 'f') {
		node->type = JSON_BOOL;
		err = read_word(s, first == 't' ? "true" : "false");
	} else if (first == 'n') {
		node->type = JSON_NULL;
		err = read_word(s, "null");
	} else if (first == 'N') {
		*node = (struct json_node){ node->key, BYTES("null"), JSON_NULL, 1 };
		return read_word(s, "NaN");
	} else if (first == 'I' || (first == '-' && s->end - s->at > 1 && s->at[1] == 'I')) {
		node->type = JSON_STRING;
		err = read_word(s, first == 'I' ? "Infinity" : "-Infinity");
	} else {
		node->type = JSON_NUMBER;
		err = read_number(s);
	}
	node->text = bytes_make(start, (size_t)(s->at - start));
	return err;
}

static int read_key(struct scan *s, struct bytes *key)
{
	if (peek(s) != '"')
		return fail(s, "expected a key in double quotes");
	int err = read_string(s, key);
	if (err)
		return err;
	if (peek(s) != ':')
		return fail(s, "expected a colon");
	s->at++;
	return 0;
}

static int read_value(struct scan *s, struct bytes key, unsigned depth);

static int read_children(struct scan *s, bool object, unsigned depth)
{
	uint8_t closer = object ? '}' : ']';

	if (depth == JSON_MAX_DEPTH)
		return fail(s, "nested more than 64 deep");
	s->at++;
	for (bool more = peek(s) != closer; more; s->at += more) {
		struct bytes key = { 0 };
		int err = object ? read_key(s, &key) : 0;

		if (err || (err = read_value(s, key, depth + 1)))
			return err;
		more = peek(s) == ',';
	}
	if (peek(s) != closer)
		return fail(s, object ? "expected a comma or }" : "expected a comma or ]");
	s->at++;
	return 0;
}

static struct json_node *node_at(const struct json_parser *p, size_t offset)
{
	return (struct json_node *)(void *)(p->nodes.p + offset);
}

static int read_value(struct scan *s, struct bytes key, unsigned depth)
{
	struct buffer *nodes = &s->parser->nodes;
	size_t offset = nodes->len;
	uint8_t first = peek(s);

	if (!buffer_reserve(nodes, sizeof(struct json_node)))
		return -ENOMEM;
	nodes->len += sizeof(struct json_node);
	struct json_node *node = node_at(s->parser, offset);
	*node = (struct json_node){ .key = key, .size = 1 };
	if (first != '{' && first != '[')
		return read_scalar(s, first, node);
	node->type = first == '{' ? JSON_OBJECT : JSON_ARRAY;
	int err = read_children(s, first == '{', depth);
	node_at(s->parser, offset)->size = (uint32_t)((nodes->len - offset) / sizeof(*node));
	return err;
}

int json_parse(struct json_parser *p, struct bytes text, const struct json_node **root)
{
	if (!text.p)
		text = BYTES("");
	struct scan s = { text.p, text.p + text.len, p, 0 };

	buffer_clear(&p->nodes);
	arena_reset(&p->strings);
	p->problem = "out of memory";
	int err = read_value(&s, bytes_make(NULL, 0), 0);
	p->length = (size_t)(s.at - text.p);
	p->newlines = s.newlines;
	if (!err)
		*root = node_at(p, 0);
	return err;
}

void json_parser_free(struct json_parser *p)
{
	buffer_free(&p->nodes);
	arena_free(&p->strings);
}

const struct json_node *json_member(const struct json_node *object, struct bytes key)
{
	JSON_EACH(member, object)
		if (member->key.p && bytes_equal(member->key, key))
			return member;
	return NULL;
}
