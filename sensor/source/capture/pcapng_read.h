/* Reads pcapng files. */
#ifndef STRAYFLOW_SOURCE_CAPTURE_PCAPNG_READ_H
#define STRAYFLOW_SOURCE_CAPTURE_PCAPNG_READ_H

#include "source/capture/reader.h"

extern const struct reader_format pcapng_format;

#endif
