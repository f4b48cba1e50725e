/* A log format is one file, and one row of the table in format.c. */
#ifndef STRAYFLOW_SOURCE_LOGS_FORMAT_H
#define STRAYFLOW_SOURCE_LOGS_FORMAT_H

#include "source/logs/record.h"

/*
 * A format has JSON objects, lines, or both. Either `read` fills a record that has been begun. It
 * may set r->skip or r->problem instead.
 */
struct log_format {
	const char *name; /* for --log-format and mappings */

	/* Whether a JSON object is a record of this format. */
	bool (*recognise)(const struct json_node *object);
	void (*read)(struct record *r, const struct json_node *object);

	/* Whether a file with this line near its start is of this format. */
	bool (*recognise_line)(struct bytes line);
	/* The line is not blank, has no line break, and is borrowed until the next call. */
	void (*read_line)(struct record *r, void *state, struct bytes line);
	/* What one file's lines need of those before them: zeroed at the start. */
	size_t state_size;
	/* Set it if only headers change the state: threads can then parse the other lines. */
	bool (*is_header)(struct bytes line);
	void (*release)(void *state); /* may be NULL */
	/*
	 * For records of several lines; may be NULL. Fills the record, its origin too, with one
	 * that is complete now, or with `ending` any that is left. Called until it returns false.
	 */
	bool (*take_complete)(struct record *r, void *state, bool ending);
};

extern const struct log_format log_format_alb;
extern const struct log_format log_format_auditd;
extern const struct log_format log_format_combined;
extern const struct log_format log_format_csv;
extern const struct log_format log_format_eve;
extern const struct log_format log_format_evtx;
extern const struct log_format log_format_journald;
extern const struct log_format log_format_json;
extern const struct log_format log_format_squid;
extern const struct log_format log_format_strayflow;
extern const struct log_format log_format_syslog;
extern const struct log_format log_format_vpc_flow;
extern const struct log_format log_format_w3c;
extern const struct log_format log_format_waf;
extern const struct log_format log_format_winlogbeat;
extern const struct log_format log_format_zeek;

/* NULL if there is none of this name. */
const struct log_format *log_format_named(const char *name);
/* The first format that recognises the object; generic JSON takes any. */
const struct log_format *log_format_of(const struct json_node *object);
/* The format of a file that starts with these whole lines, or NULL. `ended`: there are no more. */
const struct log_format *log_format_of_lines(struct bytes lines, bool ended);
/* Adds all names, for a message. */
void log_format_list(struct buffer *out);

/*
 * Whether the record is one of Strayflow's own alerts. If so, `out` becomes the event that it
 * tells of, with the derived fields as they were, and the first member of each list.
 */
bool log_format_unpack_alert(const struct event *record, struct event *out);

#endif
