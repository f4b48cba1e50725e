/* What a container runtime, syslog, the journal or CloudWatch puts around a program's line. */
#ifndef STRAYFLOW_SOURCE_LOGS_ENVELOPE_H
#define STRAYFLOW_SOURCE_LOGS_ENVELOPE_H

#include "source/logs/format.h"
#include "source/logs/formats/syslog.h"

/* All of it is borrowed from the line or the object. */
struct envelope {
	const struct log_format *kind;
	struct syslog_entry entry;      /* other kinds have only its time and message */
	const struct json_node *object; /* if it is JSON */
	const struct json_node *batch;  /* the object around that, if it came among others */
	bool is_stderr;
	bool partial; /* the next message of the same stream continues this one */
};

/* Whether the format is that of an envelope. Accepts NULL. */
bool envelope_is_kind(const struct log_format *format);
/*
 * The envelope of a file that starts with this text, or NULL. For any envelope in JSON it is the
 * format json. `forced` is the format that the user named, or NULL.
 */
const struct log_format *envelope_of_text(struct bytes text, const struct log_format *forced);

/* Each is false if there is no such envelope. `room` holds a message that had to be decoded. */
bool envelope_open_line(struct envelope *e, const struct log_format *kind, struct bytes line);
bool envelope_open_object(struct envelope *e, struct buffer *room, const struct json_node *object);
/* A syslog line or a runtime's line that is itself a message. */
bool envelope_open_nested(struct envelope *e, struct bytes message);

/* The array of a CloudWatch subscription's or query's events, or NULL. */
const struct json_node *envelope_batch(const struct json_node *object);
void envelope_open_member(struct envelope *e, const struct json_node *batch,
                          const struct json_node *member);

/* Fills the record with a message that is in no known format. */
void envelope_read_plain(struct record *r, const struct envelope *e);
/* Adds what the envelope knows and the message's own record does not. */
void envelope_complete(struct record *r, const struct envelope *e);

#endif
