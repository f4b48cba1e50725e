#include "base/timestamp.h"

#include <time.h>

static int64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

int64_t timestamp_now(void)
{
	return read_clock(CLOCK_REALTIME);
}

int64_t timestamp_monotonic(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

static void put_digits(char *at, int width, int64_t value)
{
	for (; width--; value /= 10)
		at[width] = (char)('0' + value % 10);
}

struct bytes timestamp_format(int64_t time, char text[TIMESTAMP_TEXT_SIZE])
{
	if (time < 0)
		time = 0;
	time_t seconds = time / SECOND;
	struct tm t;

	gmtime_r(&seconds, &t);
	memcpy(text, "0000-00-00T00:00:00.000000Z", TIMESTAMP_TEXT_SIZE);
	put_digits(text, 4, t.tm_year + 1900);
	put_digits(text + 5, 2, t.tm_mon + 1);
	put_digits(text + 8, 2, t.tm_mday);
	put_digits(text + 11, 2, t.tm_hour);
	put_digits(text + 14, 2, t.tm_min);
	put_digits(text + 17, 2, t.tm_sec);
	put_digits(text + 20, 6, time % SECOND / MICROSECOND);
	return bytes_make(text, TIMESTAMP_TEXT_SIZE - 1);
}

bool timestamp_parse_duration(struct bytes text, int64_t *out)
{
	static const struct {
		const char *suffix;
		int64_t length;
	} units[] = {
		{ "ms", MILLISECOND },  { "s", SECOND },         { "m", 60 * SECOND },
		{ "h", 3600 * SECOND }, { "d", 86400 * SECOND },
	};

	if (bytes_equal(text, BYTES("0"))) {
		*out = 0;
		return true;
	}
	for (size_t i = 0; i < COUNT_OF(units); i++) {
		struct bytes suffix = bytes_of(units[i].suffix);
		uint64_t count;

		if (bytes_ends_nocase(text, suffix) &&
		    bytes_to_number(bytes_first(text, text.len - suffix.len),
		                    (uint64_t)(DURATION_MAX / units[i].length), &count)) {
			*out = (int64_t)count * units[i].length;
			return true;
		}
	}
	return false;
}
