/* CSV with a header (RFC 4180), separated by commas, semicolons, tabs or bars. */
#include "source/logs/formats/columns.h"
#include "source/logs/formats/convert.h"
#include "source/logs/formats/log_format.h"
#include "source/logs/line_stream.h"

#define MAX_NAME 80

struct csv {
	struct columns columns;
	enum field fields[COLUMNS_MAX]; /* of the columns that have one of our names */
	uint8_t separator;
	bool has_rows;
	struct buffer row; /* one whose quoted value goes on in the next line */
	uint64_t row_line;
	bool row_is_open;
};

/* The commonest candidate outside quotes, or 0. */
static uint8_t find_separator(struct bytes line)
{
	static const char candidates[] = ",;\t|";
	size_t counts[sizeof(candidates)] = { 0 }, best = 0;
	bool quoted = false;

	for (size_t i = 0; i < line.len; i++) {
		const char *found = memchr(candidates, line.p[i], sizeof(candidates) - 1);

		quoted ^= line.p[i] == '"';
		if (found && !quoted && ++counts[found - candidates] > counts[best])
			best = (size_t)(found - candidates);
	}
	return counts[best] ? (uint8_t)candidates[best] : 0;
}

struct cells {
	struct bytes rest;
	uint8_t separator;
	bool ended, unclosed;
};

/* A quoted cell comes without its outer quotes; those inside are still doubled. */
static struct bytes next_cell(struct cells *c, bool *quoted)
{
	struct bytes b = c->rest;
	size_t end = 0;

	while (b.len && b.p[0] == ' ')
		b = bytes_after(b, 1);
	*quoted = bytes_starts(b, BYTES("\""));
	b = bytes_after(b, *quoted);
	while (*quoted && (end += bytes_find(bytes_after(b, end), '"')) + 1 < b.len &&
	       b.p[end + 1] == '"')
		end += 2;
	c->unclosed = *quoted && end >= b.len;
	size_t next = end + bytes_find(bytes_after(b, end), c->separator);
	c->ended = next >= b.len;
	c->rest = bytes_after(b, next + 1);
	return *quoted ? bytes_first(b, end) : bytes_trim(bytes_first(b, next));
}

static struct bytes undouble(struct record *r, struct bytes cell)
{
	uint8_t *text =
		bytes_find(cell, '"') < cell.len ? arena_alloc(&r->event.arena, cell.len) : NULL;
	size_t len = 0;

	for (size_t i = 0; text && i < cell.len; i += 1 + (cell.p[i] == '"'))
		text[len++] = cell.p[i];
	return text ? bytes_make(text, len) : cell;
}

static bool is_name(struct bytes cell)
{
	for (size_t i = 0; i < cell.len; i++)
		if (cell.p[i] < ' ' || cell.p[i] == '{' || cell.p[i] == '<' || cell.p[i] == '=')
			return false;
	if (!cell.len || cell.len > MAX_NAME || cell.p[cell.len - 1] == '.')
		return false;
	/* 5xx is a name; a number, an address or a time is none. */
	return !ascii_is_digit(cell.p[0]) ||
	       (cell.len > 1 && ascii_is_letter(cell.p[1]) && bytes_find(cell, ':') == cell.len);
}

/* How many names it has if it can be a header, or 0. Spreadsheets pad a title with empty cells. */
static size_t count_names(struct bytes line, uint8_t separator)
{
	struct cells cells = { line, separator, !separator, false };
	size_t names = 0;
	bool quoted;

	while (!cells.ended) {
		struct bytes cell = next_cell(&cells, &quoted);

		if (cell.len && !is_name(cell))
			return 0;
		names += cell.len != 0;
	}
	return names < 2 ? 0 : names;
}

static bool recognise_line(struct bytes line)
{
	return count_names(line, find_separator(line));
}

static struct bytes skip_gaps(struct bytes name)
{
	while (name.len && (name.p[0] == ' ' || name.p[0] == '_'))
		name = bytes_after(name, 1);
	return name;
}

/* "Destination IP" and destination_ip are DestinationIp. */
static bool is_spelling_of(struct bytes a, struct bytes b)
{
	for (;; a = bytes_after(a, 1), b = bytes_after(b, 1)) {
		a = skip_gaps(a);
		b = skip_gaps(b);
		if (!a.len || !b.len || ascii_lower(a.p[0]) != ascii_lower(b.p[0]))
			return !a.len && !b.len;
	}
}

static enum field field_spelled(struct bytes name)
{
	for (enum field f = 0; f < FIELD_COUNT; f++)
		for (struct bytes names = bytes_of(field_def(f)->names); names.len;)
			if (is_spelling_of(bytes_split(&names, ' '), name))
				return f;
	return FIELD_COUNT;
}

static void read_header(struct csv *c, struct bytes line)
{
	struct cells cells = { line, c->separator = find_separator(line), false, false };
	bool quoted;

	columns_clear(&c->columns);
	while (!cells.ended && columns_add(&c->columns, next_cell(&cells, &quoted)))
		c->fields[c->columns.count - 1] =
			field_spelled(c->columns.names[c->columns.count - 1]);
}

/* Columns that have the sensor's names make the sensor's events. */
static void make_event(struct record *r)
{
	struct event *e = &r->event;
	struct bytes transport = event_text(e, FIELD_NETWORK_TRANSPORT);
	struct bytes url =
		event_text(e, event_has(e, FIELD_URL_FULL) ? FIELD_URL_FULL : FIELD_URL_ORIGINAL);
	bool initiated = !event_has(e, FIELD_INITIATED) || event_number(e, FIELD_INITIATED);

	if (event_has(e, FIELD_PROCESS_EXECUTABLE) || event_has(e, FIELD_PROCESS_COMMAND_LINE))
		event_set_text(e, FIELD_ATTRIBUTION, bytes_of(attribution_name(ATTRIBUTION_LOG)));
	if (url.len || event_has(e, FIELD_URL_QUERY))
		convert_request(r, url, event_text(e, FIELD_URL_DOMAIN), initiated);
	else if (event_has(e, FIELD_DNS_NAME) && event_native(e, BYTES("QueryName")))
		convert_lookup(r, transport);
	else if (event_has(e, FIELD_DESTINATION_IP))
		convert_flow(r, ACTION_CONNECTION, transport, initiated);
}

/* A data frame writes 443 as 443.0 if its column has gaps. */
static void set_field(struct record *r, enum field f, struct bytes value)
{
	if (field_def(f)->type == TYPE_NUMBER && bytes_ends(value, BYTES(".0")))
		value.len -= strlen(".0");
	event_parse_field(&r->event, f, value);
}

/* A spreadsheet's count of days would pass for seconds on the first day of 1970. */
static void find_time(struct record *r)
{
	record_find_time(r);
	if (r->event.time <= 0 || r->event.time >= 86400 * SECOND)
		return;
	r->event.time = 0;
	r->blind = "its times look like a spreadsheet's day numbers, so records are matched "
		   "without a time; export them as 2026-03-10T12:00:00Z";
}

/* An empty cell is no field. Returns the number of cells up to the last that has a value. */
static size_t read_row(struct record *r, const struct csv *c, struct cells *cells, size_t *count)
{
	size_t used = 0, repeats = 0;
	bool quoted;

	for (*count = 0; !cells->ended; ++*count) {
		struct bytes value = next_cell(cells, &quoted);

		used = value.len ? *count + 1 : used;
		if (!value.len || *count >= c->columns.count)
			continue;
		value = quoted ? undouble(r, value) : value;
		repeats += bytes_equal(value, c->columns.names[*count]);
		record_add(r, c->columns.names[*count], value, NATIVE_TEXT);
		if (c->fields[*count] != FIELD_COUNT)
			set_field(r, c->fields[*count], value);
	}
	r->skip = repeats == r->event.native_count; /* an empty row, or the header again */
	return used;
}

static bool is_open(const struct csv *c, struct bytes row)
{
	struct cells cells = { row, c->separator, bytes_find(row, '"') == row.len, false };
	bool quoted;

	while (!cells.ended)
		next_cell(&cells, &quoted);
	return cells.unclosed;
}

static size_t count_quotes(struct bytes line)
{
	size_t count = 0;

	for (size_t i = 0; i < line.len; i++)
		count += line.p[i] == '"';
	return count;
}

/* False while a quoted value goes on. */
static bool join_lines(struct record *r, struct csv *c, struct bytes *line)
{
	if (!c->row_is_open && !is_open(c, *line))
		return true;
	if (!c->row_is_open) {
		buffer_clear(&c->row);
		c->row_line = r->event.origin.record;
	}
	buffer_add(&c->row, bytes_first(BYTES("\n"), c->row_is_open));
	buffer_add(&c->row, *line);
	c->row_is_open = !c->row_is_open || count_quotes(*line) % 2 == 0;
	r->event.origin.record = c->row_line;
	if (c->row.failed || c->row.len > LINE_STREAM_MAX) {
		c->row_is_open = false;
		r->problem = "a quoted value does not end within 1 MiB";
	}
	r->skip = c->row_is_open;
	*line = buffer_bytes(&c->row);
	return !r->skip && !r->problem;
}

static void read_line(struct record *r, void *state, struct bytes line)
{
	struct csv *c = state;
	size_t count;

	/* Above the first row, the line with most names is the header; others are titles. */
	if (!c->has_rows && count_names(line, find_separator(line)) > c->columns.count)
		read_header(c, line);
	r->skip = !c->columns.count;
	if (r->skip || !join_lines(r, c, &line))
		return;
	struct cells cells = { line, c->separator, false, false };
	size_t used = read_row(r, c, &cells, &count);
	if (r->skip)
		return;
	if (used > c->columns.count || count < 2) {
		r->problem = "it has not as many values as the header has names; quote a value "
			     "that holds the separator";
		return;
	}
	c->has_rows = true;
	find_time(r);
	make_event(r);
}

static bool take_complete(struct record *r, void *state, bool ending)
{
	struct csv *c = state;

	if (!ending || !c->row_is_open)
		return false;
	c->row_is_open = false;
	r->event.origin.record = c->row_line;
	r->problem = "a quoted value does not end, and takes the rest of the file with it";
	return true;
}

static void release(void *state)
{
	struct csv *c = state;

	columns_clear(&c->columns);
	buffer_free(&c->row);
}

const struct log_format log_format_csv = { .name = "csv",
	                                   .recognise_line = recognise_line,
	                                   .read_line = read_line,
	                                   .state_size = sizeof(struct csv),
	                                   .release = release,
	                                   .take_complete = take_complete };
