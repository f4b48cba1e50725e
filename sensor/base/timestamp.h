/* Times are nanoseconds since 1970 UTC, and durations nanoseconds, both as int64_t. */
#ifndef STRAYFLOW_BASE_TIMESTAMP_H
#define STRAYFLOW_BASE_TIMESTAMP_H

#include "base/bytes.h"

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
/* Sources keep times within 0..TIMESTAMP_MAX (the year 2200), so adding a duration is safe. */
#define TIMESTAMP_MAX (INT64_C(7258118400) * SECOND)
#define DURATION_MAX (INT64_C(3650) * 86400 * SECOND)
#define TIMESTAMP_TEXT_SIZE sizeof("2026-01-01T00:00:00.000000Z")

int64_t timestamp_now(void);
/* A clock that never jumps, for timeouts. */
int64_t timestamp_monotonic(void);
/* RFC 3339, in UTC, with microseconds. */
struct bytes timestamp_format(int64_t time, char text[TIMESTAMP_TEXT_SIZE]);

enum timestamp_reading {
	TIMESTAMP_READ,
	TIMESTAMP_YEAR_GUESSED, /* read, with the year of the context's `near` */
	TIMESTAMP_YEAR_GIVEN,   /* read, with the context's `year` */
	TIMESTAMP_UNKNOWN,
	TIMESTAMP_AMBIGUOUS, /* such as 01/02/2026 */
};

/*
 * Reads ISO 8601 and its loose forms, seconds to nanoseconds since 1970 (told apart by size),
 * .NET's /Date(...)/, and dates with a month's name. With no zone, the time is UTC.
 */
enum timestamp_reading timestamp_parse(struct bytes text, int64_t *out);

/* In the order of the words of --date-order. */
enum date_order {
	DATE_ORDER_UNKNOWN,
	DATE_DAY_FIRST,
	DATE_MONTH_FIRST,
	DATE_YEAR_FIRST,
};

/* The order that a date such as 13/03/2026 shows, since it can be read in no other. */
enum date_order timestamp_date_order(struct bytes text);
/* Whether it can be a spreadsheet's count of days, from the year 2000 to 2050: 46091.5. */
bool timestamp_is_day_number(struct bytes text);

/* What a text may leave out. All zeroes supplies nothing. */
struct timestamp_context {
	bool local; /* a time with no zone is in the process's own, not in UTC */
	int year;
	int64_t near; /* with no year: the latest that puts the time at most two days after this */
	enum date_order date_order; /* of a date that can be read in several */
	bool day_numbers;           /* a number that can be a count of days is one */
};

enum timestamp_reading timestamp_parse_in(struct bytes text,
                                          const struct timestamp_context *context, int64_t *out);
/* Sets the process's zone to UTC, +02:00 or Europe/Berlin. Call it before any thread starts. */
bool timestamp_set_zone(const char *zone);
/* A whole number and one of ms, s, m, h or d; or a bare 0. */
bool timestamp_parse_duration(struct bytes text, int64_t *out);

#endif
