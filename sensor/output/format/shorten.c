#include "output/format/shorten.h"

#include "base/json_write.h"

#define ELLIPSIS "..."
#define CEF_HEADER_FIELDS 7

/* Tried in turn. The last leaves room for an id, a time and an IPv6 address. */
static const struct limits {
	size_t text, members, objects; /* bytes; in an object or a list; in a list of objects */
} steps[] = {
	{ 4096, 256, 11 }, { 1024, 128, 6 }, { 1024, 64, 3 }, { 512, 64, 1 },
	{ 256, 32, 1 },    { 128, 32, 1 },   { 48, 24, 1 },
};

/* At most n bytes, and no part of a character. */
static struct bytes first_characters(struct bytes text, size_t n)
{
	while (n && n < text.len && (text.p[n] & 0xc0) == 0x80)
		n--;
	return bytes_first(text, n);
}

static void put_string(struct json_writer *w, struct bytes text, size_t most)
{
	json_string(w, first_characters(text, most));
	if (text.len <= most || w->out->failed)
		return;
	w->out->len--;
	buffer_add_text(w->out, ELLIPSIS "\"");
}

/* The key that marks a shortened document, if this member of its root is the place for it. */
static const char *mark_for(const struct json_node *member)
{
	if (bytes_equal(member->key, BYTES("strayflow")))
		return "truncated";
	return bytes_equal(member->key, BYTES("metadata")) ? "is_truncated" : NULL;
}

/* The parser has bounded the depth. */
static void put_node(struct json_writer *w, const struct json_node *node, const struct limits *most,
                     unsigned depth)
{
	bool object = node->type == JSON_OBJECT;
	size_t count = 0;

	if (node->type == JSON_STRING) {
		put_string(w, node->text, most->text);
		return;
	}
	if (!object && node->type != JSON_ARRAY) {
		json_raw(w, node->type == JSON_NULL ? BYTES("null") : node->text);
		return;
	}
	(object ? json_begin_object : json_begin_array)(w);
	if (object && depth == 1 && mark_for(node)) {
		json_key(w, bytes_of(mark_for(node)));
		json_bool(w, true);
	}
	JSON_EACH(child, node) {
		if (depth && ++count > (!object && child->type == JSON_OBJECT ? most->objects
		                                                              : most->members))
			break;
		if (object)
			json_key(w, child->key);
		put_node(w, child, most, depth + 1);
	}
	(object ? json_end_object : json_end_array)(w);
}

/* Takes back what was added since `start`, unless it fits. */
static bool keep_if_fits(struct buffer *out, size_t start, size_t room)
{
	if (out->len - start <= room)
		return true;
	out->len = start;
	return false;
}

bool shorten_json(struct buffer *out, const struct json_node *document, size_t room)
{
	size_t start = out->len;

	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		put_node(&(struct json_writer){ .out = out }, document, &steps[i], 0);
		if (keep_if_fits(out, start, room))
			return true;
	}
	return false;
}

/* The offset of the first `c` that no backslash escapes, or text.len. */
static size_t cef_find(struct bytes text, uint8_t c)
{
	size_t at = 0;

	while (at < text.len && text.p[at] != c)
		at += text.p[at] == '\\' ? 2 : 1;
	return at < text.len ? at : text.len;
}

struct bytes cef_after_fields(struct bytes record, unsigned n)
{
	while (n--)
		record = bytes_after(record, cef_find(record, '|') + 1);
	return record;
}

static void add_cef_value(struct buffer *out, struct bytes value, size_t most)
{
	struct bytes kept = first_characters(value, most);
	size_t backslashes = 0;

	if (value.len <= most) {
		buffer_add(out, value);
		return;
	}
	while (backslashes < kept.len && kept.p[kept.len - 1 - backslashes] == '\\')
		backslashes++;
	buffer_add(out, bytes_first(kept, kept.len - backslashes % 2));
	buffer_add_text(out, ELLIPSIS);
}

/* A value ends at the last space before the next key's equals sign. */
static void add_cef_pairs(struct buffer *out, struct bytes rest, size_t most)
{
	while (rest.len) {
		size_t key_end = cef_find(rest, '=') + 1;

		buffer_add(out, bytes_first(rest, key_end));
		rest = bytes_after(rest, key_end);
		size_t end = cef_find(rest, '=');
		if (end < rest.len)
			end = bytes_find_last(bytes_first(rest, end), ' ');
		add_cef_value(out, bytes_first(rest, end), most);
		rest = bytes_after(rest, end);
	}
}

bool shorten_cef(struct buffer *out, struct bytes record, size_t room)
{
	struct bytes extension = cef_after_fields(record, CEF_HEADER_FIELDS);
	size_t start = out->len;

	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		buffer_add(out, bytes_first(record, record.len - extension.len));
		add_cef_pairs(out, extension, steps[i].text);
		buffer_add_text(out, " StrayflowTruncated=true");
		if (keep_if_fits(out, start, room))
			return true;
	}
	return false;
}

bool shorten_text(struct buffer *out, struct bytes record, size_t room)
{
	const struct bytes mark = BYTES(ELLIPSIS " (truncated)");

	if (room < mark.len)
		return false;
	buffer_add(out, first_characters(record, room - mark.len));
	buffer_add(out, mark);
	return true;
}
