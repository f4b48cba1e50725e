/* Reads classic pcap files. */
#ifndef STRAYFLOW_SOURCE_CAPTURE_PCAP_READ_H
#define STRAYFLOW_SOURCE_CAPTURE_PCAP_READ_H

#include "source/capture/reader.h"

extern const struct reader_format pcap_format;

#endif
