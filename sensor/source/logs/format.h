/* The table of log formats, and how one is chosen by name or by content. */
#ifndef STRAYFLOW_SOURCE_LOGS_FORMAT_H
#define STRAYFLOW_SOURCE_LOGS_FORMAT_H

#include "source/logs/formats/log_format.h"

extern const struct log_format log_format_alb;
extern const struct log_format log_format_auditd;
extern const struct log_format log_format_cloudwatch;
extern const struct log_format log_format_combined;
extern const struct log_format log_format_cri;
extern const struct log_format log_format_csv;
extern const struct log_format log_format_envoy;
extern const struct log_format log_format_docker;
extern const struct log_format log_format_eve;
extern const struct log_format log_format_evtx;
extern const struct log_format log_format_haproxy;
extern const struct log_format log_format_journald;
extern const struct log_format log_format_json;
extern const struct log_format log_format_nginx;
extern const struct log_format log_format_squid;
extern const struct log_format log_format_strayflow;
extern const struct log_format log_format_syslog;
extern const struct log_format log_format_vpc_flow;
extern const struct log_format log_format_w3c;
extern const struct log_format log_format_waf;
extern const struct log_format log_format_cloudtrail;
extern const struct log_format log_format_route53;
extern const struct log_format log_format_winlogbeat;
extern const struct log_format log_format_zeek;

/* NULL if there is none of this name. */
const struct log_format *log_format_named(const char *name);
/* The first format that recognises the object; generic JSON takes any. */
const struct log_format *log_format_of(const struct json_node *object);
/* The format of a file that starts with these whole lines, or NULL. `ended`: there are no more. */
const struct log_format *log_format_of_lines(struct bytes lines, bool ended);
/* The format of one line inside an envelope, or NULL. Never CSV or syslog, which prose can fit. */
const struct log_format *log_format_of_message(struct bytes line);
/* Adds all names, for a message. */
void log_format_list(struct buffer *out);

#endif
