/*
 * Matches a line against a template. Each value is the shortest with which the rest of the line
 * still fits. No step tries an end twice, so the time is linear in the line's length.
 */
#include "source/logs/formats/template.h"

#include "source/logs/formats/columns.h"

struct match {
	const struct line_template *t;
	struct bytes line;
	size_t start[TEMPLATE_MAX_STEPS], end[TEMPLATE_MAX_STEPS];
	size_t untried[TEMPLATE_MAX_STEPS]; /* the first start that has not failed yet */
};

/* nginx joins the values of several upstream tries with ", " and " : ". */
static bool is_in_list(struct bytes line, size_t at)
{
	struct bytes before = bytes_first(line, at);

	return bytes_ends(before, BYTES(",")) || bytes_ends(before, BYTES(" :")) ||
	       bytes_starts(bytes_after(line, at), BYTES(" : "));
}

/* How many bytes at this place the value can take as one; 0 if it must end. */
static size_t extend(const struct template_step *step, struct bytes line, size_t at)
{
	uint8_t c = line.p[at];

	switch (step->shape) {
	case SHAPE_NUMBER:
		return ascii_is_digit(c) || c == '.' || c == '-';
	case SHAPE_WORD:
		return c == ' ' ? is_in_list(line, at) : c != '\t';
	case SHAPE_QUOTED:
		return c == '\\' && at + 1 < line.len ? 2 : c != '"';
	default:
		return 1;
	}
}

static bool match_from(struct match *m, size_t index, size_t at)
{
	if (index == m->t->count)
		return at == m->line.len;
	const struct template_step *step = &m->t->steps[index];
	size_t blanks = step->blanks, width = 1;

	while (m->t->is_squid && step->shape != SHAPE_QUOTED && at < m->line.len &&
	       at >= m->untried[index] && m->line.p[at] == ' ')
		at++;
	bool is_led = !step->lead || (at < m->line.len && m->line.p[at] == step->lead);
	if (!is_led && step->lead != '?')
		return false;
	m->start[index] = at;
	if (!is_led) { /* there is no query */
		m->end[index] = at;
		return bytes_starts(bytes_after(m->line, at), step->after) &&
		       match_from(m, index + 1, at + step->after.len);
	}
	if (at < m->untried[index])
		return false;
	for (; width; at += width) {
		m->end[index] = at;
		if (!blanks && bytes_starts(bytes_after(m->line, at), step->after) &&
		    match_from(m, index + 1, at + step->after.len))
			return true;
		width = at < m->line.len ? extend(step, m->line, at) : 0;
		blanks -= blanks && width && m->line.p[at] == ' ';
	}
	/* A later start up to this place would only come to the same ends. */
	m->untried[index] = at + 1;
	return false;
}

/* Spells 03/04/2026 so that it has one reading, and says so where a time is in UTC. */
static struct bytes settle_time(struct record *r, const struct template_step *step,
                                struct bytes text)
{
	struct bytes rest = text, first = bytes_split(&rest, step->separator),
		     second = bytes_split(&rest, step->separator);

	if (step->separator && rest.len) {
		const struct bytes parts[] = { step->day_first ? first : second, BYTES("."),
			                       step->day_first ? second : first, BYTES("."), rest };

		text = arena_join(&r->event.arena, parts, COUNT_OF(parts));
	}
	const struct bytes parts[] = { text, BYTES(" UTC") };
	return step->is_utc ? arena_join(&r->event.arena, parts, COUNT_OF(parts)) : text;
}

/* Blanks at a line's end may stand before an empty last value, or be an editor's. */
static bool match_line(struct match *m, const struct line_template *t, struct bytes line)
{
	for (;; line = bytes_trim(line)) {
		m->t = t;
		m->line = line;
		memset(m->untried, 0, t->count * sizeof(*m->untried));
		if (bytes_starts(line, t->before) && match_from(m, 0, t->before.len))
			return true;
		if (bytes_trim(line).len == line.len)
			return false;
	}
}

static bool fits_layout(const void *layout, struct bytes line)
{
	struct match m;

	return match_line(&m, layout, line);
}

static void read_line(struct record *r, void *layout, struct bytes line)
{
	const struct line_template *t = layout;
	struct access a = { .outgoing = t->is_squid };
	struct match m;

	if (!match_line(&m, t, line)) {
		r->problem = "it does not fit the format string of --log-format";
		return;
	}
	for (size_t i = 0; i < t->count; i++) {
		const struct template_step *step = &t->steps[i];
		struct bytes value = bytes_after(bytes_first(m.line, m.end[i]), m.start[i]);

		if (t->escapes)
			value = columns_unescape(r, value);
		if (value.len)
			columns_put(r, bytes_of(step->name), value);
		access_set(&a, step->part,
		           step->part == ACCESS_TIME && value.len ? settle_time(r, step, value)
		                                                  : value);
	}
	access_convert(r, &a);
}

void template_make_format(struct line_template *t, const char *name)
{
	t->format = (struct log_format){
		.name = name, .read_line = read_line, .layout = t, .fits_layout = fits_layout
	};
}
