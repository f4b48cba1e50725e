/* Syslog: RFC 5424, RFC 3164, and the files that rsyslog and journalctl write. */
#include "source/logs/formats/syslog.h"
#include "source/logs/formats/columns.h"
#include "source/logs/formats/sysmon.h"

#define COLOUR_START BYTES("\x1b[")
#define ENOUGH_TO_RECOGNISE 512

/* Copies what fits of the line without its control sequences (ECMA-48, 5.4). */
static struct bytes without_colours(struct bytes line, uint8_t *out, size_t size)
{
	size_t len = 0;

	for (size_t at = 0; at < line.len && len < size;) {
		if (!bytes_starts(bytes_after(line, at), COLOUR_START)) {
			out[len++] = line.p[at++];
			continue;
		}
		for (at += COLOUR_START.len;
		     at < line.len && line.p[at] >= '0' && line.p[at] <= '?';)
			at++;
		at += at < line.len && ascii_is_letter(line.p[at]);
	}
	return bytes_make(out, len);
}

/* "<34>", after RFC 6587's octet count if there is one. */
static struct bytes take_priority(struct bytes *line)
{
	struct bytes rest = *line, count = bytes_split(&rest, ' ');

	if (!columns_is_number(count))
		rest = *line;
	size_t end = bytes_find(bytes_first(rest, strlen("<191>")), '>');
	struct bytes priority = bytes_after(bytes_first(rest, end), 1);
	if (!bytes_starts(rest, BYTES("<")) || !columns_is_number(priority))
		return bytes_make(NULL, 0);
	*line = bytes_after(rest, end + 1);
	return priority;
}

static bool has_clock(struct bytes word)
{
	struct bytes rest = bytes_after(word, bytes_find(word, ':') + 1);

	return bytes_find(rest, ':') < rest.len;
}

/* The words up to the one with the clock in it, and a year or zone behind that. */
static struct bytes take_time(struct bytes *line)
{
	struct bytes rest = *line, word;

	for (int words = 0; words < 5 && (word = columns_next_word(&rest)).p; words++) {
		if (!ascii_is_digit(word.len ? word.p[0] : 0) || !has_clock(word))
			continue;
		struct bytes further = rest, next = columns_next_word(&further);
		if ((next.len == 4 && columns_is_number(next)) || bytes_equal(next, BYTES("UTC")) ||
		    (next.len > 2 && (next.p[0] == '+' || next.p[0] == '-') &&
		     ascii_is_digit(next.p[1])))
			rest = further;
		struct bytes time = bytes_trim(bytes_first(*line, line->len - rest.len));
		*line = rest;
		return time;
	}
	return bytes_make(NULL, 0);
}

static struct bytes take_field(struct bytes *line)
{
	struct bytes word = bytes_split(line, ' ');

	return bytes_equal(word, BYTES("-")) ? bytes_make(NULL, 0) : word;
}

/* One or more [elements], in whose values a backslash escapes (RFC 5424, 6.3). */
static struct bytes take_structured_data(struct bytes *line)
{
	bool quoted = false;
	size_t at = 0;

	if (!bytes_starts(*line, BYTES("[")))
		return take_field(line);
	for (; at < line->len; at++) {
		if (quoted && line->p[at] == '\\')
			at++;
		else if (line->p[at] == '"')
			quoted = !quoted;
		else if (!quoted && line->p[at] == ']' &&
		         !bytes_starts(bytes_after(*line, at + 1), BYTES("[")))
			break;
	}
	struct bytes data = bytes_first(*line, at + 1);
	*line = bytes_after(*line, at + 2);
	return data;
}

static void read_rfc5424(struct bytes line, struct syslog_entry *entry)
{
	entry->time = take_field(&line);
	entry->host = take_field(&line);
	entry->program = take_field(&line);
	entry->pid = take_field(&line);
	entry->msgid = take_field(&line);
	entry->structured_data = take_structured_data(&line);
	entry->message = bytes_after(line, bytes_starts(line, BYTES("\xef\xbb\xbf")) ? 3 : 0);
}

/* An IPv6 address may end in a colon too, and so may the first word of a JSON object. */
static bool is_tag(struct bytes word)
{
	return bytes_ends(word, BYTES(":")) && word.p[0] != '{' &&
	       !(bytes_ends(word, BYTES("::")) && address_parse(word, &(struct address){ 0 }));
}

/* HOST PROGRAM[PID]: MESSAGE, where the host or the program may be missing. */
static void read_rfc3164(struct bytes line, struct syslog_entry *entry)
{
	struct bytes rest = line, tag = columns_next_word(&rest);

	if (!is_tag(tag) && !bytes_starts(tag, BYTES("{"))) {
		entry->host = tag;
		line = rest;
		tag = columns_next_word(&rest);
	}
	entry->message = line;
	if (!is_tag(tag))
		return;
	tag.len--;
	entry->program = bytes_split(&tag, '[');
	entry->pid = bytes_split(&tag, ']');
	entry->message = rest;
}

static bool is_time(struct bytes text)
{
	const struct timestamp_context any_year = { .year = 2000 };
	int64_t ignored;

	return text.len && timestamp_parse_in(text, &any_year, &ignored) != TIMESTAMP_UNKNOWN;
}

static bool recognise_line(struct bytes line)
{
	uint8_t plain[ENOUGH_TO_RECOGNISE];

	if (bytes_starts(line, COLOUR_START))
		line = without_colours(line, plain, sizeof(plain));
	if (take_priority(&line).p)
		return true;
	struct syslog_entry entry = { .time = take_time(&line) };
	read_rfc3164(line, &entry);
	return is_time(entry.time) && entry.program.len;
}

void syslog_read_entry(struct record *r, const struct syslog_entry *entry)
{
	columns_put(r, BYTES("priority"), entry->priority);
	columns_put(r, BYTES("msgid"), entry->msgid);
	columns_put(r, BYTES("structured_data"), entry->structured_data);
	if (entry->host.len)
		record_add(r, BYTES("hostname"), entry->host, NATIVE_TEXT);
	if (entry->program.len)
		record_add(r, BYTES("program"), entry->program, NATIVE_TEXT);
	if (entry->pid.len)
		record_add(r, BYTES("pid"), entry->pid, NATIVE_TEXT);
	if (bytes_equal_nocase(entry->program, BYTES("sysmon")) &&
	    sysmon_read_xml(r, entry->message))
		return;
	record_add(r, BYTES("message"), entry->message, NATIVE_TEXT);
	record_set_time(r, entry->time);
}

/* journalctl marks boots and the like so. */
static bool is_mark(struct bytes line)
{
	return !line.len || bytes_starts(line, BYTES("-- "));
}

bool syslog_split(struct bytes line, struct syslog_entry *entry)
{
	if (bytes_starts(line, COLOUR_START))
		return false;
	*entry = (struct syslog_entry){ .priority = take_priority(&line) };
	if (entry->priority.p && bytes_starts(line, BYTES("1 "))) {
		read_rfc5424(bytes_after(line, 2), entry);
		return true;
	}
	if (is_mark(line))
		return false;
	entry->time = take_time(&line);
	read_rfc3164(line, entry);
	return entry->priority.p || entry->time.len;
}

static void read_line(struct record *r, void *state, struct bytes line)
{
	/* Only a viewer can colour a line's start, so only such lines lose their codes. */
	uint8_t *plain =
		bytes_starts(line, COLOUR_START) ? arena_alloc(&r->event.arena, line.len) : NULL;

	if (plain)
		line = without_colours(line, plain, line.len);
	struct syslog_entry entry;

	(void)state;
	if (syslog_split(line, &entry)) {
		syslog_read_entry(r, &entry);
		return;
	}
	take_priority(&line);
	r->skip = is_mark(line);
	if (!r->skip)
		r->problem = "expected a time, a host and a program's message";
}

const struct log_format log_format_syslog = { .name = "syslog",
	                                      .recognise_line = recognise_line,
	                                      .read_line = read_line };
