#include "output/redact/redact.h"

#include <stdlib.h>

#include "output/redact/redact_ids.h"
#include "output/redact/scan_encoded.h"
#include "output/redact/scan_named.h"
#include "output/redact/scan_value.h"

#define HASH_BYTES 6
#define MAX_MARKER sizeof("[redacted:4294967295:0123456789ab]")
/* Command lines, hosts and user agents repeat, so recent results are kept. */
#define MEMO_SLOTS 128
#define MEMO_MAX_VALUE 2048

struct memo {
	struct buffer value, result;
	enum field_privacy privacy;
	unsigned leak;
};

/* A log's records have the same few field names. */
#define NAME_SLOTS 256
#define NAME_MAX_KEPT 62

struct known_name {
	uint8_t text[NAME_MAX_KEPT], len;
	uint8_t privacy; /* enum field_privacy */
};

struct redactor {
	struct hash_key key;
	struct buffer plain, marks, result;
	struct arena arena; /* holds the copies */
	bool failed, keeps_markers;
	struct event event;
	struct alert alert;
	struct alert_correlation correlation;
	struct memo memos[MEMO_SLOTS];
	struct known_name names[NAME_SLOTS];
};

int redact_open(struct redactor **out, struct hash_key key)
{
	struct redactor *r = calloc(1, sizeof(*r));

	if (!r)
		return -ENOMEM;
	r->key = key;
	*out = r;
	return 0;
}

void redact_close(struct redactor *r)
{
	if (!r)
		return;
	for (size_t i = 0; i < MEMO_SLOTS; i++) {
		buffer_free(&r->memos[i].value);
		buffer_free(&r->memos[i].result);
	}
	buffer_free(&r->plain);
	buffer_free(&r->marks);
	buffer_free(&r->result);
	arena_free(&r->arena);
	free(r);
}

void redact_keep_markers(struct redactor *r)
{
	r->keeps_markers = true;
}

/* The length of the marker that the text starts with, or 0. */
static size_t marker_length(struct bytes text)
{
	if (!bytes_starts(text, BYTES("[redacted:")))
		return 0;
	struct bytes rest = bytes_after(bytes_first(text, MAX_MARKER), strlen("[redacted:"));
	struct bytes digits = bytes_split(&rest, ':');
	uint64_t length;
	size_t hex = 0;

	while (hex < rest.len && ascii_hex_value(rest.p[hex]) >= 0)
		hex++;
	if (!bytes_to_number(digits, UINT32_MAX, &length) || hex != (size_t)2 * HASH_BYTES ||
	    !bytes_starts(bytes_after(rest, hex), BYTES("]")))
		return 0;
	return (size_t)(rest.p - text.p) + hex + 1;
}

/* A marker's colons and digits would read as a login, a port or a secret. */
static void blank_markers(struct redactor *r, struct scan *s)
{
	for (size_t at = 0; (at += bytes_find(scan_bytes(*s, at, s->len), '[')) < s->len; at++) {
		size_t length = marker_length(scan_bytes(*s, at, s->len));

		if (!length)
			continue;
		if (s->p != r->plain.p)
			s->p = memcpy(r->plain.p, s->p, s->len);
		memset(r->plain.p + at, '*', length);
	}
}

/* The byte at *at with its escapes undone, those of a doubly escaped %2541 too. */
static uint8_t next_byte(struct bytes value, size_t *at)
{
	uint8_t c = value.p[(*at)++];

	while (c == '%' && *at + 1 < value.len) {
		int high = ascii_hex_value(value.p[*at]), low = ascii_hex_value(value.p[*at + 1]);

		if (high < 0 || low < 0)
			break;
		c = (uint8_t)(high << 4 | low);
		*at += 2;
	}
	return c;
}

static bool prepare(struct redactor *r, struct bytes value, struct scan *s)
{
	buffer_clear(&r->plain);
	buffer_clear(&r->marks);
	if (!buffer_reserve(&r->plain, value.len) || !buffer_reserve(&r->marks, value.len))
		return false;
	*s = (struct scan){ value.p, r->marks.p, value.len, false };
	memset(s->marks, 0, value.len);
	if (!memchr(value.p, '%', value.len))
		return true;
	s->p = r->plain.p;
	s->len = 0;
	s->has_escapes = true;
	for (size_t at = 0; at < value.len; s->len++) {
		size_t from = at;

		r->plain.p[s->len] = next_byte(value, &at);
		s->marks[s->len] = at - from > 1 ? SCAN_ESCAPED : 0;
	}
	return true;
}

static void add_marker(const struct redactor *r, struct bytes secret, unsigned flags,
                       struct buffer *out)
{
	uint64_t hash = flags & REDACT_NO_HASH ? 0 : hash_bytes(&r->key, secret);
	uint8_t digest[HASH_BYTES];

	for (size_t i = 0; i < HASH_BYTES; i++)
		digest[i] = (uint8_t)(hash >> 8 * i);
	buffer_add(out, BYTES("[redacted:"));
	buffer_add_number(out, (int64_t)secret.len);
	buffer_add_byte(out, ':');
	buffer_add_hex(out, bytes_make(digest, sizeof(digest)));
	buffer_add_byte(out, ']');
}

static bool is_any_withheld(struct scan s)
{
	uint64_t all = 0, word;
	size_t at = 0;

	for (; s.len - at >= sizeof(word); at += sizeof(word)) {
		memcpy(&word, s.marks + at, sizeof(word));
		all |= word;
	}
	while (at < s.len)
		all |= s.marks[at++];
	return all & UINT64_C(0x0101010101010101) * SCAN_SECRET;
}

void redact_value(struct redactor *r, struct bytes value, enum field_privacy privacy,
                  unsigned flags, struct buffer *out)
{
	struct scan s;

	if (!value.len)
		return;
	if (!prepare(r, value, &s)) {
		out->failed = true;
		return;
	}
	if (r->keeps_markers)
		blank_markers(r, &s);
	scan_value(s, privacy, flags & LEAK_ANYWHERE);
	if (!is_any_withheld(s)) {
		buffer_add(out, value);
		return;
	}
	for (size_t i = 0, at = 0; i < s.len;) {
		uint8_t secret = s.marks[i] & SCAN_SECRET;
		size_t from = at;

		for (; i < s.len && (s.marks[i] & SCAN_SECRET) == secret; i++) {
			if (s.marks[i] & SCAN_ESCAPED)
				next_byte(value, &at);
			else
				at++;
		}
		struct bytes run = bytes_make(value.p + from, at - from);

		if (secret && !(r->keeps_markers && marker_length(run) == run.len))
			add_marker(r, run, flags, out);
		else
			buffer_add(out, run);
	}
}

/* A collision costs only a scan, so the slot needs no keyed hash. */
static const struct buffer *recall(struct redactor *r, struct bytes value,
                                   enum field_privacy privacy, unsigned leak)
{
	size_t slot = value.len * 7 + (size_t)value.p[value.len / 2] * 3 + value.p[value.len - 1];
	struct memo *memo = &r->memos[(slot + privacy) % MEMO_SLOTS];
	bool keep = value.len <= MEMO_MAX_VALUE;
	struct buffer *result = keep ? &memo->result : &r->result;

	if (memo->privacy == privacy && memo->leak == leak && !memo->result.failed &&
	    bytes_equal(buffer_bytes(&memo->value), value))
		return &memo->result;
	buffer_clear(result);
	redact_value(r, value, privacy, leak, result);
	if (keep) {
		buffer_clear(&memo->value);
		buffer_add(&memo->value, value);
		memo->privacy = privacy;
		memo->leak = leak;
	}
	return result;
}

static struct bytes copy_text(struct redactor *r, struct bytes value, enum field_privacy privacy,
                              unsigned leak)
{
	if (privacy == PRIVACY_PUBLIC || !value.len ||
	    (privacy == PRIVACY_FREE && !leak && scan_is_short_word(value)))
		return value;
	const struct buffer *result = recall(r, value, privacy, leak);
	struct bytes copy = arena_copy(&r->arena, buffer_bytes(result));

	r->failed |= result->failed || !copy.p;
	return copy;
}

static void *new_array(struct redactor *r, size_t count, size_t size)
{
	void *array = count ? arena_array(&r->arena, count, size) : NULL;

	r->failed |= count && !array;
	return array;
}

static struct text_list copy_list(struct redactor *r, struct text_list list,
                                  enum field_privacy privacy, unsigned leak)
{
	struct bytes *items = new_array(r, list.count, sizeof(*items));

	for (size_t i = 0; items && i < list.count; i++)
		items[i] = copy_text(r, list.items[i], privacy, leak);
	return (struct text_list){ items, list.count };
}

static unsigned carries_leak(const struct event *e)
{
	return (unsigned)event_number(e, FIELD_CARRIES_LEAK);
}

enum field_privacy redact_privacy(struct bytes name, enum field_privacy privacy)
{
	size_t dot = bytes_find_last(name, '.');

	return privacy == PRIVACY_FREE &&
	                       scan_is_secret_name(dot < name.len ? bytes_after(name, dot + 1)
	                                                          : name)
	               ? PRIVACY_SECRET
	               : privacy;
}

static bool shows(const struct event *e, enum field field, struct bytes value)
{
	struct bytes text = event_text(e, field);

	return bytes_search(text, value) < text.len;
}

/*
 * auditd and ECS give each argument a field, where a password lacks the option that marks it. So
 * one is shown only if a redacted command line shows it. auditd's `data` holds keystrokes.
 */
static enum field_privacy privacy_in(const struct event *e, const struct event *redacted,
                                     struct bytes name, struct bytes value,
                                     enum field_privacy privacy)
{
	bool is_audit = redacted->format && strcmp(redacted->format, "auditd") == 0;
	bool is_argument = is_audit ? redacted->action == ACTION_PROCESS && name.len > 1 &&
	                                      name.p[0] == 'a' && ascii_is_digit(name.p[1])
	                            : bytes_ends_nocase(name, BYTES("process.args")) ||
	                                      bytes_ends_nocase(name, BYTES("parent.args"));

	if ((is_audit && bytes_equal(name, BYTES("data"))) ||
	    (is_argument && !shows(redacted, FIELD_PROCESS_COMMAND_LINE, value) &&
	     !shows(redacted, FIELD_PARENT_COMMAND_LINE, value)))
		return PRIVACY_SECRET;
	return privacy == PRIVACY_FREE && redact_ids_keep(e, name, value) ? PRIVACY_PUBLIC
	                                                                  : privacy;
}

static enum field_privacy privacy_of_native(struct redactor *r, struct bytes name)
{
	if (!name.len || name.len > NAME_MAX_KEPT)
		return redact_privacy(name, field_privacy_named(name));
	size_t slot = name.len * 31 + (size_t)name.p[name.len / 2] * 7 + name.p[name.len - 1];
	struct known_name *known = &r->names[slot % NAME_SLOTS];

	if (!bytes_equal(bytes_make(known->text, known->len), name)) {
		memcpy(known->text, name.p, name.len);
		known->len = (uint8_t)name.len;
		known->privacy = (uint8_t)redact_privacy(name, field_privacy_named(name));
	}
	return (enum field_privacy)known->privacy;
}

bool redact_is_label(struct bytes name)
{
	static const char *const labels[] = { "@timestamp",   "event.id",        "event.kind",
		                              "event.action", "host.name",       "rule.id",
		                              "rule.name",    "strayflow.level", "strayflow.count",
		                              "tags" };

	for (size_t i = 0; i < COUNT_OF(labels); i++)
		if (bytes_equal(name, bytes_of(labels[i])))
			return true;
	return false;
}

static void copy_natives(struct redactor *r, const struct event *e, struct event *copy)
{
	struct native *natives = new_array(r, e->native_count, sizeof(*natives));

	for (size_t i = 0; natives && i < e->native_count; i++) {
		struct native n = e->natives[i];
		enum field_privacy privacy =
			privacy_in(e, copy, n.name, n.value, privacy_of_native(r, n.name));

		if (n.type == NATIVE_NUMBER && privacy == PRIVACY_SECRET)
			n.type = NATIVE_TEXT;
		if (n.type == NATIVE_TEXT && !(e->relayed && redact_is_label(n.name)))
			n.value =
				copy_text(r, n.value, privacy, carries_leak(e) ? LEAK_ANYWHERE : 0);
		natives[i] = n;
	}
	copy->natives = natives;
	copy->native_count = natives ? e->native_count : 0;
}

static void copy_event(struct redactor *r, const struct event *e, struct event *copy)
{
	unsigned leak = carries_leak(e);

	event_begin(copy, e->action, e->time, e->origin);
	copy->format = e->format;
	copy->relayed = e->relayed;
	EVENT_EACH_FIELD(f, e) {
		const struct field_def *def = field_def(f);

		if (f == FIELD_CARRIES_LEAK)
			continue; /* the redacted copy holds no leaked data */
		if (def->privacy == PRIVACY_PUBLIC)
			event_set(copy, f, e->values[f]);
		else if (!*def->ecs)
			continue; /* never written */
		else if (def->type == TYPE_TEXT)
			event_set_text(copy, f,
			               copy_text(r, e->values[f].text, def->privacy, leak));
		else if (def->type == TYPE_LIST)
			event_set(copy, f,
			          (union field_value){ .list = copy_list(r, e->values[f].list,
			                                                 def->privacy, leak) });
	}
	copy_natives(r, e, copy);
}

static const struct alert_value *copy_values(struct redactor *r, const struct event *e,
                                             const struct alert_value *values, size_t count,
                                             unsigned leak)
{
	struct alert_value *copies = new_array(r, count, sizeof(*copies));

	for (size_t i = 0; copies && i < count; i++) {
		copies[i] = values[i];
		copies[i].value =
			copy_text(r, values[i].value,
		                  privacy_in(e, &r->event, values[i].name, values[i].value,
		                             redact_privacy(values[i].name, values[i].privacy)),
		                  leak);
	}
	return copies;
}

static void copy_correlation(struct redactor *r, const struct alert *alert, unsigned leak)
{
	const struct alert_correlation *c = alert->correlation;

	r->correlation = *c;
	r->correlation.events = new_array(r, c->event_count, sizeof(*c->events));
	for (size_t i = 0; r->correlation.events && i < c->event_count; i++) {
		copy_event(r, &c->events[i], &r->correlation.events[i]);
		leak |= carries_leak(&c->events[i]);
	}
	r->correlation.group = copy_values(r, alert->event, c->group, c->group_count, leak);
	r->alert.correlation = &r->correlation;
}

const struct event *redact_event(struct redactor *r, const struct event *event)
{
	arena_reset(&r->arena);
	r->failed = false;
	copy_event(r, event, &r->event);
	return r->failed ? NULL : &r->event;
}

const struct alert *redact_alert(struct redactor *r, const struct alert *alert)
{
	unsigned leak = carries_leak(alert->event);

	redact_event(r, alert->event);
	r->alert = *alert;
	r->alert.event = &r->event;
	r->alert.matches = copy_values(r, alert->event, alert->matches, alert->match_count, leak);
	if (alert->correlation)
		copy_correlation(r, alert, leak);
	return r->failed ? NULL : &r->alert;
}
