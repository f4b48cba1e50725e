/*
 * A syslog receiver, over UDP (RFC 5426), or in frames over TCP (RFC 6587) or TLS
 * (RFC 5425). Syslog has no answer, so on a stream a record is safe once the receiver's kernel has
 * acknowledged it and the connection still stands.
 */
#ifndef STRAYFLOW_OUTPUT_SINK_SINK_SYSLOG_H
#define STRAYFLOW_OUTPUT_SINK_SINK_SYSLOG_H

#include "output/sink/sink.h"

extern const struct sink_ops syslog_sink_ops;

#endif
