/* What syslog and the journal share: a program's message. */
#ifndef STRAYFLOW_SOURCE_LOGS_FORMATS_SYSLOG_H
#define STRAYFLOW_SOURCE_LOGS_FORMATS_SYSLOG_H

#include "source/logs/formats/log_format.h"

/* Each part but the message may be empty. */
struct syslog_entry {
	struct bytes time, host, program, pid, message;
	struct bytes priority, msgid, structured_data;
};

/* False if the line has no header, or has colour codes. */
bool syslog_split(struct bytes line, struct syslog_entry *entry);
/* `room` holds a message that the journal has spelt as an array of bytes. */
void journald_split(struct buffer *room, const struct json_node *object,
                    struct syslog_entry *entry);
/* As syslog_read_entry(), with the journal's other fields. */
void journald_read_entry(struct record *r, const struct json_node *object,
                         const struct syslog_entry *entry);
/* Adds the entry's fields and time to the record. */
void syslog_read_entry(struct record *r, const struct syslog_entry *entry);

#endif
