/* A Redis list, stream or channel. A record is safe once the server has answered for it. */
#ifndef STRAYFLOW_OUTPUT_SINK_SINK_REDIS_H
#define STRAYFLOW_OUTPUT_SINK_SINK_REDIS_H

#include "output/sink/sink.h"

extern const struct sink_ops redis_sink_ops;

#endif
