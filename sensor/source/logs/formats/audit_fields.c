/* From the text of audit records to native fields. */
#include "source/logs/formats/audit.h"
#include "source/logs/formats/convert.h"

#define KEY_SEPARATOR 1

struct pair {
	struct bytes name, value;
	bool quoted;
};

static bool take(struct bytes *rest, struct bytes prefix)
{
	if (!bytes_starts(*rest, prefix))
		return false;
	*rest = bytes_after(*rest, prefix.len);
	return true;
}

bool audit_line_parse(struct bytes text, struct audit_line *out)
{
	struct audit_line line = { 0 };
	uint64_t seconds, milliseconds;

	text = bytes_trim(text);
	if (take(&text, BYTES("node=")))
		line.node = bytes_split(&text, ' ');
	if (!take(&text, BYTES("type=")))
		return false;
	line.type = bytes_split(&text, ' ');
	if (!take(&text, BYTES("msg=audit(")) || bytes_find(text, ')') == text.len)
		return false;
	struct bytes stamp = line.stamp = bytes_split(&text, ')');
	if (!bytes_to_number(bytes_split(&stamp, '.'), TIMESTAMP_MAX / SECOND - 1, &seconds) ||
	    !bytes_to_number(bytes_split(&stamp, ':'), 999, &milliseconds) ||
	    !bytes_to_number(stamp, UINT64_MAX, &line.serial))
		return false;
	take(&text, BYTES(":"));
	line.time = (int64_t)seconds * SECOND + (int64_t)milliseconds * MILLISECOND;
	line.body = text;
	*out = line;
	return true;
}

struct bytes audit_unhex(struct record *r, struct bytes text)
{
	size_t len = text.len / 2;
	uint8_t *out = len && text.len % 2 == 0 ? arena_alloc(&r->event.arena, len) : NULL;

	for (size_t i = 0; out && i < len; i++) {
		int high = ascii_hex_value(text.p[2 * i]), low = ascii_hex_value(text.p[2 * i + 1]);

		if (high < 0 || low < 0)
			return bytes_make(NULL, 0);
		out[i] = (uint8_t)(high << 4 | low);
	}
	return bytes_make(out, out ? len : 0);
}

/* A word with no "=" comes as a value with no name. */
static struct pair next_pair(struct bytes *rest)
{
	struct pair pair = { 0 };
	size_t at = 0;

	while (at < rest->len && rest->p[at] != '=' && rest->p[at] != ' ')
		at++;
	if (at < rest->len && rest->p[at] == '=')
		pair.name = bytes_split(rest, '=');
	if (take(rest, BYTES("\""))) {
		pair.value = bytes_split(rest, '"');
		pair.quoted = true;
	} else if (take(rest, BYTES("{"))) {
		pair.value = bytes_trim(bytes_split(rest, '}'));
	} else {
		pair.value = bytes_split(rest, ' ');
	}
	return pair;
}

/* These hold a user's text: in quotes, or in hex if it has a space, a quote or an odd byte. */
static bool is_encoded(struct bytes name)
{
	static const char *const names[] = { "comm", "exe",  "key",  "name", "cwd",   "proctitle",
		                             "cmd",  "acct", "path", "data", "ocomm", "dir" };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (name.p[0] == (uint8_t)names[i][0] && bytes_equal(name, bytes_of(names[i])))
			return true;
	return false;
}

/* a0, or a part of a long one: a0[1]. */
static bool is_argument(struct bytes name)
{
	return name.len > 1 && name.p[0] == 'a' && ascii_is_digit(name.p[1]) &&
	       !bytes_ends(name, BYTES("_len"));
}

static struct bytes decode(struct record *r, const struct pair *pair)
{
	struct bytes text = pair->quoted ? bytes_make(NULL, 0) : audit_unhex(r, pair->value);
	uint8_t *spaced;

	if (!text.p)
		return pair->value;
	if (!memchr(text.p, 0, text.len) || !(spaced = arena_alloc(&r->event.arena, text.len)))
		return text;
	for (size_t i = 0; i < text.len; i++)
		spaced[i] = text.p[i] ? text.p[i] : ' ';
	return bytes_make(spaced, text.len);
}

/* One event's lines, as they are read. */
struct reading {
	struct record *record;
	bool has_arguments;     /* EXECVE's a0 to a3 then replace the system call's pointers */
	struct bytes long_name; /* of an argument that comes in parts */
	struct buffer long_value;
};

static void end_long_argument(struct reading *g)
{
	struct record *r = g->record;

	if (!g->long_name.len)
		return;
	r->dropped += g->long_value.failed;
	record_add(r, g->long_name, arena_copy(&r->event.arena, buffer_bytes(&g->long_value)),
	           NATIVE_TEXT);
	g->long_name.len = 0;
	buffer_clear(&g->long_value);
}

static void add_argument(struct reading *g, const struct pair *pair)
{
	struct bytes name = bytes_first(pair->name, bytes_find(pair->name, '['));
	struct bytes value = decode(g->record, pair);

	if (!bytes_equal(name, g->long_name))
		end_long_argument(g);
	if (name.len == pair->name.len) {
		record_add(g->record, name, value, NATIVE_TEXT);
		return;
	}
	g->long_name = name;
	buffer_add(&g->long_value, value);
}

static void add_pair(struct record *r, const struct pair *pair)
{
	struct bytes value = is_encoded(pair->name) ? decode(r, pair) : pair->value;

	if (!bytes_equal(pair->name, BYTES("key"))) {
		record_add(r, pair->name, value, NATIVE_TEXT);
		return;
	}
	while (value.len)
		record_add(r, pair->name, bytes_split(&value, KEY_SEPARATOR), NATIVE_TEXT);
}

static void add_pairs(struct reading *g, struct bytes text, bool is_execve)
{
	while ((text = bytes_trim(text)).len) {
		/* A program's message is more pairs, in single quotes. */
		if (take(&text, BYTES("msg='")))
			text = bytes_first(text, bytes_find_last(text, '\''));
		struct pair pair = next_pair(&text);

		if (!pair.name.len) {
			if (pair.value.len)
				record_add(g->record, BYTES("text"), pair.value, NATIVE_TEXT);
		} else if (!g->has_arguments || !is_argument(pair.name)) {
			add_pair(g->record, &pair);
		} else if (is_execve) {
			add_argument(g, &pair);
		}
	}
}

/* The call's own fields come first, since other records use names such as pid and exe too. */
static void add_lines(struct reading *g, struct bytes lines, bool calls)
{
	struct audit_line line;

	while (lines.len) {
		if (!audit_line_parse(bytes_split(&lines, '\n'), &line) ||
		    bytes_equal(line.type, BYTES("SYSCALL")) != calls)
			continue;
		if (!g->record->event.native_count) {
			record_add(g->record, BYTES("audit_id"), line.stamp, NATIVE_TEXT);
			if (line.node.len)
				record_add(g->record, BYTES("node"), line.node, NATIVE_TEXT);
		}
		record_add(g->record, BYTES("type"), line.type, NATIVE_TEXT);
		add_pairs(g, bytes_split(&line.body, AUDIT_ENRICHED),
		          bytes_equal(line.type, BYTES("EXECVE")));
		add_pairs(g, line.body, false);
	}
}

void audit_add_fields(struct record *r, struct bytes lines)
{
	struct reading g = { .record = r };

	g.has_arguments = bytes_search(lines, BYTES("type=EXECVE msg=")) < lines.len;
	add_lines(&g, lines, true);
	struct bytes name = audit_syscall_name(convert_value(r, BYTES("arch")),
	                                       convert_value(r, BYTES("syscall")));
	if (name.p && !convert_value(r, BYTES("SYSCALL")).p)
		record_add(r, BYTES("SYSCALL"), name, NATIVE_TEXT);
	add_lines(&g, lines, false);
	end_long_argument(&g);
	buffer_free(&g.long_value);
}
