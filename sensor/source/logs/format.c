#include "source/logs/format.h"

#include "source/logs/formats/strayflow.h"
#include "source/logs/json_stream.h"
#include "source/logs/line_stream.h"

#define BANNER_LINES 50

/* Strayflow's own output names other formats, so its reader is given the table to search. */
static void read_own_output(struct record *r, const struct json_node *object)
{
	strayflow_format_read(r, object, log_format_named);
}

const struct log_format log_format_strayflow = {
	.name = STRAYFLOW_FORMAT_NAME,
	.recognise = strayflow_format_recognise,
	.read = read_own_output,
};

/* Where two could claim a record, the first does. */
static const struct log_format *const formats[] = {
	&log_format_strayflow, &log_format_evtx,     &log_format_winlogbeat, &log_format_zeek,
	&log_format_eve,       &log_format_waf,      &log_format_route53,    &log_format_cloudtrail,
	&log_format_journald,  &log_format_envoy,    &log_format_nginx,      &log_format_haproxy,
	&log_format_json,      &log_format_w3c,      &log_format_squid,      &log_format_combined,
	&log_format_alb,       &log_format_vpc_flow, &log_format_auditd,     &log_format_syslog,
	&log_format_csv,       &log_format_cri,      &log_format_docker,     &log_format_cloudwatch,
};

const struct log_format *log_format_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (bytes_equal_nocase(bytes_of(formats[i]->name), bytes_of(name)))
			return formats[i];
	return NULL;
}

const struct log_format *log_format_of(const struct json_node *object)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (formats[i]->recognise && formats[i]->recognise(object))
			return formats[i];
	return &log_format_json;
}

/* A banner may look like a CSV header, so that counts only if no later line says otherwise. */
const struct log_format *log_format_of_lines(struct bytes lines, bool ended)
{
	const struct log_format *fallback = NULL;
	uint8_t line_break = line_stream_has_bare_cr(lines) ? '\r' : '\n';
	size_t count = 0;

	for (; (lines = bytes_trim(lines)).len && count < BANNER_LINES; count++) {
		if (json_stream_recognise(lines))
			return &log_format_json;
		struct bytes line = bytes_trim(bytes_split(&lines, line_break));
		for (size_t i = 0; i < COUNT_OF(formats); i++) {
			if (!formats[i]->recognise_line || !formats[i]->recognise_line(line))
				continue;
			if (formats[i] != &log_format_csv)
				return formats[i];
			fallback = formats[i];
		}
	}
	return ended || count == BANNER_LINES ? fallback : NULL;
}

/* Most of a system's log is prose. A record has a quote or a slash, or starts with a sign or a
 * number. */
static bool is_prose(struct bytes line)
{
	return line.len && ascii_is_letter(line.p[0]) && bytes_find(line, '"') == line.len &&
	       bytes_find(line, '/') == line.len && bytes_find(line, '=') == line.len &&
	       !log_format_vpc_flow.recognise_line(line);
}

const struct log_format *log_format_of_message(struct bytes line)
{
	/* It comes before the line that shows the format, and the rows may need it. */
	if (bytes_starts(line, BYTES("#Date: ")))
		return &log_format_w3c;
	if (is_prose(line))
		return NULL;
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (formats[i]->recognise_line && formats[i] != &log_format_csv &&
		    formats[i] != &log_format_syslog && formats[i]->recognise_line(line))
			return formats[i];
	return NULL;
}

void log_format_list(struct buffer *out)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		buffer_printf(out, "%s%s", i ? ", " : "", formats[i]->name);
}
