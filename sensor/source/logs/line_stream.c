#include "source/logs/line_stream.h"

struct bytes line_stream_tidy(struct bytes line)
{
	while (line.len && (!line.p[0] || bytes_starts(line, BYTES("\xef\xbb\xbf"))))
		line = bytes_after(line, line.p[0] ? 3 : 1);
	while (line.len && line.p[line.len - 1] == '\r')
		line.len--;
	return line;
}

bool line_stream_has_bare_cr(struct bytes start)
{
	struct bytes text = bytes_trim(start);

	return bytes_find(start, '\n') == start.len && bytes_find(text, '\r') < text.len;
}

static size_t find_break(const struct line_stream *s, struct bytes b)
{
	return bytes_find(s->bare_cr ? bytes_first(b, bytes_find(b, '\r')) : b, '\n');
}

int line_stream_next(struct line_stream *s, struct bytes *line, struct error *error)
{
	for (size_t searched = 0;;) {
		struct bytes b;
		int err = text_input_peek(s->text, searched + 1, &b, error);
		size_t end = searched + find_break(s, bytes_after(b, searched));
		bool ended = b.len <= searched;

		if (ended && (err || (!b.len && !s->overlong)))
			return err;
		s->overlong |= end > LINE_STREAM_MAX;
		if (end >= b.len && !ended) {
			searched = s->overlong ? 0 : b.len;
			text_input_consume(s->text, b.len - searched);
			continue;
		}
		text_input_consume(s->text, end + (end < b.len));
		s->number++;
		*line = s->overlong ? bytes_make(NULL, 0) : line_stream_tidy(bytes_first(b, end));
		s->overlong = false;
		if (!line->p || bytes_trim(*line).len)
			return 1;
		searched = 0;
	}
}
