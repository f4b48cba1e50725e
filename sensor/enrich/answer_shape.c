#define ZLIB_CONST
#include "enrich/answer_shape.h"

#include <brotli/decode.h>
#include <errno.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

#include "base/json.h"

#define LONGEST_LISTED 64 /* bytes of a body that a shape spells in hex */
#define GZIP_OR_ZLIB (MAX_WBITS + 32)
#define BROTLI_BLOCK_BYTES ((size_t)2 << 20)
#define ZSTD_WINDOW_LOG 23 /* the most that HTTP allows (RFC 9659) */

static size_t inflate_start(struct bytes data, int window_bits, uint8_t *room)
{
	z_stream z = { .next_in = data.p, .avail_in = (uInt)data.len };

	if (inflateInit2(&z, window_bits) != Z_OK)
		return 0;
	z.next_out = room;
	z.avail_out = ANSWER_SHAPE_BYTES;
	inflate(&z, Z_SYNC_FLUSH);
	inflateEnd(&z);
	return ANSWER_SHAPE_BYTES - z.avail_out;
}

static size_t unzstd_start(struct bytes data, void *room)
{
	ZSTD_DCtx *context = ZSTD_createDCtx();
	ZSTD_inBuffer in = { data.p, data.len, 0 };
	ZSTD_outBuffer out = { room, ANSWER_SHAPE_BYTES, 0 };

	if (!context)
		return 0;
	ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG);
	ZSTD_decompressStream(context, &out, &in);
	ZSTD_freeDCtx(context);
	return out.pos;
}

/* Brotli fills its window before it gives a byte, so the window's size bounds the work. */
static void *allocate_block(void *opaque, size_t size)
{
	(void)opaque;
	return size <= BROTLI_BLOCK_BYTES ? malloc(size) : NULL;
}

static void free_block(void *opaque, void *block)
{
	(void)opaque;
	free(block);
}

/* Its `p` is NULL if the data cannot be read. */
static struct bytes unbrotli_start(struct bytes data, uint8_t *room)
{
	BrotliDecoderState *state = BrotliDecoderCreateInstance(allocate_block, free_block, NULL);
	size_t left = ANSWER_SHAPE_BYTES;
	uint8_t *out = room;

	if (!state)
		return bytes_make(NULL, 0);
	bool failed = BrotliDecoderDecompressStream(state, &data.len, &data.p, &left, &out, NULL) ==
	              BROTLI_DECODER_RESULT_ERROR;
	BrotliDecoderDestroyInstance(state);
	return failed ? bytes_make(NULL, 0) : bytes_make(room, ANSWER_SHAPE_BYTES - left);
}

struct bytes answer_shape_decode(struct bytes content_encoding, struct bytes data,
                                 uint8_t room[ANSWER_SHAPE_BYTES])
{
	if (!data.len)
		return BYTES("");
	if (!content_encoding.len || bytes_equal_nocase(content_encoding, BYTES("identity")))
		return data;
	if (bytes_equal_nocase(content_encoding, BYTES("zstd")))
		return bytes_make(room, unzstd_start(data, room));
	if (bytes_equal_nocase(content_encoding, BYTES("br")))
		return unbrotli_start(data, room);
	if (!bytes_ends_nocase(content_encoding, BYTES("gzip")) &&
	    !bytes_equal_nocase(content_encoding, BYTES("deflate")))
		return bytes_make(NULL, 0);
	size_t len = inflate_start(data, GZIP_OR_ZLIB, room);
	/* Some servers send deflate without its zlib wrapper. */
	return bytes_make(room, len ? len : inflate_start(data, -MAX_WBITS, room));
}

/* Makes the start of a JSON text whole: drops an unfinished member, and closes what is open. */
static void close_json(struct buffer *out, struct bytes text)
{
	uint8_t closers[JSON_MAX_DEPTH], previous = 0;
	size_t depth = 0, keep = 0;
	bool in_string = false, kept_quote = false;

	for (size_t i = 0; i < text.len && depth < JSON_MAX_DEPTH; i++) {
		uint8_t c = text.p[i];

		if (in_string) {
			i += c == '\\';
			in_string = c != '"';
			continue;
		}
		in_string = c == '"';
		if (c == '{' || c == '[')
			closers[depth++] = c == '{' ? '}' : ']';
		else if (c == '}' || c == ']')
			depth -= depth > 0;
		if ((c && strchr("{[]},", c)) || (in_string && previous == ':')) {
			keep = i + (c != ',');
			kept_quote = in_string;
		}
		if (c > ' ')
			previous = c;
	}
	buffer_add(out, bytes_first(text, keep));
	if (kept_quote)
		buffer_add_byte(out, '"');
	while (depth)
		buffer_add_byte(out, closers[--depth]);
}

/* In an array, a path goes on in the first element. */
static const struct json_node *follow(const struct json_node *node, struct bytes path)
{
	while (node && path.len) {
		if (node->type == JSON_ARRAY)
			node = node->size > 1 ? node + 1 : NULL;
		if (!node || node->type != JSON_OBJECT)
			return NULL;
		node = json_member(node, bytes_split(&path, '.'));
	}
	return node;
}

static bool names_member(struct bytes shape, struct bytes key)
{
	while (shape.len) {
		struct bytes term = bytes_split(&shape, ' '), path = bytes_split(&term, '=');

		if (bytes_equal(bytes_split(&path, '.'), key))
			return true;
	}
	return false;
}

static bool term_holds(const struct json_node *root, struct bytes term, struct bytes shape)
{
	if (bytes_equal(term, BYTES("!*"))) {
		JSON_EACH(member, root)
			if (!names_member(shape, member->key))
				return false;
		return true;
	}
	if (bytes_starts(term, BYTES("!")))
		return !follow(root, bytes_after(term, 1));
	const struct json_node *node = follow(root, bytes_split(&term, '='));
	if (!node || !term.len)
		return node;
	if (bytes_equal(term, BYTES("[]")))
		return node->type == JSON_ARRAY;
	return node->type < JSON_ARRAY && bytes_glob(term, node->text);
}

static bool has_shape(const struct json_node *root, struct bytes shape)
{
	if (root->type == JSON_ARRAY && root->size > 1)
		root++;
	for (struct bytes rest = shape; rest.len;)
		if (!term_holds(root, bytes_split(&rest, ' '), shape))
			return false;
	return root->type == JSON_OBJECT;
}

/* Only the first value is read, which for NDJSON is the first line. */
static enum answer_fit fit_json(const struct globs *shapes, struct bytes text, bool last)
{
	struct json_parser parser = { 0 };
	struct buffer closed = { 0 };
	const struct json_node *root;
	int err = json_parse(&parser, text, &root);
	enum answer_fit fit = err == -ENODATA && !last ? ANSWER_TOO_SHORT : ANSWER_DIFFERS;

	if (err == -ENODATA && last) {
		close_json(&closed, text);
		err = json_parse(&parser, buffer_bytes(&closed), &root);
	}
	for (size_t i = 0; !err && i < shapes->count; i++)
		if (has_shape(root, shapes->items[i]))
			fit = ANSWER_FITS;
	json_parser_free(&parser);
	buffer_free(&closed);
	return fit;
}

static bool lists(const struct globs *shapes, struct bytes prefix, struct bytes word)
{
	for (size_t i = 0; i < shapes->count; i++)
		if (bytes_starts(shapes->items[i], prefix) &&
		    bytes_equal(bytes_after(shapes->items[i], prefix.len), word))
			return true;
	return false;
}

/* The first event with data decides. Comments and empty events only keep a stream alive. */
static enum answer_fit fit_events(const struct globs *shapes, struct bytes text, bool last)
{
	while (text.len && (last || bytes_find(text, '\n') < text.len)) {
		struct bytes line = bytes_split(&text, '\n'), field = bytes_split(&line, ':');
		struct bytes value = bytes_trim(line);

		if (bytes_equal(field, BYTES("event")) && lists(shapes, BYTES("event:"), value))
			return ANSWER_FITS;
		if (bytes_equal(field, BYTES("data")) && value.len)
			return fit_json(shapes, value, true);
	}
	return last ? ANSWER_DIFFERS : ANSWER_TOO_SHORT;
}

static bool is_listed_whole(const struct globs *shapes, struct bytes body)
{
	struct buffer hex = { 0 };

	buffer_add_hex(&hex, bytes_first(body, LONGEST_LISTED));
	bool listed =
		lists(shapes, BYTES("text:"), bytes_trim(body)) ||
		(body.len <= LONGEST_LISTED && lists(shapes, BYTES("hex:"), buffer_bytes(&hex)));
	buffer_free(&hex);
	return listed;
}

enum answer_fit answer_shape_fit(const struct globs *shapes, const struct body_start *body)
{
	if (!body->data.len && !body->last)
		return ANSWER_TOO_SHORT;
	if (is_listed_whole(shapes, body->data))
		return body->last ? ANSWER_FITS : ANSWER_TOO_SHORT;
	if (!body->data.len)
		return ANSWER_DIFFERS;
	return (body->event_stream ? fit_events : fit_json)(shapes, body->data, body->last);
}
