/*
 * The bulk API of Elasticsearch and OpenSearch. Each document is a `create`, which data streams
 * require, under its own id, so one that is sent twice is stored once.
 */
#ifndef STRAYFLOW_OUTPUT_SINK_SIEM_ELASTIC_H
#define STRAYFLOW_OUTPUT_SINK_SIEM_ELASTIC_H

#include "output/sink/siem_api.h"

extern const struct siem_kind siem_elastic;

#endif
