/* Squid's native access log. */
#include "source/logs/formats/access.h"
#include "source/logs/formats/columns.h"
#include "source/logs/formats/convert.h"
#include "source/logs/formats/log_format.h"

#define COLUMNS "timestamp elapsed client result bytes method url user hierarchy type"

static bool recognise_line(struct bytes line)
{
	struct bytes time = columns_next_word(&line);

	if (!columns_is_number(bytes_split(&time, '.')) || !columns_is_number(time) ||
	    !columns_is_number(columns_next_word(&line)))
		return false;
	columns_next_word(&line);
	struct bytes status = columns_next_word(&line);
	return bytes_split(&status, '/').len && columns_is_number(status);
}

static void read_line(struct record *r, void *state, struct bytes line)
{
	struct access a = { .outgoing = true };

	(void)state;
	if (!recognise_line(line) || columns_put_words(r, COLUMNS, &line) < 7) {
		r->problem = "expected Squid's time, duration, client, result/status, bytes, "
			     "method and URL";
		return;
	}
	struct bytes status = convert_value(r, BYTES("result")),
		     peer = convert_value(r, BYTES("hierarchy"));

	bytes_split(&status, '/');
	access_set(&a, ACCESS_EPOCH, convert_value(r, BYTES("timestamp")));
	access_set(&a, ACCESS_CLIENT, convert_value(r, BYTES("client")));
	access_set(&a, ACCESS_STATUS, status);
	access_set(&a, ACCESS_BYTES, convert_value(r, BYTES("bytes")));
	access_set(&a, ACCESS_METHOD, convert_value(r, BYTES("method")));
	access_set(&a, ACCESS_TARGET, convert_value(r, BYTES("url")));
	access_set(&a, ACCESS_HIERARCHY, bytes_split(&peer, '/'));
	access_set(&a, ACCESS_UPSTREAM, peer);
	access_convert(r, &a);
}

const struct log_format log_format_squid = { .name = "squid",
	                                     .recognise_line = recognise_line,
	                                     .read_line = read_line };
