/*
 * An encoded record as a syslog message (RFC 5424). A sink gets only the record's bytes, perhaps
 * from an earlier run or another host, so the header's time, host and severity are read from them.
 */
#ifndef STRAYFLOW_OUTPUT_SINK_SYSLOG_MESSAGE_H
#define STRAYFLOW_OUTPUT_SINK_SYSLOG_MESSAGE_H

#include "base/json.h"

/* Start with the first three members, and the rest zero. */
struct syslog_writer {
	unsigned facility;
	size_t max_size;  /* at least 480 */
	const char *host; /* for a record that names none */
	struct json_parser json;
	struct buffer line;
};

enum syslog_fit {
	SYSLOG_WHOLE,
	SYSLOG_SHORTENED,
	SYSLOG_REPLACED, /* by a sentence that gives its id and size */
};

/* Adds one message of at most max_size bytes, with no framing. */
enum syslog_fit syslog_message_add(struct syslog_writer *w, struct bytes record,
                                   struct buffer *out);
void syslog_writer_free(struct syslog_writer *w);

#endif
