#include "source/logs/formats/sheet.h"

#include "base/spelling.h"
#include "source/logs/formats/convert.h"

/* What people and other products call a column, besides its names in rules and its ECS path. */
static const struct {
	enum field field;
	const char *names;
} other_names[] = {
	{ FIELD_SOURCE_IP, "source-address source-ip-address src-addr src-address client-ip "
	                   "client-address client-ip-address" },
	{ FIELD_SOURCE_PORT, "client-port" },
	{ FIELD_DESTINATION_IP, "destination-address destination-ip-address dest-ip dest-address "
	                        "dst-addr dst-address server-ip server-address" },
	{ FIELD_DESTINATION_PORT, "dest-port server-port" },
	{ FIELD_DESTINATION_DOMAIN, "destination-host dest-host" },
	{ FIELD_HTTP_METHOD, "method http-method request-method" },
	{ FIELD_URL_FULL, "url full-url request-url" },
	{ FIELD_URL_ORIGINAL, "uri request-uri" },
	{ FIELD_HTTP_USER_AGENT, "user-agent http-user-agent" },
	{ FIELD_HTTP_REFERRER, "referer referrer" },
	{ FIELD_HTTP_STATUS, "http-status http-status-code" },
	{ FIELD_HTTP_REQUEST_BYTES, "request-bytes" },
	{ FIELD_HTTP_RESPONSE_BYTES, "response-bytes" },
	{ FIELD_DNS_NAME, "dns-query" },
};

static enum field field_spelled(struct bytes name)
{
	for (enum field f = 0; f < FIELD_COUNT; f++)
		if (spelling_among(name, field_def(f)->names))
			return f;
	for (enum field f = 0; f < FIELD_COUNT; f++)
		if (field_def(f)->names[0] && spelling_among(name, field_def(f)->ecs))
			return f;
	for (size_t i = 0; i < COUNT_OF(other_names); i++)
		if (spelling_among(name, other_names[i].names))
			return other_names[i].field;
	return FIELD_COUNT;
}

void sheet_clear(struct sheet *t)
{
	columns_clear(&t->columns);
	t->has_time = t->has_lookups = false;
}

bool sheet_add_column(struct sheet *t, struct bytes name)
{
	if (!columns_add(&t->columns, name))
		return false;
	struct sheet_column *column = &t->meanings[t->columns.count - 1];
	struct bytes before_unit = bytes_first(name, bytes_find(name, '('));

	*column = (struct sheet_column){ field_spelled(name), record_time_rank(before_unit),
		                         DECIMAL_UNKNOWN };
	if (column->field == FIELD_COUNT && bytes_ends_nocase(name, BYTES("(bytes)")))
		column->field = field_spelled(before_unit);
	t->has_time |= column->time_rank != RECORD_NO_TIME;
	/* A column named just "query" is as often a database's. */
	t->has_lookups |= column->field == FIELD_DNS_NAME && !spelling_among(name, "query");
	return true;
}

bool sheet_is_units(const struct sheet *t)
{
	for (size_t i = 0; i < t->columns.count; i++) {
		struct bytes v = t->values[i];

		if (!v.len || bytes_equal(v, BYTES("-")) || bytes_equal(v, BYTES("%")))
			continue;
		if (!spelling_among(v, "utc s ms sec seconds b kb mb gb bytes count"))
			return false;
	}
	return t->has_time;
}

/* A row that has a time is a record, whatever else it says. */
bool sheet_is_totals(const struct sheet *t)
{
	size_t labels = 0;

	for (size_t i = 0; t->has_time && i < t->columns.count; i++) {
		struct bytes v = t->values[i];

		if (!v.len)
			continue;
		if (!labels && spelling_among(v, "total totals grand-total sum summe gesamt"))
			labels++;
		else if (t->meanings[i].time_rank != RECORD_NO_TIME ||
		         !(numeral_read(v, DECIMAL_POINT).len ||
		           numeral_read(v, DECIMAL_COMMA).len))
			return false;
	}
	return labels;
}

static void doubt(struct record *r, struct bytes value, const char *why)
{
	if (r->blind)
		return;
	r->blind = why;
	r->blind_value = value;
}

/* Which of a value's two readings holds. It is `sure` unless the other may be meant. */
static enum decimal_mark choose_mark(const struct sheet *t, const struct sheet_column *column,
                                     const struct numeral *readings, bool *sure)
{
	bool point = readings[DECIMAL_POINT].len, comma = readings[DECIMAL_COMMA].len;
	int64_t a, b;

	*sure = true;
	if (!comma || bytes_equal(numeral_bytes(&readings[DECIMAL_POINT]),
	                          numeral_bytes(&readings[DECIMAL_COMMA])))
		return DECIMAL_POINT;
	/* Outside a table of semicolons, 1,2 is as likely a list. */
	if (!point) {
		*sure = column->field != FIELD_COUNT || t->usual_mark == DECIMAL_COMMA;
		return DECIMAL_COMMA;
	}
	if (column->mark)
		return column->mark;
	if (column->field != FIELD_COUNT) { /* our numbers are whole, so 1,234 has thousands */
		point = numeral_whole(&readings[DECIMAL_POINT], &a);
		comma = numeral_whole(&readings[DECIMAL_COMMA], &b);
		*sure = point != comma;
		if (*sure || !t->usual_mark)
			return point && (!comma || a > b) ? DECIMAL_POINT : DECIMAL_COMMA;
	}
	*sure = false;
	return t->usual_mark ? t->usual_mark : DECIMAL_POINT;
}

/* A value that may be a number in a local spelling. False if it is none. */
static bool add_number(struct sheet *t, struct record *r, size_t at)
{
	struct sheet_column *column = &t->meanings[at];
	struct bytes name = t->columns.names[at], value = spelling_trim(t->values[at]);
	struct numeral readings[] = { [DECIMAL_POINT] = numeral_read(value, DECIMAL_POINT),
		                      [DECIMAL_COMMA] = numeral_read(value, DECIMAL_COMMA) };
	bool plain = bytes_equal(value, numeral_bytes(&readings[DECIMAL_POINT])), sure = true;
	bool ours = column->field != FIELD_COUNT;
	enum decimal_mark mark = r->decimal_mark;
	int64_t whole;

	if (!mark && plain && !ours && t->usual_mark != DECIMAL_COMMA)
		mark = DECIMAL_POINT;
	else if (!mark)
		mark = choose_mark(t, column, readings, &sure);
	if (!readings[mark].len)
		return false;
	if (sure && !bytes_equal(numeral_bytes(&readings[DECIMAL_POINT]),
	                         numeral_bytes(&readings[DECIMAL_COMMA])))
		column->mark = mark;
	struct bytes number = arena_copy(&r->event.arena, numeral_bytes(&readings[mark]));
	if (!sure)
		doubt(r, value,
		      mark == DECIMAL_POINT
		              ? "is read with a point as the decimal mark, and commas between "
		                "thousands; --decimal-mark point or comma settles that"
		              : "is read with a comma as the decimal mark, and points between "
		                "thousands; --decimal-mark comma or point settles that");
	/* What may be a list or a telephone number stays beside its reading. */
	if (!number.p || (!ours && (!sure || bytes_find(value, ' ') < value.len)))
		record_add(r, name, value, NATIVE_TEXT);
	if (number.p)
		record_add(r, name, number, NATIVE_TEXT);
	if (ours && numeral_whole(&readings[mark], &whole))
		event_set_number(&r->event, column->field, whole);
	return true;
}

static bool has_digit(struct bytes text)
{
	for (size_t i = 0; i < text.len; i++)
		if (ascii_is_digit(text.p[i]))
			return true;
	return false;
}

static bool may_be_local_number(enum field f, struct bytes value)
{
	struct address address;

	if (columns_is_number(value))
		return false;
	if (f != FIELD_COUNT)
		return field_def(f)->type == TYPE_NUMBER;
	/* 192.168.100.200 has no thousands. */
	return ascii_is_digit(value.p[value.len - 1]) && value.len < NUMERAL_SIZE &&
	       (ascii_is_digit(value.p[0]) || value.p[0] == '-') && !address_parse(value, &address);
}

static void add_value(struct sheet *t, struct record *r, size_t at)
{
	enum field f = t->meanings[at].field;
	struct bytes value = t->values[at];

	if (may_be_local_number(f, value) && add_number(t, r, at))
		return;
	record_add(r, t->columns.names[at], value, NATIVE_TEXT);
	if (f == FIELD_COUNT)
		return;
	bool is_text = field_def(f)->type == TYPE_TEXT || field_def(f)->type == TYPE_LIST;
	if (!event_parse_field(&r->event, f, is_text ? value : spelling_trim(value)) &&
	    field_def(f)->type == TYPE_NUMBER && has_digit(value) &&
	    !bytes_starts(value, BYTES("0x")))
		doubt(r, value,
		      "is no number, though its column holds numbers; rules see only text");
}

static bool is_clock(struct bytes text)
{
	return bytes_find(text, ':') <= 2 && text.len > 3 && ascii_is_digit(text.p[0]);
}

/* The text of the time: that of the best column, with the date of another if it has only a clock.
 */
static struct bytes time_text(const struct sheet *t, struct record *r, size_t *after_rank)
{
	size_t best = RECORD_NO_TIME;
	struct bytes text = { 0 }, date = { 0 };

	for (size_t i = 0; i < t->columns.count; i++) {
		size_t rank = t->meanings[i].time_rank;

		if (rank == RECORD_NO_TIME || rank < *after_rank || !t->values[i].len)
			continue;
		if (spelling_among(t->columns.names[i], "date"))
			date = t->values[i];
		if (rank < best) {
			best = rank;
			text = t->values[i];
		}
	}
	*after_rank = best + 1;
	return date.len && is_clock(text) ? record_join(r, date, ' ', text) : text;
}

/* A date that can be read in one way only settles the order of those after it. */
static void find_time(const struct sheet *t, struct record *r)
{
	struct bytes text;
	size_t rank = 0;

	r->clock.day_numbers = true;
	while ((text = time_text(t, r, &rank)).len && !record_set_time(r, text))
		continue;
	if (!r->event.time)
		return;
	if (!r->clock.date_order)
		r->clock.date_order = timestamp_date_order(text);
	if (timestamp_is_day_number(text))
		doubt(r, text, "is read as a spreadsheet's count of days since 1900");
	if (r->event.time < 86400 * SECOND) {
		r->event.time = 0;
		doubt(r, text,
		      "is no time of day with a date, so such records are matched without a time; "
		      "export times as 2026-03-10T12:00:00Z");
	}
}

/* Columns that have the sensor's names make the sensor's events. */
static void make_event(const struct sheet *t, struct record *r)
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
	else if (event_has(e, FIELD_DNS_NAME) && t->has_lookups)
		convert_lookup(r, transport);
	else if (event_has(e, FIELD_DESTINATION_IP))
		convert_flow(r, ACTION_CONNECTION, transport, initiated);
}

void sheet_read_row(struct sheet *t, struct record *r)
{
	find_time(t, r);
	for (size_t i = 0; i < t->columns.count; i++) {
		if (t->values[i].len && t->meanings[i].time_rank != RECORD_NO_TIME)
			record_add(r, t->columns.names[i], t->values[i], NATIVE_TEXT);
		else if (t->values[i].len)
			add_value(t, r, i);
	}
	make_event(t, r);
}
