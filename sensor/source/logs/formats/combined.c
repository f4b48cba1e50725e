/* The combined and common access logs of nginx and Apache, with or without a virtual host in front.
 */
#include "source/logs/formats/columns.h"
#include "source/logs/formats/convert.h"
#include "source/logs/formats/log_format.h"

/* What stands before the date, which is the first word in brackets with a request behind it. */
static size_t find_date(struct bytes line)
{
	size_t end = bytes_search(line, BYTES("] \"")),
	       start = bytes_find_last(bytes_first(line, end), '[');

	return end < line.len && start < end && start && line.p[start - 1] == ' ' ? start
	                                                                          : line.len;
}

static size_t count_words(struct bytes text)
{
	size_t count = 0;

	while (columns_next_word(&text).p)
		count++;
	return count;
}

static bool recognise_line(struct bytes line)
{
	size_t date = find_date(line), words = count_words(bytes_first(line, date));
	struct bytes rest = bytes_after(line, date);

	columns_next_word(&rest);
	columns_next_word(&rest);
	return (words == 3 || words == 4) && columns_is_number(columns_next_word(&rest));
}

static void read_line(struct record *r, void *state, struct bytes line)
{
	static const struct conversion table[] = {
		CONVERT("client", SOURCE_IP),           CONVERT("status", HTTP_STATUS),
		CONVERT("bytes", HTTP_RESPONSE_BYTES),  CONVERT("referer", HTTP_REFERRER),
		CONVERT("user_agent", HTTP_USER_AGENT),
	};
	size_t date = find_date(line);
	struct bytes front = bytes_trim(bytes_first(line, date)), rest = bytes_after(line, date);
	struct bytes first = bytes_first(front, bytes_find(front, ' '));

	(void)state;
	if (count_words(front) > 3 && !address_parse(first, &(struct address){ 0 }))
		columns_put_words(r, "vhost", &front);
	columns_put_words(r, "client ident", &front);
	columns_put(r, BYTES("user"), bytes_trim(front));
	if (columns_put_words(r, "time request status bytes referer user_agent forwarded_for",
	                      &rest) < 3) {
		r->problem = "expected a client, a [date], a \"request\" and a status";
		return;
	}
	record_set_time(r, convert_value(r, BYTES("time")));
	convert_fields(r, table, COUNT_OF(table));
	convert_request_line(r, convert_value(r, BYTES("request")),
	                     convert_value(r, BYTES("vhost")), false);
}

const struct log_format log_format_combined = { .name = "combined",
	                                        .recognise_line = recognise_line,
	                                        .read_line = read_line };
