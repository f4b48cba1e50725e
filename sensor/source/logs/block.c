#include "source/logs/block.h"

#include <stdlib.h>

/* A block's text and records should stay in its core's cache until they are matched. */
#define MAX_BYTES ((size_t)128 << 10)
#define MAX_RECORDS 128
#define KEPT_BY_A_RECORD ((size_t)16 << 10) /* from one block to the next */

struct cut {
	size_t length, lines;
};

/*
 * A line that ends in '}' and a next one that starts with '{' cannot both be inside one valid JSON
 * value. The parser also resumes there after a broken object, so a cut there changes nothing.
 */
static bool between_objects(struct bytes line, struct bytes rest)
{
	return bytes_starts(rest, BYTES("{")) && bytes_ends(bytes_trim(line), BYTES("}"));
}

static struct cut find_cut(const struct log_parser *p, struct bytes text)
{
	const struct log_format *format = p->line_format;
	struct bytes rest = bytes_first(text, MAX_BYTES);
	struct cut cut = { 0 }, at = { 0 };

	for (size_t end, cuts = 0;
	     cuts < MAX_RECORDS && (end = bytes_find(rest, '\n')) < rest.len;) {
		struct bytes line = bytes_first(rest, end);

		if (format && format->is_header && format->is_header(line_stream_tidy(line)))
			break;
		rest = bytes_after(rest, end + 1);
		at = (struct cut){ at.length + end + 1, at.lines + 1 };
		if (format || between_objects(line, rest)) {
			cut = at;
			cuts++;
		}
	}
	return cut;
}

/* Blocks share the format's state, so only a header may change it. */
static bool can_cut(const struct log_parser *p)
{
	const struct log_format *format = p->line_format;

	if (!unwrap_is_idle(p->unwrapper) || p->stream.in_records)
		return false;
	return !format || ((!format->state_size || format->is_header) && !p->lines.bare_cr &&
	                   !p->lines.overlong);
}

struct log_block *log_block_cut(struct log_parser *from, struct timestamp_context clock)
{
	struct text_input *source = from->stream.text;
	struct error again; /* a failure comes again when the parser gets there */
	struct bytes text;

	if (!can_cut(from))
		return NULL;
	json_stream_release(&from->stream);
	(void)text_input_peek(source, MAX_BYTES, &text, &again);
	struct cut cut = find_cut(from, text);
	struct log_block *b = cut.length ? calloc(1, sizeof(*b)) : NULL;
	/* JSON takes the next '{' along, so a broken last object gets the same message as uncut. */
	if (!b || text_input_hold(&b->text, bytes_first(text, cut.length + !from->line_format))) {
		free(b);
		return NULL;
	}
	b->parser = *from;
	b->parser.stream.parser = (struct json_parser){ 0 };
	b->parser.stream.text = b->parser.lines.text = &b->text;
	b->parser.is_block = true;
	b->start = b->parser;
	b->clock = clock;
	text_input_consume(source, cut.length);
	from->stream.line += cut.lines;
	from->stream.indent = 0;
	from->lines.number += cut.lines;
	b->end_line = from->line_format ? UINT64_MAX : from->stream.line;
	return b;
}

static int parse_next(struct log_block *b, struct record *record, struct error *error)
{
	record->clock = b->clock;
	int got = b->end_line ? log_parser_next(&b->parser, record, error) : 0;

	if (got == -ENOMEM) {
		/* The reader cannot fail while other threads hold its blocks. */
		b->end_line = 0;
		record_begin(record, log_format_json.name,
		             (struct origin){ b->parser.path, b->parser.stream.line });
		record->problem = "out of memory, so the records just after it are skipped too";
		return 1;
	}
	return got > 0 && record->event.origin.record >= b->end_line ? 0 : got;
}

/* What the record borrowed from the parser or the format's state becomes its own. */
static void make_lasting(struct record *record, struct bytes text)
{
	struct event *e = &record->event;
	struct native *natives = (struct native *)(void *)record->natives.p;

	e->backing = text;
	bool kept = event_keep_fields(e) && event_keep(e, &record->bad_time) &&
	            event_keep(e, &record->yearless);
	for (size_t i = 0; kept && i < e->native_count; i++)
		kept = event_keep(e, &natives[i].name) && event_keep(e, &natives[i].value);
	if (!kept)
		record->problem = "out of memory";
}

static struct record *take_records(struct log_block *spent)
{
	struct record *records = spent->records;

	for (struct record *r = records; r < records + spent->parsed; r++) {
		if (r->natives.len + r->event.arena.used > KEPT_BY_A_RECORD) {
			record_free(r);
			*r = (struct record){ 0 };
		}
	}
	spent->records = NULL;
	return records;
}

void log_block_parse(struct log_block *b, struct log_block *spent)
{
	struct unwrapper own = { .forced = b->start.unwrapper->forced };
	struct error error;

	b->parser.unwrapper = &own;
	b->records = spent && spent->records ? take_records(spent)
	                                     : calloc(MAX_RECORDS, sizeof(*b->records));
	while (b->records && b->parsed < MAX_RECORDS && unwrap_is_idle(&own) &&
	       parse_next(b, &b->records[b->parsed], &error) > 0)
		make_lasting(&b->records[b->parsed++], buffer_bytes(&b->text.converted));
	b->needs_order = !unwrap_is_idle(&own);
	b->parser.unwrapper = b->start.unwrapper;
	unwrap_free(&own);
}

/* A line that was split, or an audit event, may reach across a cut. Only the reader can tell. */
static void begin_block(struct log_block *b)
{
	b->begun = true;
	if (!b->needs_order && unwrap_is_idle(b->start.unwrapper))
		return;
	json_stream_free(&b->parser.stream);
	b->parser = b->start;
	b->text.consumed = 0;
	b->taken = b->parsed;
}

int log_block_next(struct log_block *b, struct record *spare, struct record **out,
                   struct error *error)
{
	if (!b->begun)
		begin_block(b);
	if (b->taken < b->parsed) {
		*out = &b->records[b->taken++];
		return 1;
	}
	*out = spare;
	return parse_next(b, spare, error);
}

void log_block_free_all(struct log_block *b)
{
	for (struct log_block *next; b; b = next) {
		next = b->next;
		for (size_t i = 0; b->records && i < MAX_RECORDS; i++)
			record_free(&b->records[i]);
		free(b->records);
		json_stream_free(&b->parser.stream);
		text_input_free(&b->text);
		free(b);
	}
}
