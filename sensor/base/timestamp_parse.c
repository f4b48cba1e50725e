/* Times as logs spell them. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/spelling.h"
#include "base/timestamp.h"

/* As spreadsheets count days. */
#define DAY_OF_1970 25569
#define DAY_OF_2000 36526
#define DAY_OF_2050 54789

struct civil {
	int year, month, day, hour, minute, second; /* 0 for a part of the date not yet seen */
	int64_t fraction;                           /* nanoseconds */
	int offset;                                 /* minutes east of UTC */
	bool has_clock, has_zone, ambiguous;
	enum date_order order; /* the caller's, or the one that the date shows */
};

static uint8_t next_byte(const struct bytes *t)
{
	return t->len ? t->p[0] : 0;
}

static bool take_byte(struct bytes *t, uint8_t c)
{
	bool there = t->len && t->p[0] == c;

	*t = bytes_after(*t, there);
	return there;
}

static size_t count_digits(struct bytes t)
{
	size_t n = 0;

	while (n < t.len && ascii_is_digit(t.p[n]))
		n++;
	return n;
}

/* At least one digit, and at most `most`; -1 if there is none. */
static int take_number(struct bytes *t, size_t most)
{
	size_t n = count_digits(bytes_first(*t, most));
	int value = n ? 0 : -1;

	for (size_t i = 0; i < n; i++)
		value = value * 10 + (t->p[i] - '0');
	*t = bytes_after(*t, n);
	return value;
}

/* The digits after a decimal point, in parts of `unit`. */
static int64_t take_fraction(struct bytes *t, int64_t unit)
{
	size_t n = count_digits(*t);
	int64_t value = 0;

	for (size_t i = 0; i < n && unit > 1; i++)
		value += (t->p[i] - '0') * (unit /= 10);
	*t = bytes_after(*t, n);
	return value;
}

/* Each unit covers the years 1970 to 2200 in a range of its own, apart from the first weeks. */
static bool read_epoch(struct bytes t, int64_t *out)
{
	size_t digits = count_digits(t);
	int64_t unit = SECOND;
	uint64_t whole;

	if (!bytes_to_number(bytes_first(t, digits), (uint64_t)TIMESTAMP_MAX - SECOND, &whole))
		return false;
	while ((int64_t)whole >= TIMESTAMP_MAX / unit)
		unit /= 1000;
	t = bytes_after(t, digits);
	int64_t fraction = take_byte(&t, '.') ? take_fraction(&t, unit) : 0;
	if (!t.len)
		*out = (int64_t)whole * unit + fraction;
	return !t.len;
}

static void take_subsecond(struct bytes *t, struct civil *c)
{
	if (t->len > 1 && (t->p[0] == '.' || t->p[0] == ',') && ascii_is_digit(t->p[1])) {
		*t = bytes_after(*t, 1);
		c->fraction = take_fraction(t, SECOND);
	}
}

static bool take_clock(struct bytes *t, struct civil *c)
{
	c->has_clock = true;
	c->hour = take_number(t, 2);
	uint8_t separator = next_byte(t) == '.' ? '.' : ':'; /* 12.00.05 in Finland and Denmark */
	take_byte(t, separator);
	if (separator == '.' && count_digits(*t) != 2)
		return false;
	c->minute = take_number(t, 2);
	if (take_byte(t, separator) || ascii_is_digit(next_byte(t)))
		c->second = take_number(t, 2);
	take_subsecond(t, c);
	return c->hour >= 0 && c->minute >= 0 && c->second >= 0;
}

static bool take_offset(struct bytes *t, struct civil *c)
{
	int sign = t->p[0] == '-' ? -1 : 1;

	*t = bytes_after(*t, 1);
	int hours = take_number(t, 2);
	int minutes = take_byte(t, ':') || ascii_is_digit(next_byte(t)) ? take_number(t, 2) : 0;
	c->has_zone = true;
	c->offset = sign * (hours * 60 + minutes);
	return hours >= 0 && hours <= 14 && minutes >= 0 && minutes < 60;
}

static int full_year(int two_digits)
{
	return two_digits + (two_digits < 70 ? 2000 : 1900);
}

/* Of three numbers that do not start with a year of four digits. 26/03/14 may start with one of
 * two. */
static enum date_order find_order(int first, int second, bool short_year, uint8_t separator,
                                  enum date_order given)
{
	if (second > 12)
		return DATE_MONTH_FIRST;
	if (given == DATE_YEAR_FIRST ? short_year : given && first <= 12)
		return given;
	if (separator == '.' || (first > 12 && (!short_year || given == DATE_DAY_FIRST)))
		return DATE_DAY_FIRST;
	return DATE_ORDER_UNKNOWN;
}

/* 2026-03-10, 2026/03/10, 20260310, 10.03.2026, and 03/10/2026 or 3/10/26 in any order. */
static bool take_numeric_date(struct bytes *t, struct civil *c)
{
	size_t digits = count_digits(*t);
	bool year_first = digits == 4 || digits >= 8;
	int first = take_number(t, year_first ? 4 : 2);
	uint8_t separator = digits >= 8 ? 0 : next_byte(t);

	*t = bytes_after(*t, separator != 0);
	int second = take_number(t, 2);
	if (separator && !take_byte(t, separator))
		return false;
	bool short_year = !year_first && count_digits(*t) == 2;
	int third = take_number(t, year_first ? 2 : 4);
	enum date_order order =
		year_first ? DATE_YEAR_FIRST
			   : find_order(first, second, short_year, separator, c->order);

	if (!year_first)
		c->order = order;
	c->ambiguous = !order && (first != second || short_year);
	c->year = order == DATE_YEAR_FIRST ? first : third;
	c->year = short_year ? full_year(c->year) : c->year;
	c->month = order == DATE_MONTH_FIRST ? first : second;
	c->day = order == DATE_YEAR_FIRST ? third : order == DATE_MONTH_FIRST ? second : first;
	return c->year > 0 && c->month > 0 && c->day > 0;
}

/* Whether the word starts one of the names. A word has three letters or more. */
static bool starts_name(struct bytes word, const char *names)
{
	for (struct bytes rest = bytes_of(names); word.len >= 3 && rest.len;)
		if (bytes_starts_nocase(bytes_split(&rest, ' '), word))
			return true;
	return false;
}

/* From 1, or 0. In English, which logs use most, German, French, Spanish, Italian, Portuguese and
 * Dutch. */
static int find_month(struct bytes word)
{
	static const char *const names[][12] = {
		{ "january", "february", "march", "april", "may", "june", "july", "august",
		  "september", "october", "november", "december" },
		{ "januari jänner janvier enero gennaio janeiro",
		  "februari février febrero febbraio fevereiro",
		  "märz mrz mars marzo março maart mrt", "avril abril aprile",
		  "maio mayo maggio mei", "juni juin junio giugno junho",
		  "juli juillet julio luglio julho", "augustus août agosto",
		  "septembre septiembre settembre setembro",
		  "oktober octobre octubre ottobre outubro", "novembre noviembre novembro",
		  "dezember décembre diciembre dicembre dezembro" },
	};

	for (size_t row = 0; row < COUNT_OF(names); row++)
		for (int month = 1; month <= 12; month++)
			if (starts_name(word, names[row][month - 1]))
				return month;
	return 0;
}

/* AM, PM, a.m. or p.m. */
static bool take_half_day(struct bytes *t, struct civil *c)
{
	uint8_t first = ascii_lower(t->p[0]);
	struct bytes rest = bytes_after(*t, 1);

	take_byte(&rest, '.');
	if ((first != 'a' && first != 'p') || !c->has_clock || c->hour > 12 ||
	    ascii_lower(next_byte(&rest)) != 'm')
		return false;
	c->hour = c->hour % 12 + (first == 'p' ? 12 : 0);
	*t = bytes_after(rest, 1);
	return true;
}

static bool take_word(struct bytes *t, struct civil *c)
{
	size_t n = 0;

	if (take_half_day(t, c))
		return true;
	while (n < t->len && (ascii_is_letter(t->p[n]) ||
	                      (t->p[n] >= 0x80 && !spelling_hard_space(bytes_after(*t, n)))))
		n++;
	struct bytes word = bytes_first(*t, n);
	*t = bytes_after(*t, n);
	c->has_zone |= starts_name(word, "utc gmt") || bytes_equal_nocase(word, BYTES("z"));
	if (n == 1)
		return ascii_lower(word.p[0]) == (c->has_clock ? 'z' : 't');
	if (starts_name(word, "utc gmt monday tuesday wednesday thursday friday saturday sunday"))
		return true;
	if (!c->month && (c->month = find_month(word)))
		return true;
	return (c->day || c->year) && spelling_among(word, "at de um uhr à st nd rd th 年 月 日");
}

static bool take_digits(struct bytes *t, struct civil *c)
{
	size_t digits = count_digits(*t);
	uint8_t after = digits < t->len ? t->p[digits] : 0;
	bool goes_on = digits + 1 < t->len && ascii_is_digit(t->p[digits + 1]);
	bool has_date = c->year && c->month && c->day;

	if (!c->has_clock && (has_date || (after == ':' && digits <= 2)))
		return take_clock(t, c);
	if (!c->year && !c->month && !c->day &&
	    (digits >= 8 || (goes_on && (after == '-' || after == '/' || after == '.'))))
		return take_numeric_date(t, c);
	if (digits == 2 && c->day && c->month && !c->year && !c->has_clock && t->p[-1] == '-') {
		c->year = full_year(take_number(t, 2)); /* 14-Mar-26 */
		return true;
	}
	bool is_month = bytes_starts(bytes_after(*t, digits), BYTES("月"));
	int *part = digits == 4 ? &c->year : is_month ? &c->month : &c->day;
	if (*part || digits == 3 || digits > 4)
		return false;
	*part = take_number(t, 4);
	return *part > 0;
}

static int two_digits(const uint8_t *p)
{
	return (p[0] - '0') * 10 + p[1] - '0';
}

/* A short cut for what most times start with: 2026-03-10T12:00:00. */
static void take_iso(struct bytes *t, struct civil *c)
{
	static const char shape[] = "0000-00-00T00:00:00";
	const uint8_t *p = t->p;

	if (t->len < sizeof(shape) - 1)
		return;
	for (size_t i = 0; shape[i]; i++)
		if (shape[i] == '0' ? !ascii_is_digit(p[i])
		                    : p[i] != (uint8_t)shape[i] && (i != 10 || p[i] != ' '))
			return;
	struct civil read = { .year = two_digits(p) * 100 + two_digits(p + 2),
		              .month = two_digits(p + 5),
		              .day = two_digits(p + 8),
		              .hour = two_digits(p + 11),
		              .minute = two_digits(p + 14),
		              .second = two_digits(p + 17),
		              .has_clock = true };
	if (!read.year || !read.month || !read.day)
		return;
	*c = read;
	*t = bytes_after(*t, sizeof(shape) - 1);
	take_subsecond(t, c);
}

static bool read_civil(struct bytes t, struct civil *c)
{
	bool good = true;

	take_iso(&t, c);
	while (good && t.len) {
		uint8_t b = t.p[0];

		if (ascii_is_digit(b))
			good = take_digits(&t, c);
		else if (b >= 0x80 && spelling_hard_space(t))
			t = bytes_after(t, spelling_hard_space(t));
		else if (ascii_is_letter(b) || b >= 0x80)
			good = take_word(&t, c);
		else if (c->has_clock && (b == '+' || b == '-'))
			good = take_offset(&t, c);
		else if ((good = b && strchr(" ,-/:.@_[]", b)))
			t = bytes_after(t, 1);
	}
	return good;
}

static bool to_time(const struct civil *c, int64_t *out)
{
	static const int days_before[] = { 0,   31,  59,  90,  120, 151, 181,
		                           212, 243, 273, 304, 334, 365 };
	int leap = c->year % 4 == 0 && c->year != 2100;

	if (c->year < 1970 || c->year >= 2199 || c->month < 1 || c->month > 12 || c->day < 1 ||
	    c->day > days_before[c->month] - days_before[c->month - 1] + (leap && c->month == 2) ||
	    c->hour > 23 || c->minute > 59 || c->second > 60)
		return false;
	int64_t days = (c->year - 1970) * 365 + (c->year - 1969) / 4 - (c->year > 2100) +
	               days_before[c->month - 1] + (leap && c->month > 2) + c->day - 1;
	int64_t seconds = ((days * 24 + c->hour) * 60 + c->minute - c->offset) * 60 + c->second;

	if (seconds >= 0)
		*out = seconds * SECOND + c->fraction;
	return seconds >= 0;
}

/* The offset that holds at a first guess is near enough to find the one that holds at the time. */
static int64_t from_local(int64_t as_if_utc)
{
	int64_t offset = 0;
	struct tm local;

	for (int round = 0; round < 2; round++) {
		time_t guess = (as_if_utc - offset) / SECOND;
		offset = localtime_r(&guess, &local) ? local.tm_gmtoff * SECOND : 0;
	}
	return as_if_utc > offset ? as_if_utc - offset : 0;
}

/* February 29 may lie eight years back. */
static bool guess_year(struct civil *c, int64_t near, int64_t *out)
{
	int latest = 1971 + (int)(near / (31556952 * SECOND));

	for (c->year = latest; c->year > latest - 10; c->year--)
		if (to_time(c, out) && *out <= near + 2 * 86400 * SECOND)
			return true;
	return false;
}

static enum timestamp_reading complete(struct civil *c, const struct timestamp_context *context,
                                       int64_t *out)
{
	bool guessed = !c->year && !context->year && context->near;
	bool given = !c->year && context->year;
	int64_t time;

	if (given)
		c->year = context->year;
	if (!(guessed ? guess_year(c, context->near, &time) : to_time(c, &time)))
		return TIMESTAMP_UNKNOWN;
	*out = context->local && !c->has_zone ? from_local(time) : time;
	return guessed ? TIMESTAMP_YEAR_GUESSED : given ? TIMESTAMP_YEAR_GIVEN : TIMESTAMP_READ;
}

/* Spreadsheets keep no more than milliseconds. */
static bool read_day_number(struct bytes t, int64_t *out)
{
	int days = count_digits(t) == 5 ? take_number(&t, 5) : 0;
	int64_t parts =
		take_byte(&t, '.') || take_byte(&t, ',') ? take_fraction(&t, SECOND * 1000) : 0;
	int64_t milliseconds = (parts * 864 + 5 * MILLISECOND) / (10 * MILLISECOND);

	if (t.len || days < DAY_OF_2000 || days >= DAY_OF_2050)
		return false;
	*out = (days - DAY_OF_1970) * (86400 * SECOND) + milliseconds * MILLISECOND;
	return true;
}

bool timestamp_is_day_number(struct bytes text)
{
	int64_t time;

	return read_day_number(bytes_trim(text), &time);
}

enum date_order timestamp_date_order(struct bytes text)
{
	struct civil c = { 0 };

	return count_digits(text) <= 2 && read_civil(text, &c) ? c.order : DATE_ORDER_UNKNOWN;
}

enum timestamp_reading timestamp_parse_in(struct bytes text,
                                          const struct timestamp_context *context, int64_t *out)
{
	struct civil c = { 0 };

	text = bytes_trim(text);
	if (bytes_starts(text, BYTES("/Date("))) { /* an offset after the number only informs */
		text = bytes_after(text, strlen("/Date("));
		text = bytes_first(text, count_digits(text));
	}
	if (context->day_numbers && read_day_number(text, out)) {
		*out = context->local ? from_local(*out) : *out;
		return TIMESTAMP_READ;
	}
	/* 20260310 and 20260310120000 are no likely counts since 1970. */
	size_t digits = count_digits(text);
	bool date = (digits == 8 || digits == 14) && read_civil(text, &c) &&
	            complete(&c, context, out) == TIMESTAMP_READ;
	if (date || read_epoch(text, out))
		return TIMESTAMP_READ;
	c = (struct civil){ .order = context->date_order };
	if (!read_civil(text, &c))
		return TIMESTAMP_UNKNOWN;
	if (c.ambiguous)
		return TIMESTAMP_AMBIGUOUS;
	return complete(&c, context, out);
}

enum timestamp_reading timestamp_parse(struct bytes text, int64_t *out)
{
	return timestamp_parse_in(text, &(struct timestamp_context){ 0 }, out);
}

/* libc takes a zone that it does not know for UTC, so its file is looked for first. */
bool timestamp_set_zone(const char *zone)
{
	struct bytes offset = bytes_of(zone);
	struct civil c = { 0 };
	char text[256];

	if (zone[0] == '+' || zone[0] == '-') {
		if (!take_offset(&offset, &c) || offset.len)
			return false;
		/* POSIX counts westwards. */
		snprintf(text, sizeof(text), "LOG%c%d:%02d", c.offset < 0 ? '+' : '-',
		         abs(c.offset) / 60, abs(c.offset) % 60);
		zone = text;
	} else if (bytes_equal_nocase(offset, BYTES("UTC"))) {
		zone = "UTC";
	} else {
		snprintf(text, sizeof(text), "/usr/share/zoneinfo/%s", zone);
		if (access(text, R_OK) ||
		    access(strncat(text, "/.", sizeof(text) - strlen(text) - 1), F_OK) == 0)
			return false;
	}
	if (setenv("TZ", zone, 1))
		return false;
	tzset();
	return true;
}
