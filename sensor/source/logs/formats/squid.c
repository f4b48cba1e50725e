/* Squid's native access log. */
#include "base/url.h"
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

/* Only a direct fetch names the server's address; otherwise it is a parent proxy's. */
static void set_server(struct record *r, struct bytes method, struct bytes url)
{
	struct bytes peer = convert_value(r, BYTES("hierarchy")), how = bytes_split(&peer, '/');
	struct url_parts parts = url_split(method, url);

	if (!bytes_ends(how, BYTES("DIRECT")) && !bytes_equal(how, BYTES("ORIGINAL_DST")))
		return;
	if (!event_parse_field(&r->event, FIELD_DESTINATION_IP, peer) || !parts.port)
		return;
	event_set_number(&r->event, FIELD_DESTINATION_PORT, parts.port);
	if (!address_parse(parts.host, &(struct address){ 0 }))
		event_set_text(&r->event, FIELD_DESTINATION_DOMAIN, parts.host);
}

static void read_line(struct record *r, void *state, struct bytes line)
{
	static const struct conversion table[] = {
		CONVERT("client", SOURCE_IP),
		CONVERT("bytes", HTTP_RESPONSE_BYTES),
		CONVERT("method", HTTP_METHOD),
	};

	(void)state;
	if (!recognise_line(line) || columns_put_words(r, COLUMNS, &line) < 7) {
		r->problem = "expected Squid's time, duration, client, result/status, bytes, "
			     "method and URL";
		return;
	}
	struct bytes url = convert_value(r, BYTES("url")),
		     status = convert_value(r, BYTES("result"));
	record_set_time(r, convert_value(r, BYTES("timestamp")));
	convert_fields(r, table, COUNT_OF(table));
	bytes_split(&status, '/');
	if (!bytes_equal(status, BYTES("000")))
		event_parse_field(&r->event, FIELD_HTTP_STATUS, status);
	set_server(r, event_text(&r->event, FIELD_HTTP_METHOD), url);
	convert_request(r, url, BYTES(""), true);
	r->blind = bytes_ends(url, BYTES("?")) ? "Squid has removed the queries from these URLs, "
	                                         "so data in them cannot be "
	                                         "seen; set 'strip_query_terms off' in squid.conf"
	                                       : BLIND_NO_PROCESS;
}

const struct log_format log_format_squid = { .name = "squid",
	                                     .recognise_line = recognise_line,
	                                     .read_line = read_line };
