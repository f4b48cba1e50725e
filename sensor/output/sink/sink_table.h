/* The kinds of sink, by the scheme that a destination starts with. */
#ifndef STRAYFLOW_OUTPUT_SINK_SINK_TABLE_H
#define STRAYFLOW_OUTPUT_SINK_SINK_TABLE_H

#include "output/sink/sink.h"

/* Whether sink_open() would take it for a file's path, or for standard output. */
bool sink_is_file(const char *destination);
/* Opens the kind that the destination's scheme names. */
int sink_open(struct sink **out, const struct sink_options *options, struct error *error);

#endif
