#include "source/logs/parser.h"

static void begin(const struct log_parser *p, struct record *record,
                  const struct log_format *format, uint64_t line)
{
	record_begin(record, format->name, (struct origin){ p->path, line });
}

static int read_object(struct log_parser *p, struct record *record, struct error *error)
{
	struct json_item item;
	int got = json_stream_next(&p->stream, &item, error);

	if (got <= 0)
		return got;
	begin(p, record, &log_format_json, item.line);
	record->problem = item.problem;
	if (item.problem || unwrap_object(p->unwrapper, record, item.object))
		return 1;
	const struct log_format *format =
		p->forced && p->forced->read ? p->forced : log_format_of(item.object);
	record->event.format = format->name;
	format->read(record, item.object);
	return 1;
}

static int read_line(struct log_parser *p, struct record *record, struct error *error)
{
	const struct log_format *format = p->line_format;
	struct bytes line;

	if (format->take_complete) {
		begin(p, record, format, 0);
		if (format->take_complete(record, p->line_state, p->ended))
			return 1;
	}
	int got = p->ended ? 0 : line_stream_next(&p->lines, &line, error);
	if (!got && !p->ended) {
		p->ended = true;
		return read_line(p, record, error);
	}
	if (got <= 0)
		return got;
	begin(p, record, format, p->lines.number);
	if (!line.p)
		record->problem = "the line is longer than 1 MiB";
	else if (!envelope_is_kind(format) || !unwrap_line(p->unwrapper, record, format, line))
		format->read_line(record, format->layout ? format->layout : p->line_state, line);
	return 1;
}

int log_parser_next(struct log_parser *p, struct record *record, struct error *error)
{
	if (!unwrap_is_idle(p->unwrapper) && unwrap_take(p->unwrapper, record, p->path, false))
		return 1;
	int got = (p->line_format ? read_line : read_object)(p, record, error);

	return got || p->is_block ? got : unwrap_take(p->unwrapper, record, p->path, true);
}
