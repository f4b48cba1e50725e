/* Standard output, or a file that is appended to. Each write holds whole lines. */
#ifndef STRAYFLOW_OUTPUT_SINK_SINK_FILE_H
#define STRAYFLOW_OUTPUT_SINK_SINK_FILE_H

#include "output/sink/sink.h"

extern const struct sink_ops file_sink_ops;

#endif
