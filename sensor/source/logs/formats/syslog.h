/* What syslog and the journal share: a program's message. */
#ifndef STRAYFLOW_SOURCE_LOGS_FORMATS_SYSLOG_H
#define STRAYFLOW_SOURCE_LOGS_FORMATS_SYSLOG_H

#include "source/logs/formats/log_format.h"

/* Each part but the message may be empty. */
struct syslog_entry {
	struct bytes time, host, program, pid, message;
};

/* Adds the entry's fields and time to the record. */
void syslog_read_entry(struct record *r, const struct syslog_entry *entry);

#endif
