/*
 * The Open Cybersecurity Schema Framework. An alert is a Detection Finding. An event takes its
 * activity's class if it has what that class requires, and is otherwise a Base Event.
 */
#ifndef STRAYFLOW_OUTPUT_FORMAT_ENCODER_OCSF_H
#define STRAYFLOW_OUTPUT_FORMAT_ENCODER_OCSF_H

#include "output/format/encoder.h"

extern const struct encoder_ops ocsf_encoder_ops;

#endif
