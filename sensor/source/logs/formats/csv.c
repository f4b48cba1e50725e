/* CSV with a header (RFC 4180), separated by commas, semicolons, tabs or bars. */
#include "base/spelling.h"
#include "source/logs/formats/log_format.h"
#include "source/logs/formats/sheet.h"
#include "source/logs/line_stream.h"

#define MAX_NAME 80
#define MAX_ABBREVIATION 4 /* "No." is a name; a sentence is none */
#define MAX_TITLE_LINES 50

struct csv {
	struct sheet sheet;
	size_t names; /* the header's cells that are not empty */
	uint8_t separator;
	uint8_t named_separator; /* by a line "sep=;" */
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
	return *quoted ? bytes_first(b, end) : spelling_trim(bytes_first(b, next));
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
	if (!cell.len || cell.len > MAX_NAME ||
	    (cell.len > MAX_ABBREVIATION && cell.p[cell.len - 1] == '.'))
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

static void read_header(struct csv *c, struct bytes line, uint8_t separator)
{
	struct cells cells = { line, separator, false, false };
	bool quoted;

	c->separator = separator;
	c->names = count_names(line, separator);
	c->has_rows = false;
	sheet_clear(&c->sheet);
	/* A spreadsheet separates with semicolons where the comma is the decimal mark. */
	c->sheet.usual_mark = separator == ';'   ? DECIMAL_COMMA
	                      : separator == ',' ? DECIMAL_POINT
	                                         : DECIMAL_UNKNOWN;
	while (!cells.ended && sheet_add_column(&c->sheet, next_cell(&cells, &quoted)))
		continue;
}

static bool names_time(struct bytes line, uint8_t separator)
{
	struct cells cells = { line, separator, false, false };
	bool quoted;

	while (!cells.ended)
		if (record_time_rank(next_cell(&cells, &quoted)) != RECORD_NO_TIME)
			return true;
	return false;
}

/*
 * Above the first row, the line with most names is the header; others are titles, or name groups
 * of columns. One more name is not enough where the header has a cell for it: an index has no name.
 * Details such as "Exported by,Ann" and "Rows,20" pass for a table until a wider one follows.
 */
static bool take_header(struct csv *c, struct bytes line, uint64_t line_number)
{
	bool are_details = c->names == 2 && !c->sheet.has_time && line_number <= MAX_TITLE_LINES;

	if (c->has_rows && !are_details)
		return false;
	uint8_t separator = c->named_separator ? c->named_separator : find_separator(line);
	size_t names = count_names(line, separator);
	bool better = names > c->sheet.columns.count || names > c->names + 1;

	if (names > c->names && are_details && names_time(line, separator))
		better = true;
	else if (c->has_rows)
		better = false;
	if (better)
		read_header(c, line, separator);
	return better;
}

/* Excel's "sep=;", which it may have saved in quotes. */
static bool take_separator(struct csv *c, struct bytes line)
{
	line = bytes_after(line, bytes_starts(line, BYTES("\"")));
	if (c->names || !bytes_starts_nocase(line, BYTES("sep=")) || line.len <= strlen("sep="))
		return false;
	c->named_separator = line.p[strlen("sep=")];
	return true;
}

/* Returns the number of cells up to the last that has a value. */
static size_t split_row(struct record *r, struct csv *c, struct bytes row, size_t *count)
{
	struct cells cells = { row, c->separator, false, false };
	struct sheet *t = &c->sheet;
	size_t used = 0;
	bool quoted;

	memset(t->values, 0, t->columns.count * sizeof(t->values[0]));
	r->skip = true; /* while it may be an empty row, or the header again */
	for (*count = 0; !cells.ended; ++*count) {
		struct bytes value = next_cell(&cells, &quoted);

		if (!value.len)
			continue;
		used = *count + 1;
		r->skip &= used <= t->columns.count && bytes_equal(value, t->columns.names[*count]);
		if (used <= t->columns.count)
			t->values[*count] = quoted ? undouble(r, value) : value;
	}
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

	r->skip = !c->row_is_open &&
	          (take_separator(c, line) || take_header(c, line, r->event.origin.record) ||
	           !c->names || bytes_equal(bytes_trim(line), BYTES("```")));
	if (r->skip || !join_lines(r, c, &line))
		return;
	size_t used = split_row(r, c, line, &count);
	if (r->skip)
		return;
	if (used > c->sheet.columns.count || count < 2) {
		r->problem = "it has not as many values as the header has names; quote a value "
			     "that holds the separator";
		return;
	}
	r->skip = c->has_rows ? sheet_is_totals(&c->sheet) : sheet_is_units(&c->sheet);
	if (r->skip)
		return;
	c->has_rows = true;
	sheet_read_row(&c->sheet, r);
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

	sheet_clear(&c->sheet);
	buffer_free(&c->row);
}

const struct log_format log_format_csv = { .name = "csv",
	                                   .recognise_line = recognise_line,
	                                   .read_line = read_line,
	                                   .state_size = sizeof(struct csv),
	                                   .release = release,
	                                   .take_complete = take_complete };
