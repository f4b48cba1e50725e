/* From a format string, as it stands in a server's configuration, to a template. */
#include <stdlib.h>

#include "source/logs/formats/template.h"
#include "source/logs/formats/template_codes.h"

enum dialect {
	DIALECT_UNKNOWN,
	DIALECT_NGINX,
	DIALECT_APACHE,
	DIALECT_SQUID
};

struct compiler {
	struct line_template *t;
	struct bytes source;
	enum dialect dialect;
	struct error *error;
	uint8_t format[TEMPLATE_MAX_LENGTH];  /* without the directive, quotes and escapes */
	uint16_t places[TEMPLATE_MAX_LENGTH]; /* of each of its bytes in the source */
	size_t length, used;                  /* of the format, and of the template's text */
};

static int fail(const struct compiler *c, size_t place, const char *why)
{
	struct bytes near = bytes_first(bytes_after(c->source, place), 24);

	return error_set(c->error, -EINVAL, "--log-format: character %zu, at '%.*s': %s", place + 1,
	                 BYTES_ARG(bytes_first(near, bytes_find(near, '\n'))), why);
}

static size_t place_of(const struct compiler *c, struct bytes rest)
{
	return (size_t)(rest.p - c->source.p);
}

static bool is_name_character(uint8_t b)
{
	return ascii_is_letter(b) || ascii_is_digit(b) || b == '_';
}

static bool is_quote(struct bytes text)
{
	return bytes_starts(text, BYTES("'")) || bytes_starts(text, BYTES("\""));
}

static struct bytes take_word(struct bytes *text)
{
	size_t n = 0;

	while (n < text->len && text->p[n] > ' ')
		n++;
	struct bytes word = bytes_first(*text, n);
	*text = bytes_trim(bytes_after(*text, n));
	return word;
}

static bool is_name(struct bytes text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!is_name_character(text.p[i]) && text.p[i] != '-')
			return false;
	return true;
}

/* Copies up to the closing quote, or with a quote of 0 to the end. False if none closes it. */
static bool copy_string(struct compiler *c, struct bytes *text, uint8_t quote)
{
	size_t i = quote != 0;

	for (; i < text->len && text->p[i] != quote; i++) {
		uint8_t b = text->p[i], next = i + 1 < text->len ? text->p[i + 1] : 0;

		c->places[c->length] = (uint16_t)(place_of(c, *text) + i);
		if (b == '\\' && next && strchr("\"'\\tn\n", next)) {
			b = next == 't' ? '\t' : next == 'n' ? '\n' : next;
			i++;
		}
		if (b != '\n')
			c->format[c->length++] = b;
	}
	bool closed = i < text->len;
	*text = bytes_trim(bytes_after(*text, i + 1));
	return closed;
}

/* Takes what stands before the format itself: a directive, the format's name and nginx's escape. */
static struct bytes take_directive(struct compiler *c)
{
	struct bytes text = bytes_trim(c->source), rest = text, word = take_word(&rest);

	if (bytes_equal(word, BYTES("log_format"))) {
		c->dialect = DIALECT_NGINX;
		if (!is_quote(rest))
			take_word(&rest);
	} else if (bytes_equal_nocase(word, BYTES("logformat"))) {
		c->dialect = word.p[0] == 'L' || is_quote(rest) ? DIALECT_APACHE : DIALECT_SQUID;
		if (c->dialect == DIALECT_SQUID && !bytes_starts(rest, BYTES("%")))
			take_word(&rest);
	} else if (!is_name(word) ||
	           !(bytes_starts(rest, BYTES("'")) || bytes_starts(rest, BYTES("escape=")))) {
		rest = text;
	}
	if (bytes_starts(rest, BYTES("escape=")))
		c->t->escapes = !bytes_equal(take_word(&rest), BYTES("escape=none"));
	return rest;
}

/* Without a directive, double quotes may be the format's own, as in "$request" "$status". */
static int unquote(struct compiler *c, struct bytes text)
{
	bool certain = c->dialect != DIALECT_UNKNOWN || bytes_starts(text, BYTES("'"));
	struct bytes rest = text;
	size_t strings = 0;

	for (; c->dialect != DIALECT_SQUID && is_quote(rest); strings++) {
		size_t opened = place_of(c, rest);

		if (!copy_string(c, &rest, rest.p[0]) && certain)
			return fail(c, opened, "the quote is not closed");
	}
	bool ended = bytes_starts(rest, BYTES(";"));
	if (strings && (ended || is_name(rest)) && (certain || ended || strings == 1))
		return 0;
	if (strings && bytes_starts(text, BYTES("'")))
		return fail(c, place_of(c, rest), "it stands outside the quotes");
	c->length = 0;
	text.len -= c->dialect == DIALECT_NGINX && bytes_ends(text, BYTES(";"));
	copy_string(c, &text, 0);
	return 0;
}

/* Squid's codes have two characters or more, and are none of Apache's. */
static enum dialect guess_dialect(struct bytes format)
{
	size_t apache = 0, squid = 0, nginx = 0;

	for (size_t i = 0; i + 1 < format.len; i++) {
		struct bytes rest = bytes_after(format, i + 1);
		struct template_code code;

		nginx += format.p[i] == '$' && (is_name_character(rest.p[0]) || rest.p[0] == '{');
		if (format.p[i] == '%')
			*(template_take_squid_code(&rest, &code) ? &apache : &squid) += 1;
	}
	return nginx >= apache + squid ? DIALECT_NGINX
	       : squid > apache        ? DIALECT_SQUID
	                               : DIALECT_APACHE;
}

static struct bytes *last_text(struct compiler *c)
{
	return c->t->count ? &c->t->steps[c->t->count - 1].after : &c->t->before;
}

/* No code is shorter than the fixed text that it adds, so there is room. */
static void add_text(struct compiler *c, uint8_t b)
{
	struct bytes *text = last_text(c);

	if (!text->len)
		text->p = c->t->text + c->used;
	c->t->text[c->used++] = b;
	text->len++;
}

static void set_name(struct template_step *step, const struct template_code *code)
{
	const struct bytes parts[] = { code->name, code->argument };
	size_t n = 0;

	for (size_t i = 0; i < (bytes_ends(code->name, BYTES("_")) ? 2 : 1); i++)
		for (size_t k = 0; k < parts[i].len && n < sizeof(step->name) - 1; k++)
			step->name[n++] =
				(char)(!i                     ? parts[i].p[k]
			               : parts[i].p[k] == '-' ? '_'
			                                      : ascii_lower(parts[i].p[k]));
}

static bool holds(struct bytes text, const char *part)
{
	return bytes_search(text, bytes_of(part)) < text.len;
}

/* `layout` is strftime's, or empty for the usual 10/Mar/2026:12:00:00 +0000. */
static void describe_time(struct template_step *step, struct bytes layout)
{
	step->blanks = !layout.len && !step->is_utc && strcmp(step->name, "time_local") == 0;
	for (size_t i = 0; i < layout.len; i++)
		step->blanks += layout.p[i] == ' ';
	if (bytes_glob(BYTES("%d*%m*%y*"), layout) || bytes_glob(BYTES("%m*%d*%y*"), layout)) {
		step->separator = layout.p[2];
		step->day_first = layout.p[1] == 'd';
	}
}

static enum template_shape shape_of(const struct compiler *c, const struct template_step *step,
                                    struct bytes before)
{
	struct bytes name = bytes_of(step->name);

	if (step->part == ACCESS_STATUS || step->part == ACCESS_BYTES ||
	    step->part == ACCESS_EPOCH || step->part == ACCESS_CLIENT_PORT ||
	    bytes_equal(name, BYTES("request_time")) || bytes_equal(name, BYTES("server_port")))
		return SHAPE_NUMBER;
	if (bytes_ends(before, BYTES("\"")))
		return c->t->escapes ? SHAPE_QUOTED : SHAPE_TEXT;
	/* The client writes these, and nothing escapes a blank in them. */
	return step->part == ACCESS_TIME || step->part == ACCESS_REQUEST ||
	                       step->part == ACCESS_PATH || step->part == ACCESS_TARGET ||
	                       step->part == ACCESS_QUERY || bytes_ends(before, BYTES("[")) ||
	                       holds(name, "http_") || holds(name, "cookie_") ||
	                       holds(name, "arg_") || holds(name, "_user") ||
	                       holds(name, "_body") || holds(name, "_dn")
	               ? SHAPE_TEXT
	               : SHAPE_WORD;
}

/* A time may come in pieces, as in %ts.%03tu. They become one value, with what is between them. */
static bool joins_time(struct compiler *c, const struct template_step *piece, struct bytes layout)
{
	struct template_step *last = c->t->count ? &c->t->steps[c->t->count - 1] : NULL;
	bool is_fraction = strcmp(piece->name, "fraction") == 0 || holds(layout, "_frac");

	if (!last || (last->part != ACCESS_TIME && last->part != ACCESS_EPOCH) ||
	    last->after.len > 1 ||
	    !(is_fraction || (last->part == ACCESS_TIME && bytes_equal(layout, BYTES("%z")))))
		return false;
	last->blanks += bytes_equal(last->after, BYTES(" "));
	last->after.len = 0;
	return true;
}

static const char *add_step(struct compiler *c, const struct template_code *code)
{
	struct template_step step = { .is_utc = code->is_utc };
	struct bytes before = *last_text(c);

	set_name(&step, code);
	if (strcmp(step.name, "is_args") == 0) /* the query that follows takes its question mark */
		return NULL;
	step.part = access_part_named(bytes_of(step.name));
	if (joins_time(c, &step, code->argument))
		return NULL;
	step.shape = shape_of(c, &step, before);
	if (step.part == ACCESS_TIME)
		describe_time(&step, code->argument);
	if (step.part == ACCESS_REQUEST && !bytes_ends(before, BYTES("\"")))
		step.blanks = 2;
	if (c->t->count && !before.len) {
		step.lead = step.part == ACCESS_QUERY                                ? '?'
		            : step.part == ACCESS_PATH || step.part == ACCESS_TARGET ? '/'
		                                                                     : 0;
		if (!step.lead)
			return "nothing stands between this value and the one before, so they "
			       "cannot be told apart";
	}
	if (c->t->count == TEMPLATE_MAX_STEPS)
		return "a format has at most 128 values";
	c->t->steps[c->t->count++] = step;
	return NULL;
}

static const char *take_variable(struct bytes *text, struct template_code *out)
{
	bool braced = bytes_starts(*text, BYTES("{"));
	size_t end = braced;

	while (end < text->len && is_name_character(text->p[end]))
		end++;
	*out = (struct template_code){ .name = bytes_after(bytes_first(*text, end), braced) };
	if (braced && !bytes_starts(bytes_after(*text, end), BYTES("}")))
		return "the brace is not closed";
	*text = bytes_after(*text, end + braced);
	return out->name.len ? NULL : "a variable's name must follow the dollar sign";
}

static const char *add_code(struct compiler *c, struct bytes *text)
{
	struct template_code code;
	const char *why = c->dialect == DIALECT_NGINX    ? take_variable(text, &code)
	                  : c->dialect == DIALECT_APACHE ? template_take_apache_code(text, &code)
	                                                 : template_take_squid_code(text, &code);
	bool bracketed = !why && c->dialect == DIALECT_APACHE && !code.argument.len &&
	                 bytes_equal(code.name, BYTES("time_local"));

	if (bracketed)
		add_text(c, '[');
	why = why ? why : add_step(c, &code);
	if (bracketed)
		add_text(c, ']');
	return why;
}

static bool has_step(const struct line_template *t, const char *name)
{
	for (size_t i = 0; i < t->count; i++)
		if (strcmp(t->steps[i].name, name) == 0)
			return true;
	return false;
}

static int compile(struct compiler *c)
{
	int err = unquote(c, take_directive(c));
	struct bytes rest = bytes_make(c->format, c->length);

	if (c->dialect == DIALECT_UNKNOWN)
		c->dialect = guess_dialect(rest);
	uint8_t sign = c->dialect == DIALECT_NGINX ? '$' : '%';
	while (!err && rest.len) {
		size_t place = c->places[c->length - rest.len];
		uint8_t b = rest.p[0];
		bool doubled = sign == '%' && bytes_starts(rest, BYTES("%%"));
		const char *why;

		rest = bytes_after(rest, 1 + doubled);
		if (b != sign || doubled)
			add_text(c, b);
		else if ((why = add_code(c, &rest)))
			err = fail(c, place, why);
	}
	if (!err && !c->t->count)
		return fail(c, 0, "the format has no $variable and no %code");
	c->t->is_squid = c->dialect == DIALECT_SQUID;
	/* With the times of Squid's native log, a request can be joined to its process as there. */
	bool is_timed = c->t->is_squid && has_step(c->t, "msec") && has_step(c->t, "elapsed");
	template_make_format(c->t, is_timed ? "squid" : "custom");
	return err;
}

bool template_is_meant(const char *text)
{
	return strpbrk(text, "$%") || bytes_glob(BYTES("log*format *"), bytes_of(text));
}

int template_compile(struct line_template **out, const char *text, struct error *error)
{
	struct compiler c = { .source = bytes_of(text), .error = error };

	if (c.source.len > TEMPLATE_MAX_LENGTH)
		return fail(&c, TEMPLATE_MAX_LENGTH, "a format has at most 8,192 characters");
	if (!(c.t = calloc(1, sizeof(*c.t))))
		return error_no_memory(error);
	c.t->escapes = true;
	int err = compile(&c);
	if (err)
		free(c.t);
	else
		*out = c.t;
	return err;
}
