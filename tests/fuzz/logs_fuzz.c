/* Each log format as --log-format forces it, and "logs" for recognising the format. */
#include "downstream.h"
#include "source/logs/format.h"
#include "source/logs/formats/strayflow.h"
#include "source/logs/reader.h"

#define MAX_RECORDS 200 /* a compressed file can hold millions */

static size_t read_log(struct bytes content, const char *format)
{
	const struct log_reader_options options = { .format = format,
		                                    .year = content.len % 2 ? 2026 : 0,
		                                    .counters = downstream_counters() };
	struct event_sink sink = downstream_sink();
	struct log_reader *reader = NULL;
	struct error error = { "" };
	struct input *input;
	struct event *event, told = { 0 };

	FUZZ_CHECK(!format || !log_reader_check_format(format, &error));
	FUZZ_CHECK(!input_open(&input, fuzz_file(content), &error));
	downstream_begin(NULL);
	int got = log_reader_open(&reader, input, &options, &error);
	for (size_t n = 0;
	     got >= 0 && n < MAX_RECORDS && (got = log_reader_next(reader, &event, &error)) > 0;
	     n++) {
		sink.emit(sink.context, event);
		if (log_format_unpack_alert(event, &told))
			sink.emit(sink.context, &told);
	}
	FUZZ_CHECK(got >= 0 || error.text[0]);
	size_t events = downstream_end();
	event_free(&told);
	log_reader_close(reader);
	input_close(input);
	return events;
}

static size_t any_log(struct bytes input)
{
	return read_log(input, NULL);
}
FUZZ_TARGET("logs", any_log, "sensor/logs/*stream.c sensor/base/input*.c")

/* The first line is a format string, and the rest is the log. */
static size_t described_log(struct bytes input)
{
	struct arena arena = { 0 };
	struct error error = { "" };
	const char *format = arena_text(&arena, bytes_split(&input, '\n'));
	bool good = format && !log_reader_check_format(format, &error);
	size_t events = good ? read_log(input, format) : 0;

	FUZZ_CHECK(good || !format || error.text[0]);
	arena_free(&arena);
	return events;
}
FUZZ_TARGET("log-template", described_log, "sensor/source/logs/formats/template*.c")

#define LOG_TARGET(function, format, sources)                                                      \
	static size_t function(struct bytes input)                                                 \
	{                                                                                          \
		return read_log(input, format);                                                    \
	}                                                                                          \
	FUZZ_TARGET("log-" format, function, sources)

LOG_TARGET(auditd_log, "auditd",
           "sensor/source/logs/formats/audit_*.c sensor/source/logs/formats/auditd.c")
LOG_TARGET(aws_alb_log, "aws-alb", "sensor/source/logs/formats/alb.c")
LOG_TARGET(aws_cloudwatch_log, "aws-cloudwatch", "sensor/source/logs/envelope.c")
LOG_TARGET(aws_vpc_flow_log, "aws-vpc-flow", "sensor/source/logs/formats/vpc_flow.c")
LOG_TARGET(aws_cloudtrail_log, "aws-cloudtrail", "sensor/source/logs/formats/cloudtrail.c")
LOG_TARGET(aws_route53_log, "aws-route53", "sensor/source/logs/formats/route53.c")
LOG_TARGET(aws_waf_log, "aws-waf", "sensor/source/logs/formats/waf.c")
LOG_TARGET(combined_log, "combined", "sensor/source/logs/formats/combined.c")
LOG_TARGET(cri_log, "cri", "sensor/source/logs/unwrap.c")
LOG_TARGET(csv_log, "csv", "sensor/source/logs/formats/csv.c")
LOG_TARGET(docker_log, "docker", "sensor/source/logs/unwrap.c")
LOG_TARGET(envoy_log, "envoy", "sensor/source/logs/formats/envoy.c")
LOG_TARGET(evtx_log, "evtx", "sensor/source/logs/formats/evtx.c")
LOG_TARGET(haproxy_log, "haproxy", "sensor/source/logs/formats/haproxy.c")
LOG_TARGET(journald_log, "journald", "sensor/source/logs/formats/journald.c")
LOG_TARGET(json_log, "json", "sensor/source/logs/formats/json.c sensor/source/logs/record.c")
LOG_TARGET(nginx_log, "nginx", "sensor/source/logs/formats/nginx.c")
LOG_TARGET(squid_log, "squid", "sensor/source/logs/formats/squid.c")
LOG_TARGET(strayflow_log, "strayflow", "sensor/source/logs/formats/strayflow.c")
LOG_TARGET(suricata_log, "suricata", "sensor/source/logs/formats/eve.c")
LOG_TARGET(syslog_log, "syslog", "sensor/source/logs/formats/syslog.c sensor/logs/sysmon*.c")
LOG_TARGET(w3c_log, "w3c", "sensor/source/logs/formats/w3c.c")
LOG_TARGET(winlogbeat_log, "winlogbeat", "sensor/source/logs/formats/winlogbeat.c")
LOG_TARGET(zeek_log, "zeek", "sensor/source/logs/formats/zeek.c")
