/* Turns a log's text into records, once its format is known. It neither counts nor logs. */
#ifndef STRAYFLOW_SOURCE_LOGS_PARSER_H
#define STRAYFLOW_SOURCE_LOGS_PARSER_H

#include "source/logs/format.h"
#include "source/logs/json_stream.h"
#include "source/logs/line_stream.h"
#include "source/logs/unwrap.h"

struct log_parser {
	const char *path;
	const struct log_format *forced;      /* by the user, or NULL */
	const struct log_format *line_format; /* NULL for JSON, where each object has its own */
	void *line_state;                     /* borrowed */
	struct json_stream stream;
	struct line_stream lines;
	struct unwrapper *unwrapper; /* borrowed */
	bool ended;
	bool is_block; /* the log goes on after its text */
};

/*
 * 1 with the record filled, which may be one to skip or have a problem; 0 at the end; or a
 * negative errno. The record borrows from the parser and its text until the next call.
 */
int log_parser_next(struct log_parser *p, struct record *record, struct error *error);

#endif
