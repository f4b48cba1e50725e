/* What a log format provides. Each is one file here, and one row in source/logs/format.c. */
#ifndef STRAYFLOW_SOURCE_LOGS_FORMATS_LOG_FORMAT_H
#define STRAYFLOW_SOURCE_LOGS_FORMATS_LOG_FORMAT_H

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
	/* Of a format that the user described: read_line() gets it in place of a state. */
	void *layout;
	bool (*fits_layout)(const void *layout, struct bytes line);
	/* Set it if only headers change the state: threads can then parse the other lines. */
	bool (*is_header)(struct bytes line);
	void (*release)(void *state); /* may be NULL */
	/*
	 * For records of several lines; may be NULL. Fills the record, its origin too, with one
	 * that is complete now, or with `ending` any that is left. Called until it returns false.
	 */
	bool (*take_complete)(struct record *r, void *state, bool ending);
};

#endif
