/* Strayflow's own output, read back as a log. */
#ifndef STRAYFLOW_SOURCE_LOGS_FORMATS_STRAYFLOW_H
#define STRAYFLOW_SOURCE_LOGS_FORMATS_STRAYFLOW_H

#include "source/logs/formats/log_format.h"

#define STRAYFLOW_FORMAT_NAME "strayflow"

/* The format of this name, or NULL. */
typedef const struct log_format *log_format_find_fn(const char *name);

bool strayflow_format_recognise(const struct json_node *object);
/* A document names the format that its event was first read in, which `find` looks up. */
void strayflow_format_read(struct record *r, const struct json_node *object,
                           log_format_find_fn *find);

/*
 * Whether the record is one of Strayflow's own alerts. If so, `out` becomes the event that it
 * tells of, with the derived fields as they were, and the first member of each list.
 */
bool log_format_unpack_alert(const struct event *record, struct event *out);

#endif
