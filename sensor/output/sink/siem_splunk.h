/* Splunk's HTTP Event Collector, with indexer acknowledgment if the token has it. */
#ifndef STRAYFLOW_OUTPUT_SINK_SIEM_SPLUNK_H
#define STRAYFLOW_OUTPUT_SINK_SIEM_SPLUNK_H

#include "output/sink/siem_api.h"

extern const struct siem_kind siem_splunk;

#endif
